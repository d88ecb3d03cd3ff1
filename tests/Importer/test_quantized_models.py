"""Models quantized by other tools: ONNX Runtime in each of its formats, and PyTorch and NNCF during training."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from one_node import make_normal
from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool


class SampleReader(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.remaining = [inputs]

    def get_next(self):
        return self.remaining.pop() if self.remaining else None


@pytest.fixture
def network(tmp_path):
    b = ModelBuilder(17)
    x = b.op("Conv", b.floats(4, 3, 8, 8), b.array([8, 3, 3, 3]) / 5, b.array([8]), pads=[1] * 4)
    gated = b.op("Mul", x, b.op("Sigmoid", x))
    joined = b.op("Concat", b.op("Add", gated, x), b.op("LeakyRelu", x, alpha=0.1), axis=1)
    # A mean of nine is never a tie to round.
    pooled = b.output("AveragePool", joined, kernel_shape=[3, 3], strides=[2, 2])
    features = b.op("Flatten", b.op("GlobalAveragePool", pooled))
    hidden = b.op("Gemm", features, b.array([12, 16]) / 4, b.array([12]), transB=1)
    b.output("Softmax", b.output("MatMul", hidden, b.array([12, 5]) / 4))
    onnx.save(onnx.shape_inference.infer_shapes(b.model()), tmp_path / "float.onnx")
    return tmp_path / "float.onnx", b.inputs


def get_contraction_input_types(model):
    """The type of the input of each kernel that runs a convolution or a matrix product."""
    program = run_tool("model-compiler", "-m", model, "-dump-ir").stdout
    return re.findall(r"(?:contraction|int16-accumulation|depthwise) .*\n +read input: \S+ (\w+)\[", program)


def assert_runs_on_integers(model, layers):
    types = get_contraction_input_types(model)
    # A zero point of the weights may take a product of its own.
    assert len(types) >= layers and set(types) <= {"u8", "i8", "i16"}


def find_computed_tensors(model, inputs):
    """The names of those that depend on the inputs."""
    names = list(inputs)
    for node in model.graph.node:
        names += node.output if set(node.input) & set(names) else []
    return names[len(inputs) :]


def assert_each_layer_matches(path, inputs, min_tensor_count=12):
    """Every layer is given ONNX Runtime's integers, because a different rounding would propagate."""
    model = onnx.load(path)
    names, last = find_computed_tensors(model, inputs), model.graph.output[-1].name
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = dict(zip(names, run_onnxruntime(model.SerializeToString(), inputs.values()), strict=True))
    expected = {name: value for name, value in values.items() if value.dtype in (np.uint8, np.int8)}
    assert len(expected) >= min_tensor_count

    del model.graph.output[:]
    for name, value in expected.items():
        model.graph.output.add(name=name)
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(f"given {name}", kind, value.shape))
    model.graph.output.add(name=last)
    for node in model.graph.node:
        node.input[:] = [f"given {name}" if name in expected else name for name in node.input]
    onnx.save(model, path)
    *layers, output = run_model(path, [*inputs.values(), *expected.values()])
    assert_outputs_match([output], [values[last]])
    for name, actual in zip(expected, layers, strict=True):
        differences = abs(actual.astype(int) - expected[name])
        assert differences.max() <= 1 and differences.mean() <= 0.05, name


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
@pytest.mark.parametrize("per_channel", [False, True])
def test_static(network, form, per_channel, tmp_path):
    model, inputs = network
    # ONNX Runtime saturates signed weights on CPUs without VNNI. It makes those of a per-channel QLinearConv
    # signed whatever is asked, so they get 7 bits.
    types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    types["reduce_range"] = per_channel and form == QuantFormat.QOperator
    quantization.quantize_static(
        model, tmp_path / "int8.onnx", SampleReader(inputs), quant_format=form, per_channel=per_channel, **types
    )
    assert_runs_on_integers(tmp_path / "int8.onnx", 3)
    assert_each_layer_matches(tmp_path / "int8.onnx", inputs)


def test_dynamic(network, tmp_path):
    model, inputs = network
    quantization.quantize_dynamic(model, tmp_path / "int8.onnx", weight_type=QuantType.QUInt8)
    assert_runs_on_integers(tmp_path / "int8.onnx", 3)
    arrays = list(inputs.values())
    assert_outputs_match(run_model(tmp_path / "int8.onnx", arrays), run_onnxruntime(tmp_path / "int8.onnx", arrays))


@pytest.mark.parametrize("model", sorted(Path(__file__).parent.glob("quantization_aware/*.onnx")), ids=lambda m: m.stem)
def test_quantization_aware(model, tmp_path):
    if model.stem.endswith("simulated"):
        # PyTorch rounds the average that the last layer reads only once the model is converted.
        assert [kind == "f32" for kind in get_contraction_input_types(model)] == [False, False, False, True]
    else:
        assert_runs_on_integers(model, 4)
    assert_each_layer_matches(shutil.copy(model, tmp_path), {"input": make_normal(1, 3, 12, 12)}, min_tensor_count=5)


def test_a_mean_of_an_odd_count_is_exact(tmp_path):
    b = ModelBuilder(17)
    parameters = np.float32(0.04), np.uint8(100)
    x = b.op("DequantizeLinear", b.input(b.array([2, 16, 9, 9], np.uint8)), *parameters)
    for kernel in [[1, 3], [1, 5], [1, 7], [3, 3], [5, 5], [7, 7]]:
        b.output("QuantizeLinear", b.op("AveragePool", x, kernel_shape=kernel), *parameters)
    b.check(tmp_path)


def test_where(tmp_path):
    b = ModelBuilder(17)
    condition = b.input(b.array([4, 5]) > 0)
    x, y = ([b.input(b.array([4, 5], np.int8)), np.float32(scale), np.int8(3)] for scale in [0.25, 0.5])
    b.output("QLinearWhere", condition, *x, *y, np.float32(0.125), np.int8(-5), domain="com.microsoft")
    b.check(tmp_path)
