"""model-tuner, on the Fashion-MNIST network and on one that loses its accuracy in int8."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from onnx_builder import ModelBuilder
from support import BIN, FASHION, create_onnxruntime_session, run_model, run_tool
from zoo import fashion_mnist

BATCH = 100


def read_precisions(profile):
    layers = profile.read_text().split("\nlayers:\n")[1].split("\n#")[0]
    return dict(re.findall(r'^  "?(.+?)"?: (\w+)$', layers, re.M))


def parse_trials(result):
    return [(float(score), status) for score, status in re.findall(r"^trial \d+ +(\S+) (\w+)", result.stdout, re.M)]


def parse_baseline(result):
    return float(re.search(r"^baseline +(\S+)", result.stdout, re.M)[1])


def prepare_case(directory, model, samples, *flags):
    np.save(directory / "samples.npy", samples)
    dataset = f"-input-dataset={directory}/samples.npy"
    run_tool("model-profiler", "-m", model, dataset, f"-dump-profile={directory}/p.yaml", *flags)
    flags = ["-m", model, f"-load-profile={directory}/p.yaml"]
    return SimpleNamespace(
        model=model, profile=directory / "p.yaml", samples=samples, without_samples=flags, flags=[*flags, dataset]
    )


def tune(case, directory, *flags, **options):
    return run_tool("model-tuner", *case.flags, f"-dump-tuned-profile={directory}/t.yaml", *flags, **options)


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    images, labels = fashion_mnist.load("t10k")
    case = prepare_case(tmp_path_factory.mktemp("fashion"), FASHION, images[:300])
    session = create_onnxruntime_session(FASHION)
    classes = [session.run(None, {session.get_inputs()[0].name: x[None]})[0].argmax() for x in case.samples]
    case.labels, case.accuracy = labels[:300], np.mean(classes == labels[:300])
    return case


@pytest.fixture(scope="module")
def sensitive_model(tmp_path_factory):
    """Six layers. The third adds one large term to every channel, which only exact weights in the fourth cancel."""
    directory, b = tmp_path_factory.mktemp("sensitive_model"), ModelBuilder(17)
    x = b.floats(BATCH, 32)
    for k in range(6):
        weights = b.array((32, 32 if k < 5 else 10)) / 4
        weights -= weights.mean(0)
        if k == 2:
            weights += 40 * b.array((32, 1))
        x = (b.output if k == 5 else b.op)("MatMul", x, weights, name=f"layer{k}")
        x = b.op("Tanh", x) if k in (0, 1, 3, 4) else x
    onnx.save(b.model(), directory / "sensitive_model.onnx")
    case = prepare_case(directory, directory / "sensitive_model.onnx", b.array((1000, 32)), "-min-sqnr=0")
    case.held_out = b.array((5, BATCH, 32))
    return case


def compute_agreement(case, *flags):
    session = create_onnxruntime_session(case.model)
    expected = [session.run(None, {"input0": x})[0].argmax(1) for x in case.held_out]
    return np.mean([run_model(case.model, [x], *flags)[0].argmax(1) for x in case.held_out] == np.array(expected))


def test_finds_the_sensitive_layers_and_holds_on_other_samples(sensitive_model, tmp_path):
    result = tune(sensitive_model, tmp_path, "-max-accuracy-drop=10%")
    assert "top-1 agreement with float, on 1000 samples" in result.stdout
    assert parse_trials(result)[0][0] < 0.8
    assert re.search(r"most sensitive.*\n.* dB  layer[23]\n.* dB  layer[23]\n", result.stdout)
    chosen = read_precisions(tmp_path / "t.yaml")
    assert chosen["layer3"] == "float" and "int8" in chosen.values()
    assert compute_agreement(sensitive_model, f"-load-profile={tmp_path}/t.yaml") >= 0.9


def test_int8_that_is_good_enough_takes_one_trial(fashion, tmp_path):
    np.save(tmp_path / "labels.npy", fashion.labels)
    result = tune(fashion, tmp_path, f"-dataset-labels={tmp_path}/labels.npy", "-max-relative-drop=0.05")
    assert parse_baseline(result) == pytest.approx(fashion.accuracy, abs=1e-6)
    assert float(re.search(r"target is (\S+)", result.stdout)[1]) == pytest.approx(0.95 * fashion.accuracy, abs=1e-6)
    assert [status for _, status in parse_trials(result)] == ["meets"]
    assert set(read_precisions(tmp_path / "t.yaml").values()) == {"int8"}


def test_glow_dataset_flags(fashion, tmp_path):
    (tmp_path / "images").mkdir()
    for k, image in enumerate(fashion.samples):
        (tmp_path / f"images/{k}.pgm").write_bytes(b"P5 28 28 255\n" + np.round(image * 255).astype(np.uint8).tobytes())
    (tmp_path / "list.csv").write_text("".join(f"{k}.pgm,{label},\r\n" for k, label in enumerate(fashion.labels)))
    flags = [f"-dataset-path={tmp_path}/images", f"-dataset-file={tmp_path}/list.csv", "-image-mode=0to1"]
    case = SimpleNamespace(flags=fashion.without_samples + flags)
    assert parse_baseline(tune(case, tmp_path, "-target-accuracy=0.8")) == pytest.approx(fashion.accuracy, abs=1e-6)

    result = tune(case, tmp_path, "-target-accuracy=1", "-max-trials=1", status=1)
    assert "above the float model's own score" in result.stderr and "error: the target was not met" in result.stderr


def test_stops_at_max_trials_and_resumes(sensitive_model, tmp_path):
    first = tune(sensitive_model, tmp_path, "-max-trials=1", status=1)
    assert len(parse_trials(first)) == 1 and "stopped by -max-trials" in first.stdout
    assert "error: the target was not met" in first.stderr and read_precisions(tmp_path / "t.yaml")

    second = tune(sensitive_model, tmp_path, "-max-trials=1", status=1)
    assert "resuming" in second.stdout and parse_trials(second)[:-1] == parse_trials(first)

    other = tune(sensitive_model, tmp_path, "-max-trials=1", "-equalization=false", status=1)
    assert "starting afresh" in other.stderr and len(parse_trials(other)) == 1


def test_tuned_profile_stores_its_options(fashion, tmp_path):
    flags = ["-quantization-schema=symmetric", "-row-scales=false", "-enable-channelwise=false"]
    tune(fashion, tmp_path, *flags, "-max-accuracy-drop=0.2")
    x, tuned = [fashion.samples[:1]], f"-load-profile={tmp_path}/t.yaml"
    [expected] = run_model(FASHION, x, f"-load-profile={fashion.profile}", *flags)
    np.testing.assert_array_equal(run_model(FASHION, x, tuned)[0], expected)
    assert (run_model(FASHION, x, tuned, "-enable-channelwise")[0] != expected).any()


@pytest.mark.parametrize("head", ["regressor", "sigmoid", "labelled sigmoid", "embedding"])
def test_default_metric_sees_magnitude(head, tmp_path):
    b = ModelBuilder(17)
    # The large component that the inputs share cancels in the first layer.
    weights = b.array((16, 16))
    x = b.op("Tanh", b.op("MatMul", b.floats(BATCH, 16), (weights - weights.mean(0)) / 4))
    y = b.op("Gemm", x, b.array((16, 64 if head == "embedding" else 1)), np.float32([9 * (head == "regressor")]))
    b.output("Sigmoid" if "sigmoid" in head else "Identity", y)
    onnx.save(b.model(), tmp_path / "m.onnx")
    samples = b.array((1000, 16)) + 30 * b.array((1000, 1))
    case = prepare_case(tmp_path, tmp_path / "m.onnx", samples, "-min-sqnr=0")
    session = create_onnxruntime_session(case.model)
    expected = np.concatenate([session.run(None, {"input0": x})[0] for x in samples.reshape(-1, BATCH, 16)])
    np.save(tmp_path / "labels.npy", (expected[:, 0] > 0.5).astype(np.int64))
    result = tune(case, tmp_path, *[f"-dataset-labels={tmp_path}/labels.npy"] * ("labelled" in head))
    assert parse_baseline(result) == 1 and parse_trials(result)[0][1] == "misses"
    assert ("top-1" in result.stdout) == ("sigmoid" in head)
    [actual] = run_model(case.model, [samples[:BATCH]], f"-load-profile={tmp_path}/t.yaml")
    assert np.mean((actual - expected[:BATCH]) ** 2) < 0.015 * expected.var()


def test_never_lowers_a_precision_that_was_asked_for(fashion, tmp_path):
    edited = tmp_path / "edited.yaml"
    edited.write_text(fashion.profile.read_text().replace("auto\n", "int16\n", 1).replace("auto\n", "float\n", 1))
    tune(fashion, tmp_path, f"-load-profile={edited}", "-max-accuracy-drop=0.2")
    assert read_precisions(tmp_path / "t.yaml") == {
        k: v.replace("auto", "int8") for k, v in read_precisions(edited).items()
    }


def test_nothing_to_tune(fashion, tmp_path):
    result = tune(fashion, tmp_path, "-keep-original-precision-for-nodes=*", "-target-accuracy=1")
    assert "nothing to tune" in result.stderr and parse_trials(result) == [(1, "meets")]


def test_metric_command_gets_a_row_for_each_sample(sensitive_model, tmp_path):
    np.save(tmp_path / "some.npy", sensitive_model.samples[:130])
    case = SimpleNamespace(flags=[*sensitive_model.without_samples, f"-input-dataset={tmp_path}/some.npy"])
    command = f"""score() {{ cp -n "$1/0.npy" {tmp_path}/float.npy; printf 'thinking\\n-2.5\\r\\n\\n'; }}; score"""
    assert parse_baseline(tune(case, tmp_path, f"-metric-command={command}", "-max-accuracy-drop=3")) == -2.5
    session = create_onnxruntime_session(sensitive_model.model)
    expected = np.concatenate(
        [session.run(None, {"input0": sensitive_model.samples[k : k + BATCH]})[0] for k in (0, BATCH)]
    )
    np.testing.assert_allclose(np.load(tmp_path / "float.npy"), expected[:130], atol=1e-2)


def make_hanging_metric(directory, number):
    """A metric that falls with each call, and hangs on one of them."""
    code = f"""
