"""Whole TFLite files: published models, generated code, and files that are rejected."""

import copy
import re
import subprocess

import numpy as np
import pytest

from bundles import compile_bundle, make_normal_array
from support import BIN, run, run_model, run_tool
from tflite_builder import (
    GraphBuilder,
    TensorSpec,
    assert_matches_litert,
    invoke_litert,
    make_constant,
    make_options,
    make_result,
    parse_model,
    run_litert,
    schema,
    serialize_model,
)
from zoo.metrics import sqnr_db

FLOAT = make_result(np.float32)
INTEGER_MODELS = [
    "ad01_int8",
    "hello_world_int8",
    "kws_ref_model",
    "micro_speech_quantized",
    "person_detect",
    "pretrainedResnet_quant",
    "vww_96_int8",
]


def make_random_inputs(model):
    random, graph = np.random.default_rng(0), model.subgraphs[0]
    return [
        random.integers(-128, 128, tensor.shape, np.int8)
        if tensor.type == schema.TensorType.INT8
        else random.standard_normal(tensor.shape, np.float32)
        for tensor in (graph.tensors[index] for index in graph.inputs)
    ]


def serialize_for_litert(model):
    """LiteRT rejects the axis of person_detect's biases, which TFLite Micro ignores."""
    model = copy.deepcopy(model)
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    return serialize_model(model)


def dequantize_weights(model):
    """With integer weights, LiteRT would also quantize each layer's float input."""
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == schema.TensorType.INT8:
            buffer = model.buffers[tensor.buffer]
            (scale,) = tensor.quantization.scale
            buffer.data = (buffer.data.view(np.int8) * scale).view(np.uint8)
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None


@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_each_integer_layer_is_within_one_lsb(name, test_data, tmp_path):
    """Each layer reads LiteRT's values, through an input of its own, so that errors do not accumulate."""
    model = parse_model(test_data / f"tflite/{name}.tflite")
    litert = invoke_litert(
        serialize_for_litert(model), make_random_inputs(model), experimental_preserve_all_tensors=True
    )
    graph, inputs = model.subgraphs[0], []
    activations = {*graph.inputs, *(operator.outputs[0] for operator in graph.operators)}
    graph.inputs, graph.outputs = [], [operator.outputs[0] for operator in graph.operators]
    for operator in graph.operators:
        operator.inputs = list(operator.inputs)
        for position, index in enumerate(operator.inputs):
            if index in activations:
                operator.inputs[position] = len(graph.tensors)
                graph.inputs.append(len(graph.tensors))
                graph.tensors.append(graph.tensors[index])
                inputs.append(litert.get_tensor(index))
    path = tmp_path / "layers.tflite"
    path.write_bytes(serialize_model(model))
    assert_matches_litert(run_model(path, inputs), [litert.get_tensor(index) for index in graph.outputs], 1)


@pytest.mark.parametrize("name", ["kws_ref_model_float32", "dtln_model_quant_1", "ultraface_rfb_320"])
def test_float_model_matches_litert(name, test_data):
    path = test_data / f"tflite/{name}.tflite"
    model = parse_model(path)
    inputs = make_random_inputs(model)
    dequantize_weights(model)
    assert_matches_litert(run_model(path, inputs), run_litert(serialize_model(model), inputs))


@pytest.mark.parametrize("name", ["kws_ref_model", "pretrainedResnet_quant", "micro_speech_quantized"])
def test_integer_model_needs_no_float(name, test_data, tmp_path):
    compile_bundle(test_data / f"tflite/{name}.tflite", tmp_path, "-target=thumbv6m-none-eabi", "-mcpu=cortex-m0plus")
    assert run("llvm-nm-22", "--undefined-only", tmp_path / "net.o").stdout == ""


