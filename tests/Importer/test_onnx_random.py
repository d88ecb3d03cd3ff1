"""Random operators: their distributions, the independence of their streams, and the seed in each tool."""

import json
import math

import numpy as np
import pytest

from bundles import compile_bundle, make_normal_array, run_program, save_model
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool

COUNT = 50_000
#: Each statistic must be within this many standard errors of its expected value.
MAX_DEVIATION = 4.5
LARGE_SEED = 2**64 - 3


def assert_uniform(samples):
    """The Kolmogorov-Smirnov test at a significance level of 1e-4."""
    distance = np.abs(np.sort(samples) - (np.arange(samples.size) + 0.5) / samples.size).max()
    assert distance * math.sqrt(samples.size) < 2.23


def assert_frequency(events, probability):
    assert abs(events.mean() - probability) <= MAX_DEVIATION * math.sqrt(probability * (1 - probability) / events.size)


def assert_uncorrelated(streams):
    correlations = np.corrcoef(streams) - np.eye(len(streams))
    assert np.abs(correlations).max() * math.sqrt(len(streams[0])) < MAX_DEVIATION


def test_distributions(tmp_path):
    graph = f"""g (float[{COUNT}] p, float[2, 4] logits) => (float[?] a, double[?] b, float[?] c, double[?] d,
                                                            bool[?] e, int64[2, ?] f, float[?] h, bool[?] mask)
        <float ratio = {{0.25}}, bool training = {{1}}> {{
        a = RandomUniform <shape = [{COUNT}], low = -1.0, high = 3.0> ()
        b = RandomUniformLike <dtype = 11> (p)
        c = RandomNormalLike <mean = 2.0, scale = 3.0, seed = 5.0> (p)
        d = RandomNormal <shape = [{COUNT}], dtype = 11> ()
        e = Bernoulli <dtype = 9> (p)
        f = Multinomial <sample_size = {COUNT}, dtype = 7> (logits)
        h, mask = Dropout <seed = 1> (p, ratio, training)
    }}"""
    p = np.resize(np.float32([0, 0.1, 0.7, 1]), COUNT)
    probabilities = np.array([[0.1, 0.2, 0.3, 0.4], [0, 0.75, 0.25, 0]])
    with np.errstate(divide="ignore"):
        logits = np.float32(np.log(probabilities) + 100)
    path = save_model(tmp_path / "model.onnx", graph)
    outputs = run_model(path, [p, logits], "-random-seed=1")
    expected = run_onnxruntime(path, [p, logits])
    assert [(x.dtype, x.shape) for x in outputs] == [(x.dtype, x.shape) for x in expected]
    a, b, c, d, e, f, h, mask = outputs

    compute_normal_cdf = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    for samples in [(a + 1) / 4, b, compute_normal_cdf((c - 2) / 3), compute_normal_cdf(d)]:
        assert samples.min() >= 0 and samples.max() < 1
        assert_uniform(samples)
    assert_frequency(np.abs(d) > 3, math.erfc(3 / math.sqrt(2)))
    for offset in range(4):
        assert_frequency(e[offset::4], float(p[offset]))
    for (row, label), probability in np.ndenumerate(probabilities):
        assert_frequency(f[row] == label, probability)
    assert_frequency(mask, 0.75)
    np.testing.assert_allclose(h, p * mask / 0.75, rtol=1e-6)
    assert_uncorrelated([a, np.roll(a, 1), b, c, d, *f, mask])


