"""-export-onnx: the file is valid, and ONNX Runtime and our own importer compute from it what the bundle does."""

import re
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from case_directories import CASE_DIRS, prepare_case_flags, read_case_settings
from node_tests import get_expected_arrays, get_input_arrays, load_node_tests, save_node_test
from onnx_builder import ModelBuilder
from support import assert_outputs_match, load_numbered_arrays, run, run_model, run_onnxruntime, run_tool, sqnr_db

NODE_TEST_NAMES = """
    argmax_keepdims_random averagepool_2d_ceil convinteger_with_padding convtranspose_pads depthtospace_example
    dynamicquantizelinear einsum_batch_diagonal gelu_default_1 gru_batchwise if layer_normalization_3d_axis1_epsilon
    lstm_with_peepholes mod_mixed_sign_int16 nonmaxsuppression_two_batches nonzero_example reflect_pad
    reversesequence_time rms_normalization_2d_axis1 scan9_sum scatternd_add slice_neg_steps tril
"""


def make_uneven_weights(b, *shape):
    """Weights whose output channels differ in magnitude, as trained ones do, so that equalization has an effect."""
    sizes = np.exp(b.array((shape[0],) + (1,) * (len(shape) - 1)) / 2)
    return (b.array(shape) * sizes / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def add_dense(b, x, inputs, outputs, name):
    return b.op("Gemm", x, make_uneven_weights(b, outputs, inputs), b.array(outputs) / 4, transB=1, name=name)


def build_mlp(b):
    x = b.op("Relu", add_dense(b, b.floats(64, 63), 63, 96, "first"))
    x = b.op("Relu", add_dense(b, x, 96, 48, "second"))
    b.outputs.append(add_dense(b, x, 48, 10, "last"))


def build_vgg(b):
    x, channels = b.floats(48, 3, 16, 16), 3
    for k, width in enumerate([16, 16, 32, 32]):
        name = "second" if k == 1 else f"conv{k}"
        x = b.op(
            "Relu",
            b.op("Conv", x, make_uneven_weights(b, width, channels, 3, 3), b.array(width) / 4, pads=[1] * 4, name=name),
        )
        x, channels = b.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if k % 2 else x, width
    x = b.op("Relu", add_dense(b, b.op("Flatten", x), 512, 64, "hidden"))
    b.outputs.append(add_dense(b, x, 64, 10, "last"))


def build_and_profile(directory, build):
    b = ModelBuilder(17)
    build(b)
    onnx.save(b.model(), directory / "net.onnx")
    x = b.inputs["input0"]
    np.save(directory / "samples.npy", np.concatenate([x[None], b.array((4, *x.shape))]))
    flags = [f"-input-dataset={directory}/samples.npy", f"-dump-profile={directory}/p.yaml"]
    run_tool("model-profiler", "-m", directory / "net.onnx", *flags)
    return directory / "net.onnx", x, f"-load-profile={directory}/p.yaml"


@pytest.fixture(scope="module", params=[build_mlp, build_vgg])
def net(request, tmp_path_factory):
    return build_and_profile(tmp_path_factory.mktemp("net"), request.param)


def get_io_names(model):
    weights = {tensor.name for tensor in model.graph.initializer}
    return [info.name for info in [*model.graph.input, *model.graph.output] if info.name not in weights]


def export(model, directory, *flags):
    run_tool("model-compiler", "-m", model, f"-export-onnx={directory}/q.onnx", *flags)
    exported, original = onnx.load(directory / "q.onnx"), onnx.load(model)
    onnx.checker.check_model(exported, full_check=True)
    assert [opset.domain for opset in exported.opset_import] == [""]
    assert get_io_names(exported) == get_io_names(original)
    return directory / "q.onnx"


def run_with_defaults(model, inputs):
    session = onnxruntime.InferenceSession(model)
    return session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})


def assert_agree(actual, bundle, exact):
    """One value rounded the other way changes the roundings after it, so a deep network's results drift apart.

    They must still be as accurate as each other, and closer to each other than to float.
    """
    assert sqnr_db(actual, exact) == pytest.approx(sqnr_db(bundle, exact), abs=0.5)
    assert sqnr_db(actual, bundle) > sqnr_db(bundle, exact)


def test_round_trip(net, tmp_path):
    model, x, profile = net
    exported = export(model, tmp_path, profile)
    [bundle], [exact] = run_model(model, [x], profile), run_onnxruntime(model, [x])
    for runner in (run_with_defaults, run_onnxruntime, run_model):
        assert_agree(runner(exported, [x])[0], bundle, exact)
    summary = run_tool("model-compiler", "-m", exported, f"-emit-bundle={tmp_path}").stdout
    assert re.search(r"int8 +100.0% of multiply-adds", summary)

    graph = onnx.load(exported).graph
    producers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            assert [producers[name].op_type for name in node.input] == ["DequantizeLinear"] * 3
        if node.op_type == "QuantizeLinear":
            assert not constants[node.input[1]].dims
    assert "second" in [node.name for node in graph.node]


@pytest.mark.parametrize(
    "flags",
    [
        "-quantization-precision=Int16",
        "-keep-original-precision-for-nodes=second",
        "-keep-original-precision-for-nodes=second -equalization=false",
        "-enable-channelwise=false",
        "-quantization-schema=symmetric",
        "-quantization-mode=dynamic",
    ],
)
def test_other_precisions(net, flags, tmp_path):
    model, x, profile = net
    flags += " -min-sqnr=0"  # So that no layer is promoted to float.
    exported = export(model, tmp_path, profile, *flags.split())
    [bundle], [exact] = run_model(model, [x], profile, *flags.split()), run_onnxruntime(model, [x])
    for runner in (run_with_defaults, run_model):
        assert_agree(runner(exported, [x])[0], bundle, exact)
    assert_outputs_match(run_with_defaults(exported, [x]), run_onnxruntime(exported, [x]), min_sqnr_db=55)
    if "keep" not in flags:
        summary = run_tool("model-compiler", "-m", exported, f"-emit-bundle={tmp_path}").stdout
        assert not re.search(r"^ +float +(Gemm|MatMul)", summary, re.M)


