"""Layers, scatters and padding on data-dependent extents against ONNX Runtime, and errors for unbound dimensions."""

import numpy as np
import onnx
import pytest

from bundles import make_normal_array, save_model
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool


def check_masks(path, x):
    for mask, backend in [([1, 0, 1, 0], "CPU"), ([1, 1, 1, 1], "Interpreter"), ([0, 0, 0, 1], "Interpreter")]:
        inputs = [x, np.bool_(mask)]
        assert_outputs_match(run_model(path, inputs, f"-backend={backend}"), run_onnxruntime(path, inputs))


def test_layers_take_a_data_dependent_batch(tmp_path):
    graph = """g (float[4, 2, 4, 4] x, bool[4] mask) => (float[?, 3] y, float[?, 2, 1, 1] z) {
        kept = Compress <axis = 0> (x, mask)
        a = Conv <pads = [1, 1, 1, 1]> (kept, w)
        b = BatchNormalization (a, v, v, v, v)
        c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
        d = ConvTranspose (c, w)
        e = InstanceNormalization (d, v, v)
        z = GlobalAveragePool (d)
        f = Flatten (e)
        h = Gemm <transB = 1> (f, m, bias)
        k = LayerNormalization (h, bias)
        y = LpNormalization (k)
    }"""
    weights = {"w": make_normal_array(2, 2, 3, 3), "m": make_normal_array(3, 32), "bias": make_normal_array(3)}
    path = save_model(tmp_path / "model.onnx", graph, v=np.float32([0.5, 2]), **weights)
    check_masks(path, make_normal_array(4, 2, 4, 4, seed=1))


def test_scatters_and_pads_take_data_dependent_extents(tmp_path):
    graph = """g (float[4, 3] x, bool[4] mask) => (float[4, 3] a, float[4, 3] b, float[?, 3] c, float[?, 4] d,
                                                  float[?, 3] e, float[6, 3] f)
        <int64[4] pads = {1, 0, 2, 1}, int64[4] crop = {-1, 0, 2, 0}, float value = {7}, int64[1] six = {6},
         int64[1, 1] final = {-1}, float[1, 3] row = {1, 2, 3}, int64[2] width = {1, 3}, int64[1] zero = {0}> {
        found = NonZero (mask)
        indices = Transpose (found)
        kept = Compress <axis = 0> (x, mask)
        a = ScatterND <reduction = "mul"> (x, indices, kept)
        wide = Expand (indices, width)
        b = ScatterElements <reduction = "add"> (x, wide, kept)
        c = ScatterND (kept, final, row)
        d = Pad <mode = "edge"> (kept, pads)
        e = Pad (kept, crop, value)
        count = Shape <end = 1> (kept)
        missing = Sub (six, count)
        amounts = Concat <axis = 0> (missing, zero, zero, zero)
        f = Pad (kept, amounts, value)
    }"""
    path = save_model(tmp_path / "model.onnx", graph)
    check_masks(path, make_normal_array(4, 3))
    run_tool("model-compiler", "-m", path, f"-emit-bundle={tmp_path}", "-network-name=net", "-output-name=f")
    assert "output0_shape" not in (tmp_path / "net.h").read_text()


def test_normalization_across_a_data_dependent_axis_is_rejected(tmp_path):
    graph = """g (float[4] x, bool[4] mask) => (float[?] y) {
        kept = Compress <axis = 0> (x, mask)
        y = LpNormalization (kept)
    }"""
    path = save_model(tmp_path / "model.onnx", graph)
    result = run_tool("model-compiler", "-m", path, f"-emit-bundle={tmp_path}", status=1)
    assert "the shape of input 'kept' depends on the data" in result.stderr


def save_model_with_placeholders(directory, placeholder):
    shapes = {"a": [1, "T", placeholder, placeholder], "b": [1, "T", "U"], "c": [1, placeholder]}
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Relu", [name], [name + "_out"]) for name in shapes],
        "g",
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()],
        [onnx.helper.make_empty_tensor_value_info(name + "_out") for name in shapes],
    )
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.save(model, directory / "model.onnx")
    return directory / "model.onnx"


@pytest.mark.parametrize("placeholder", ["?", "-1", -1, None])
def test_one_error_lists_every_unbound_dimension(placeholder, tmp_path):
    command = ["model-compiler", "-m", save_model_with_placeholders(tmp_path, placeholder), f"-emit-bundle={tmp_path}"]
    error = run_tool(*command, status=1).stderr
    for flag in ["symbol=T,SIZE", "symbol=U,SIZE", "input=a,f32,[1,SIZE,SIZE,SIZE]", "input=c,f32,[1,SIZE]"]:
        assert error.count(flag) == 1, error
    # The shape of `a` binds T, but not the unnamed dimension of `c`.
    command += ["-model-input=a,f32,[1,2,3,4]", "-onnx-define-symbol=U,5"]
    assert "input 'c': dimension 1 is dynamic" in run_tool(*command, status=1).stderr
    run_tool(*command, "-model-input=c,f32,[1,6]")
