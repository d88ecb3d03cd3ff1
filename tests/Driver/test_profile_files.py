"""A profile's edits are never lost or ignored, and its statistics count each sample once."""

import numpy as np
import onnx
import pytest
import yaml

from bundles import compile_bundle, make_normal_array, save_model
from onnx_builder import ModelBuilder
from support import run_tool

GRAPH = """g (float[1, 8] x, float[1, 1] gain) => (float[1, 8] y) {
    scaled = Mul(x, gain)  [first] h = MatMul(scaled, w)  r = Tanh(h)  [second] y = MatMul(r, w) }"""
COMMON = ["-m", "m.onnx", "-constant-input=gain,one.npy"]


@pytest.fixture
def directory(tmp_path):
    save_model(tmp_path / "m.onnx", GRAPH, w=make_normal_array(8, 8) / 3)
    np.save(tmp_path / "samples.npy", make_normal_array(24, 8))
    np.save(tmp_path / "one.npy", np.float32([[1]]))
    run_profiler(tmp_path)
    return tmp_path


def run_profiler(directory, *flags, output="p.yaml", status=0):
    files = ["-input-dataset=samples.npy", f"-dump-profile={output}"]
    return run_tool("model-profiler", *COMMON, *files, *flags, cwd=directory, status=status).stderr


def edit_profile(directory, old, new):
    text = (directory / "p.yaml").read_text()
    assert old in text
    (directory / "p.yaml").write_text(text.replace(old, new, 1))
    return (directory / "p.yaml").read_text()


def edit_range(directory, name, new_name):
    profile = yaml.safe_load((directory / "p.yaml").read_text())
    profile["tensors"][new_name] = profile["tensors"].pop(name) | {"range": [-9, 9]}
    (directory / "p.yaml").write_text(yaml.safe_dump(profile))


def run_compiler(directory, *flags, status=1):
    return run_tool("model-compiler", *flags, "-load-profile=p.yaml", "-emit-bundle=out", cwd=directory, status=status)


def test_profiling_again_keeps_edits(directory):
    edit_profile(directory, '"second": auto', '"second": int16')
    edit_range(directory, "r", "r")
    np.save(directory / "samples.npy", make_normal_array(30, 8, seed=1))
    run_profiler(directory)
    profile = yaml.safe_load((directory / "p.yaml").read_text())
    assert (profile["samples"], profile["layers"]["second"], profile["tensors"]["r"]["range"]) == (30, "int16", [-9, 9])


def test_edits_for_another_model_are_not_overwritten(directory):
    save_model(directory / "m.onnx", GRAPH, w=make_normal_array(8, 8, seed=1) / 3)
    run_profiler(directory)
    text = edit_profile(directory, '"second": auto', '"second": int16')
    save_model(directory / "m.onnx", GRAPH, w=make_normal_array(8, 8, seed=2) / 3)
    assert "the precision of layer 'second'" in run_profiler(directory, status=1)
    assert (directory / "p.yaml").read_text() == text


def test_tuner_does_not_overwrite_edits(directory):
    run_profiler(directory, output="source.yaml")
    text = edit_profile(directory, '"second": auto', '"second": float')
    flags = ["-input-dataset=samples.npy", "-load-profile=source.yaml", "-dump-tuned-profile=p.yaml"]
    assert "hand edits" in run_tool("model-tuner", *COMMON, *flags, cwd=directory, status=1).stderr
    assert (directory / "p.yaml").read_text() == text


def test_misspelt_names_are_errors_unless_the_model_is_cut(directory):
    edit_profile(directory, '"second": auto', '"secnod": float')
    assert "sets 'secnod' to float" in run_compiler(directory, *COMMON).stderr
    run_compiler(directory, *COMMON, "-output-name=r", status=0)
    edit_profile(directory, '"secnod": float', '"second": auto')
    edit_range(directory, "r", "R")
    assert "edits the range of 'R'" in run_compiler(directory, *COMMON).stderr


def test_misspelt_key_is_an_error(directory):
    text = edit_profile(directory, "    count:", "    rnage: [0, 1]\n    count:")
    assert "'rnage' is not a key" in run_compiler(directory, *COMMON).stderr
    assert "cannot be read" in run_profiler(directory, status=1) and (directory / "p.yaml").read_text() == text


def test_changed_constant_input_is_an_error(directory):
    np.save(directory / "ten.npy", np.float32([[10]]))
    assert (
        "another value for input 'gain'" in run_compiler(directory, *COMMON[:2], "-constant-input=gain,ten.npy").stderr
    )
    assert "a constant value for input 'gain'" in run_compiler(directory, *COMMON[:2]).stderr


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["0", "1", "2", "1"], "both shard 1/3"),
        (["0", "2"], "shard 1/3 of the dataset of '0.yaml' is missing"),
        (["0", "1", "2", "half"], "one of 2 shards"),
        (["p", "p"], "the same samples"),
    ],
)
def test_merge_takes_each_shard_once(directory, names, message):
    for name, shard in {"0": "3/3", "1": "1/3", "2": "2/3", "half": "0/2"}.items():
        run_profiler(directory, f"-shard={shard}", output=f"{name}.yaml")
    files = [f"{name}.yaml" for name in names]
    assert (
        message
        in run_tool("model-profiler", "-merge", *files, "-dump-profile=all.yaml", cwd=directory, status=1).stderr
    )


def test_padding_of_the_last_batch_is_not_counted(tmp_path):
    def profile_in_batches(batch):
        b = ModelBuilder(17)
        rows = b.op(
            "MatMul",
            b.op("Reshape", b.floats(batch, 5, 6), np.int64([-1, 6])),
            b.array((6, 6), np.int8) / np.float32(128),
        )
        steps = b.op("Transpose", b.op("Reshape", rows, np.int64([batch, 5, 6])), perm=[1, 0, 2])
        b.output("GRU", steps, np.full((1, 9, 6), 0.1, np.float32), np.full((1, 9, 3), 0.2, np.float32), hidden_size=3)
        onnx.save(b.model(), tmp_path / "m.onnx")
        flags = ["-input-dataset=samples.npy", f"-dump-profile={batch}.yaml", "-min-sqnr=0"]
        run_tool("model-profiler", "-m", "m.onnx", *flags, cwd=tmp_path)
        return yaml.safe_load((tmp_path / f"{batch}.yaml").read_text())

    np.save(tmp_path / "samples.npy", make_normal_array(14, 5, 6))
    exact, padded = profile_in_batches(7), profile_in_batches(4)
    assert (
        padded["samples"] == 14 and padded["tensors"]["input0"]["histogram"] == exact["tensors"]["input0"]["histogram"]
    )
    assert {name: tensor["count"] for name, tensor in padded["tensors"].items()} == {
        name: tensor["count"] for name, tensor in exact["tensors"].items()
    }


def test_a_sequence_is_observed_once_per_run(tmp_path):
    b = ModelBuilder(17)
    b.output("LSTM", b.floats(300, 1, 4), b.array((1, 8, 4)), b.array((1, 8, 2)), hidden_size=2)
    onnx.save(b.model(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", b.inputs["input0"])
    run_tool("model-profiler", "-m", "m.onnx", "-input-dataset=x.npy", "-dump-profile=p.yaml", cwd=tmp_path)
    tensors = yaml.safe_load((tmp_path / "p.yaml").read_text())["tensors"]
    assert max(tensor["count"] for tensor in tensors.values()) == 300 * 8
    assert "accuracy" in compile_bundle(tmp_path / "m.onnx", tmp_path, f"-load-profile={tmp_path}/p.yaml")