def test_float_model_quantizes_as_its_onnx_form_does(test_data, tmp_path):
    samples = np.concatenate([np.load(file) for file in sorted((test_data / "tiny/kws-samples").glob("*.npy"))])
    sqnrs = []
    for model, input_name, batch in [
        ("tiny/kws.onnx", "input", samples),
        ("tflite/kws_ref_model_float32.tflite", "input_1", samples.reshape(-1, 49, 10, 1)),
    ]:
        path, profile = test_data / model, tmp_path / f"{input_name}.yaml"
        np.save(tmp_path / "samples.npy", batch)
        run_tool("model-profiler", "-m", path, f"-input-dataset={tmp_path}/samples.npy", f"-dump-profile={profile}")
        shape_flag = f"-model-input={input_name},float,[{','.join(map(str, batch.shape))}]"
        (expected,) = run_model(path, [batch], shape_flag)
        (actual,) = run_model(path, [batch], shape_flag, f"-load-profile={profile}")
        assert not np.array_equal(actual, expected)
        sqnrs.append(sqnr_db(actual, expected))
    assert sqnrs[1] >= sqnrs[0] - 0.5


@pytest.mark.parametrize(
    "name, operators, reason",
    [
        ("trained_lstm", ["UNIDIRECTIONAL_SEQUENCE_LSTM"], "keeps state"),
        ("trained_lstm_int8", ["UNIDIRECTIONAL_SEQUENCE_LSTM"], "keeps state"),
        ("dtln_noise_suppression", ["UNIDIRECTIONAL_SEQUENCE_LSTM"], "keeps state"),
        ("okay_nabu_v2", ["READ_VARIABLE", "VAR_HANDLE"], "keeps state"),
        ("hey_jarvis_v1", ["READ_VARIABLE", "VAR_HANDLE"], "keeps state"),
        ("person_detect_vela", ["ethos-u"], "a custom operator"),
        ("audio_preprocessor_int8", ["SignalWindow", "SignalRfft", "SignalPCAN"], "a custom operator"),
    ],
)
def test_published_model_is_rejected(name, operators, reason, test_data, tmp_path):
    error = get_compile_error(test_data / f"tflite/{name}.tflite", tmp_path)
    for operator in operators:
        assert re.search(f"^  {operator}, .*: {reason}", error, re.MULTILINE)


def get_compile_error(path, directory):
    return run_tool("model-compiler", "-m", path, f"-emit-bundle={directory}/bundle", status=1).stderr


def build_convolutional_network():
    """Returns the builder and the outputs."""
    builder, options = GraphBuilder(), make_options("Conv2D", padding=1, strideH=1, strideW=1)

    def add_convolution(x, *shape):
        parameters = [make_constant(make_normal_array(*shape)), make_constant(make_normal_array(shape[0]))]
        return builder.add_operator("CONV_2D", [x, *parameters], [FLOAT], options)[0]

    x = add_convolution(make_normal_array(1, 8, 6, 4), 8, 1, 1, 4)
    (x,) = builder.add_operator("RELU", [x], [FLOAT])
    (padded,) = builder.add_operator("PAD", [x, [[0, 0], [1, 1], [1, 1], [0, 0]]], [FLOAT])
    (x,) = builder.add_operator("ADD", [x, add_convolution(padded, 8, 3, 3, 8)], [FLOAT])
    return builder, [add_convolution(x, 5, 1, 1, 8)]


def get_kernel_names(program):
    return re.findall(r"^ +(\w+).*  ; ", program, re.MULTILINE)


def test_channels_last_needs_no_copy(tmp_path):
    builder, outputs = build_convolutional_network()
    path = builder.save(tmp_path, outputs)
    assert_matches_litert(run_model(path, builder.input_values), run_litert(path.read_bytes(), builder.input_values))
    program = compile_bundle(path, tmp_path, "-dump-ir", "-target=aarch64-linux-gnu")
    assert [kernel for kernel in get_kernel_names(program) if kernel != "fill"] == ["contraction"] * 3