def build_transformer(b):
    """One block, whose first token is far larger than the rest."""
    x = b.op("Mul", b.floats(1, 64, 32), np.float32([[20]] + [[1]] * 63))

    def add_heads(order):
        y = b.op("Reshape", b.op("MatMul", x, make_uneven_weights(b, 32, 32) / 8), np.int64([1, 64, 2, 16]))
        return b.op("Transpose", y, perm=order)

    weights = b.op("Softmax", b.op("MatMul", add_heads([0, 2, 1, 3]), add_heads([0, 2, 3, 1])))
    y = b.op("Transpose", b.op("MatMul", weights, add_heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    b.output("MatMul", b.op("Reshape", y, np.int64([1, 64, 32])), make_uneven_weights(b, 32, 32))


@pytest.mark.parametrize("flag", ["-row-scales", "-row-scales=false", "-quantization-mode=dynamic"])
def test_attention(flag, tmp_path):
    model, x, profile = build_and_profile(tmp_path, build_transformer)
    exported = export(model, tmp_path, profile, flag)
    [bundle], [exact] = run_model(model, [x], profile, flag), run_onnxruntime(model, [x])
    for runner in (run_with_defaults, run_model):
        assert_agree(runner(exported, [x])[0], bundle, exact)
    summary = run_tool("model-compiler", "-m", exported, f"-emit-bundle={tmp_path}").stdout
    assert not re.search(r"^ +float +MatMul", summary, re.M)


def test_no_saturation_without_vnni(tmp_path):
    """Large weights of one sign on large inputs, in ONNX Runtime on an emulated Haswell."""

    def build(b):
        x = b.input(b.random.uniform(0, 3, (1, 3, 8, 8)).astype(np.float32))
        for shape in [(16, 3, 3, 3), (16, 16, 3, 3)]:
            weights = np.abs(b.array(shape)) ** 3 / np.prod(shape[1:])
            x = b.op("Relu", b.op("Conv", x, weights.astype(np.float32)))
        b.output("MatMul", b.op("Flatten", x), np.abs(b.array((256, 32))))

    model, x, profile = build_and_profile(tmp_path, build)
    exported = export(model, tmp_path, profile)
    np.save(tmp_path / "x.npy", x)
    code = (
        "import numpy, onnxruntime; session = onnxruntime.InferenceSession('q.onnx');"
        "numpy.save('y.npy', session.run(None, {'input0': numpy.load('x.npy')})[0])"
    )
    run("qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", code, cwd=tmp_path)
    assert_outputs_match([np.load(tmp_path / "y.npy")], run_onnxruntime(exported, [x]), min_sqnr_db=60)


def test_integer_inputs_and_outputs(net, tmp_path):
    model, x, profile = net
    flags = ["-m", model, profile, "-convert-placeholders", f"-export-onnx={tmp_path}/q.onnx"]
    io_params = re.findall(r"scale (\S+) and zero point (\d+)", run_tool("model-compiler", *flags).stdout)
    (in_scale, in_zero), (out_scale, out_zero) = np.array(io_params, float)
    [y] = run_with_defaults(tmp_path / "q.onnx", [np.clip(np.round(x / in_scale) + in_zero, 0, 255).astype(np.uint8)])
    assert y.dtype == np.uint8
    assert sqnr_db((y - out_zero) * out_scale, run_onnxruntime(model, [x])[0]) > 28


@pytest.mark.parametrize("case", CASE_DIRS, ids=lambda case: case.name)
def test_case(case, tmp_path):
    exported = export(case / "model.onnx", tmp_path, *prepare_case_flags(case, tmp_path))
    outputs = run_with_defaults(exported, load_numbered_arrays(case / "inputs"))
    assert_outputs_match(outputs, load_numbered_arrays(case / "expected"), read_case_settings(case)["min_sqnr_db"])


@pytest.mark.parametrize("name", NODE_TEST_NAMES.split())
def test_primitives(name, tmp_path):
    """ONNX's own node tests, on what each operator is composed of."""
    test = load_node_tests()[name]
    model, input_paths = save_node_test(test, tmp_path)
    # The later inputs of these tests determine shapes.
    variable_count = 1 if name in ("reflect_pad", "slice_neg_steps") else len(input_paths)
    constants = list(zip(test.model.graph.input, input_paths, strict=True))[variable_count:]
    flags = [f"-constant-input={info.name},{path}" for info, path in constants]
    run_tool("model-compiler", "-m", model, f"-export-onnx={tmp_path}/q.onnx", *flags)
    onnx.checker.check_model(tmp_path / "q.onnx", full_check=True)
    outputs = run_with_defaults(tmp_path / "q.onnx", get_input_arrays(test)[:variable_count])
    assert_outputs_match(outputs, get_expected_arrays(test))


def test_export_does_not_replace_the_model(net):
    before = net[0].read_bytes()
    result = run_tool("model-compiler", "-m", net[0], net[2], f"-export-onnx={net[0]}", status=1)
    assert "(the model), which this command reads" in result.stderr and net[0].read_bytes() == before