def test_each_node_iteration_and_seed_has_its_own_stream(tmp_path):
    graph = """g (float[2000] x) => (float[2000] a, float[2000] b, float[2, 2, 2000] c, float[2, 2000] d)
        <int64 two = {2}, float[2] steps = {0, 0}> {
        a = RandomUniformLike <seed = 1.0> (x)
        b = RandomUniformLike <seed = 1.0> (x)
        c = Loop (two, "") <body = outer (int64 i, bool p) => (bool q, float[2, 2000] rows) {
            q = Identity (p)
            rows = Loop (two, "") <body = inner (int64 j, bool r) => (bool s, float[2000] row) {
                s = Identity (r)
                row = RandomUniform <shape = [2000]> () }> }>
        d = Scan <num_scan_inputs = 1, body = scan (float step) => (float[2000] noise) {
            noise = RandomUniformLike (x) }> (steps)
    }"""
    path, inputs = save_model(tmp_path / "model.onnx", graph), [np.zeros(2000, np.float32)]
    runs = [run_model(path, inputs, "-backend=Interpreter", f"-random-seed={seed}") for seed in (0, 1, 2**32)]
    assert_uncorrelated([row for outputs in runs for output in outputs for row in output.reshape(-1, 2000)])
    np.testing.assert_equal(run_model(path, inputs, "-threads=2"), runs[0])
    np.testing.assert_equal(run_model(path, inputs, "-backend=Interpreter", "-output-name=b")[0], runs[0][1])


@pytest.fixture
def noisy_model(tmp_path):
    """One layer reads only noise, so a constant seed would let the optimizer fold it."""
    graph = """g (float[1, 16] x) => (float[1, 16] y) {
        noise = RandomNormal <shape = [1, 16]> ()
        latent = MatMul (noise, w)
        mixed = Add (latent, x)
        y = MatMul (mixed, w)
    }"""
    return save_model(tmp_path / "model.onnx", graph, w=make_normal_array(16, 16) / 4)


def test_entry_point_takes_the_seed_after_its_inputs(noisy_model, tmp_path):
    compile_bundle(noisy_model, tmp_path)
    assert "net_run(const float *input0, uint64_t random_seed, float *output0," in (tmp_path / "net.h").read_text()
    source = f"""#include "net.h"
        #include <stdio.h>
        int main(void) {{
            static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
            float x[16] = {{0}}, y[16];
            return net_run(x, {LARGE_SEED}u, y, workspace) || fwrite(y, sizeof y, 1, stdout) != 1;
        }}\n"""
    actual = np.frombuffer(run_program(tmp_path, source), np.float32).reshape(1, 16)
    expected = run_model(noisy_model, [np.zeros((1, 16), np.float32)], f"-random-seed={LARGE_SEED}")
    assert_outputs_match([actual], expected)


def test_quantization_and_export_use_the_seed(noisy_model, tmp_path):
    samples = make_normal_array(32, 16, seed=1)
    np.save(tmp_path / "samples.npy", samples)
    seed, profile = f"-random-seed={LARGE_SEED}", f"-load-profile={tmp_path}/profile.yaml"
    flags = ["-m", noisy_model, f"-input-dataset=x,npy,file,{tmp_path}/samples.npy", seed]
    run_tool("model-profiler", *flags, f"-dump-profile={tmp_path}/profile.yaml")
    run_tool("model-tuner", *flags, profile, "-metric=cosine", f"-dump-tuned-profile={tmp_path}/tuned.yaml")
    run_tool("model-compiler", *flags, profile, f"-emit-bundle={tmp_path}/out", f"-report={tmp_path}/report.json")
    assert json.loads((tmp_path / "report.json").read_text())
    inputs = [samples[:1]]
    expected = run_model(noisy_model, inputs, seed)
    assert_outputs_match(run_model(noisy_model, inputs, seed, profile), expected, min_sqnr_db=25)
    run_tool("model-compiler", "-m", noisy_model, seed, f"-export-onnx={tmp_path}/exported.onnx")
    assert_outputs_match(run_onnxruntime(tmp_path / "exported.onnx", inputs), expected)


@pytest.mark.parametrize("seed", ["-1", "1.5", str(2**64)])
def test_invalid_seed_is_rejected(seed, noisy_model):
    result = run_tool("model-runner", "-m", noisy_model, "-time", f"-random-seed={seed}", status=1)
    assert f"'{seed}' is not an integer from 0 to {2**64 - 1}" in result.stderr