def test_integer_input_is_converted_and_padded_in_one_pass(test_data, tmp_path):
    path = test_data / "tflite/pretrainedResnet_quant.tflite"
    program = compile_bundle(
        path, tmp_path, "-dump-ir", "-target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-optimize=speed"
    )
    kernels = get_kernel_names(program)
    assert [kernel for kernel in kernels[: kernels.index("contraction")] if kernel != "fill"] == ["map"]


def test_header_gives_the_quantization_of_inputs_and_outputs(tmp_path):
    builder = GraphBuilder()
    (x,) = builder.add_operator(
        "RESHAPE", [TensorSpec(np.int8([[1, 2]]), 0.5, -3), [2]], [make_result(np.int8, 0.5, -3)]
    )
    outputs = builder.add_operator("QUANTIZE", [x], [make_result(np.uint8, 0.25, 7)])
    compile_bundle(builder.save(tmp_path, outputs), tmp_path)
    macros = re.findall(r"#define NET_(\w+_(?:SCALE|ZERO_POINT)) (\S+?)f?\n", (tmp_path / "net.h").read_text())
    assert {name: float(value) for name, value in macros} == {
        "INPUT0_SCALE": 0.5,
        "INPUT0_ZERO_POINT": -3,
        "OUTPUT0_SCALE": 0.25,
        "OUTPUT0_ZERO_POINT": 7,
    }


def test_directory_with_one_model_is_described(tmp_path):
    builder, outputs = build_convolutional_network()
    builder.save(tmp_path, outputs)
    description = run_tool("model-compiler", "-m", tmp_path, "-describe").stdout
    assert "format: TFLite" in description
    assert "CONV_2D" in description


def test_dynamic_batch_and_inner_tensors(tmp_path):
    builder, outputs = build_convolutional_network()
    builder.subgraph.tensors[0].shapeSignature = [-1, 8, 6, 4]
    relu = builder.subgraph.operators[1].outputs[0]
    builder.subgraph.tensors[relu].shape = [1, 8, 6, 8]
    batch = [make_normal_array(3, 8, 6, 4)]
    expected_inner = run_litert(builder.save(tmp_path, [relu]).read_bytes(), batch)
    path = builder.save(tmp_path, outputs)
    assert_matches_litert(run_model(path, batch, f"-output-name=t{relu}"), expected_inner)
    actual = run_model(path, expected_inner, f"-model-input=t{relu},float,[3,8,6,8]")
    assert_matches_litert(actual, run_litert(path.read_bytes(), batch))


@pytest.mark.parametrize("name", [None, b"same", b"\xff"])
def test_tensor_names_may_be_missing_or_repeated(name, tmp_path):
    builder, outputs = build_convolutional_network()
    expected = run_litert(builder.save(tmp_path, outputs).read_bytes(), builder.input_values)
    for tensor in builder.subgraph.tensors:
        tensor.name = name
    assert_matches_litert(run_model(builder.save(tmp_path, outputs), builder.input_values), expected)


def test_int4_weights_stored_after_the_flatbuffer(tmp_path):
    builder, weights, x = GraphBuilder(), np.int8([[-8, 7, 1], [0, -1, 3], [2, -5, 6]]), make_normal_array(1, 3)
    operands = [x, make_constant(weights, scale=0.5), -1]
    outputs = builder.add_operator("FULLY_CONNECTED", operands, [FLOAT], make_options("FullyConnected"))
    nibbles = np.append(weights, np.int8(0)).view(np.uint8) & 15
    builder.subgraph.tensors[1].type = schema.TensorType.INT4
    vars(builder.model.buffers[1]).update(data=None, offset=4096, size=5)
    path = builder.save(tmp_path, outputs)
    assert "truncated" in get_compile_error(path, tmp_path)
    path.write_bytes(path.read_bytes().ljust(4096, b"\0") + (nibbles[::2] | nibbles[1::2] << 4).tobytes())
    assert_matches_litert(run_model(path, [x]), [x @ weights.T.astype(np.float32) / 2])