import pathlib, sys, time
calls = pathlib.Path({str(directory / "calls")!r})
count = len(calls.read_text()) + 1 if calls.exists() else 1
calls.write_text("x" * count)
if count == {number}:
    print("hanging", file=sys.stderr, flush=True)
    time.sleep(60)
print(-count)"""
    return f"-metric-command=exec {shlex.quote(sys.executable)} -I -S -c {shlex.quote(code)}"


def test_ctrl_c_keeps_the_best_result(fashion, tmp_path):
    command = [
        BIN / "model-tuner",
        *fashion.flags,
        f"-dump-tuned-profile={tmp_path}/t.yaml",
        make_hanging_metric(tmp_path, 3),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as process:
        next(line for line in process.stderr if "hanging" in line)
        os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.stdout.read(), process.stderr.read()
    assert process.returncode == 1 and "stopped by an interrupt" in stdout and "target was not met" in stderr
    assert set(read_precisions(tmp_path / "t.yaml").values()) == {"int8"}
    assert len(json.loads((tmp_path / "t.yaml.history.json").read_text())["trials"]) == 1


def test_timeout_ends_a_command_that_hangs(fashion, tmp_path):
    result = tune(fashion, tmp_path, make_hanging_metric(tmp_path, 1), "-timeout=2", status=1, timeout=50)
    assert "-timeout ended the search before its first trial" in result.stderr
    assert not (tmp_path / "t.yaml").exists()


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_recurrent_model_is_tuned_by_cosine(mode, tmp_path):
    b = ModelBuilder(17)
    steps = b.op("Transpose", b.floats(1, 5, 16), perm=[1, 0, 2])
    b.output("LSTM", steps, b.array((1, 64, 16)) / 3, b.array((1, 64, 16)) / 3, hidden_size=16)
    onnx.save(b.model(), tmp_path / "lstm.onnx")
    case = prepare_case(tmp_path, tmp_path / "lstm.onnx", b.array((20, 5, 16)))
    if mode == "dynamic":
        case.flags[2] = "-quantization-mode=dynamic"
    result = tune(case, tmp_path, "-metric=cosine", "-max-accuracy-drop=1e-9")
    assert "cosine similarity" in result.stdout and parse_trials(result)[0][1] == "misses"
    assert 20 < float(re.search(r"most sensitive.*\n +(\S+) dB", result.stdout)[1]) < 60
    tuned = [f"-load-profile={tmp_path}/t.yaml"]
    x = case.samples[:1]
    expected = create_onnxruntime_session(case.model).run(None, {"input0": x})
    np.testing.assert_allclose(run_model(case.model, [x], *tuned), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-max-accuracy-drop=1"], "for 1 percent, write 1%"),
        (["-max-accuracy-drop=0.1", "-target-accuracy=0.9"], "both set the target"),
        (["-metric=top1"], "needs labels"),
        (["-dataset-labels=labels.txt", "-label-offset=5"], "the model's classes are -5 to 4"),
        (["-history=labels.txt"], "not a tuning history"),
        (["-metric-command=false"], "'false' failed (exit status 1)"),
        (["-metric-command=echo good #"], "must be one finite number"),
    ],
)
def test_mistakes_are_explained(fashion, flags, message, tmp_path):
    labels = "label\n" + "\n".join(map(str, fashion.labels))
    (tmp_path / "labels.txt").write_text(labels)
    assert message in tune(fashion, tmp_path, *flags, status=1, cwd=tmp_path).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["labels.txt"]
    assert (tmp_path / "labels.txt").read_text() == labels