def test_unsupported_operators_are_listed_in_one_error(tmp_path):
    builder = GraphBuilder()
    (x,) = builder.add_operator("MATRIX_DIAG", [make_normal_array(2)], [FLOAT])
    # A custom operator is not the built-in operator of its name.
    (x,) = builder.add_operator("Custom", [x], [FLOAT])
    builder.model.operatorCodes[-1].customCode = "TANH"
    variable = builder.add_tensor(TensorSpec(make_normal_array(2)))
    builder.subgraph.tensors[variable].isVariable = True
    error = get_compile_error(builder.save(tmp_path, builder.add_operator("ADD", [x, variable], [FLOAT])), tmp_path)
    assert re.search("ADD, .*keeps state.*\n  MATRIX_DIAG, .*not implemented\n  TANH, .*a custom operator", error)


@pytest.mark.parametrize(
    "get_table, field, value, message",
    [
        (lambda model: model, "version", 4, "schema version is 4"),
        (lambda model: model, "subgraphs", [], "refers to subgraph 0"),
        (lambda model: model.subgraphs[0], "inputs", [99], "refers to tensor 99"),
        (lambda model: model.subgraphs[0].operators[0], "opcodeIndex", 99, "refers to operator code 99"),
        (lambda model: model.subgraphs[0].operators[1], "outputs", [0], "defined twice"),
        (lambda model: model.subgraphs[0].operators[0].builtinOptions, "strideH", 0, "strides"),
        (lambda model: model.subgraphs[0].operators[0].builtinOptions, "fusedActivationFunction", 5, "activation 5"),
        (lambda model: model.subgraphs[0].tensors[1], "buffer", 99, "refers to buffer 99"),
        (lambda model: model.subgraphs[0].tensors[1], "shape", [8, 2, 1, 4], "needs 256 bytes"),
        (lambda model: model.subgraphs[0].tensors[1], "sparsity", schema.SparsityParametersT(), "sparse tensors"),
        (lambda model: model.subgraphs[0].tensors[0], "type", schema.TensorType.STRING, "STRING is not supported"),
    ],
)
def test_invalid_field_is_named(get_table, field, value, message, tmp_path):
    builder, outputs = build_convolutional_network()
    setattr(get_table(builder.model), field, value)
    assert message in get_compile_error(builder.save(tmp_path, outputs), tmp_path)


def test_recursive_subgraph_is_rejected(tmp_path):
    builder = GraphBuilder()
    outputs = builder.add_operator("WHILE", [make_normal_array(2)], [FLOAT], make_options("While"))
    assert "calls itself" in get_compile_error(builder.save(tmp_path, outputs), tmp_path)


def test_truncated_and_mutated_files_do_not_crash(tmp_path):
    builder, outputs = build_convolutional_network()
    path, random = builder.save(tmp_path, outputs), np.random.default_rng(0)
    content = path.read_bytes()
    for length in [8, 40, len(content) // 2, len(content) - 8]:
        path.write_bytes(content[:length])
        assert "truncated or corrupt" in get_compile_error(path, tmp_path)
    # Weights are most of the file, and any value is valid for them.
    structure = np.ones(len(content), bool)
    for buffer in builder.model.buffers[1:]:
        start = content.index(buffer.data.tobytes())
        structure[start : start + len(buffer.data)] = False
    for _ in range(40):
        mutated = np.frombuffer(content, np.uint8).copy()
        mutated[random.choice(np.flatnonzero(structure), 2)] = random.choice([0, 1, 4, 127, 128, 255], 2)
        path.write_bytes(mutated.tobytes())
        result = subprocess.run([BIN / "model-compiler", "-m", path, "-describe"], capture_output=True, timeout=60)
        assert result.returncode in (0, 1), result.stderr
