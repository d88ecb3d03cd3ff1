"""Each TFLite operator against LiteRT's reference kernels."""

import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

from support import ROOT, run_model
from tflite_builder import (
    GraphBuilder,
    TensorSpec,
    assert_matches_litert,
    make_constant,
    make_options,
    make_result,
    run_litert,
    serialize_model,
)

RANDOM = np.random.default_rng(0)
FLOAT, INT32, BOOL = make_result(np.float32), make_result(np.int32), make_result(bool)
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3


def make_floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def make_integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def make_scalar(value, dtype=np.int32):
    return make_constant(value, dtype)


class Encoding:
    """Makes tensors of one element type, whose real values span about -`limit` to `limit`."""

    def __init__(self, dtype):
        self.dtype = np.dtype(dtype)
        self.is_float = self.dtype.kind == "f"

    def get_params(self, limit):
        if self.is_float:
            return None, 0
        return limit / 2 ** (8 * self.dtype.itemsize - 1), {"int8": -7, "uint8": 121, "int16": 0}[self.dtype.name]

    def make_input(self, *shape, limit=4):
        values = make_floats(*shape) if self.is_float else make_integers(self.dtype, *shape)
        return TensorSpec(values, *self.get_params(limit))

    def make_result(self, limit=4):
        return make_result(self.dtype, *self.get_params(limit))

    def make_parameters(self, *shape, axis=0):
        """The weights and the bias of a layer whose input has the default limit."""
        channel_count = shape[axis]
        if self.is_float:
            return make_constant(make_floats(*shape)), make_constant(make_floats(channel_count))
        if self.dtype == np.uint8:
            weights = make_constant(make_integers(np.uint8, *shape), scale=0.002, zero_point=131)
        else:
            scale = RANDOM.uniform(0.001, 0.003, channel_count)
            weights = make_constant(make_integers(np.int8, *shape), scale=scale, axis=axis)
        bias_type = np.int64 if self.dtype == np.int16 else np.int32
        bias_scale = weights.scale * self.get_params(4)[0]
        return weights, make_constant(make_floats(channel_count) / bias_scale, bias_type, scale=bias_scale)


def generate_layer_cases(encoding):
    image, result = encoding.make_input(2, 9, 8, 4), encoding.make_result(5.3)
    for padding, stride, dilation, activation in [(SAME, 2, 1, RELU6), (VALID, 1, 2, 0), (SAME, 1, 2, RELU_N1_TO_1)]:
        window = {"padding": padding, "strideH": stride, "strideW": 1, "fusedActivationFunction": activation}
        dilations = {"dilationHFactor": 1, "dilationWFactor": dilation}
        options = make_options("Conv2D", **window, **dilations)
        yield "CONV_2D", [image, *encoding.make_parameters(6, 3, 2, 4)], [result], options
        options = make_options("DepthwiseConv2D", **window, **dilations, depthMultiplier=2)
        yield "DEPTHWISE_CONV_2D", [image, *encoding.make_parameters(1, 2, 3, 8, axis=3)], [result], options
        options = make_options("Pool2D", **window, filterHeight=3, filterWidth=2)
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D", *["L2_POOL_2D"] * encoding.is_float]:
            yield name, [image], [encoding.make_result()], options
    options = make_options("Conv2D", strideH=1, strideW=1)
    yield "CONV_2D", [image, *encoding.make_parameters(6, 3, 3, 2)], [result], options
    for padding, shape in [(SAME, [2, 18, 15, 3]), (VALID, [2, 19, 18, 3])]:
        weights, bias = encoding.make_parameters(3, 3, 4, 4)
        options = make_options("TransposeConv", padding=padding, strideH=2, strideW=2)
        yield "TRANSPOSE_CONV", [shape, weights, image, bias], [result], options
    options = make_options("FullyConnected", fusedActivationFunction=RELU)
    yield "FULLY_CONNECTED", [image, *encoding.make_parameters(5, 32)], [result], options
    options = make_options("FullyConnected", keepNumDims=True)
    yield "FULLY_CONNECTED", [image, encoding.make_parameters(5, 4)[0], -1], [result], options
    if encoding.dtype != np.uint8:
        for adjoint in [False, True]:
            operands = [encoding.make_input(2, 3, 4, 4), encoding.make_input(3, 4, 4)]
            options = make_options("BatchMatMul", adjX=adjoint, adjY=not adjoint)
            yield "BATCH_MATMUL", operands, [encoding.make_result(31)], options


def generate_arithmetic_cases(encoding):
    x, y, result = encoding.make_input(2, 5, 6, 4), encoding.make_input(6, 1, limit=3), encoding.make_result(5.3)
    for name in ["Add", "Sub", "Mul"]:
        yield name.upper(), [x, y], [result], make_options(name, fusedActivationFunction=RELU)
    for name in ["RELU", "RELU6"]:
        yield name, [x], [result], None
    yield "LEAKY_RELU", [x], [result], make_options("LeakyRelu", alpha=0.2)
    for name in ["MAXIMUM", "MINIMUM"]:
        yield name, [x, encoding.make_input(4)], [encoding.make_result()], None
    for keep_dims, axes in [(True, [1, 2]), (False, [-1, 1, 1])]:
        options = make_options("Reducer", keepDims=keep_dims)
        yield "MEAN", [x, axes], [encoding.make_result(3)], options
        yield "SUM", [x, axes], [encoding.make_result(50)], options
        for name in ["REDUCE_MAX", "REDUCE_MIN"]:
            yield name, [x, axes], [encoding.make_result()], options
    if encoding.dtype == np.int16:
        return
    lowest = 0 if encoding.is_float else int(np.iinfo(encoding.dtype).min)

    def make_fixed_result(scale, offset):
        return FLOAT if encoding.is_float else make_result(encoding.dtype, scale, lowest + offset)

    yield "LOGISTIC", [x], [make_fixed_result(1 / 256, 0)], None
    yield "SOFTMAX", [x], [make_fixed_result(1 / 256, 0)], make_options("Softmax", beta=0.7)
    yield "LOG_SOFTMAX", [x], [make_fixed_result(1 / 16, 255)], None
    yield "TANH", [x], [make_fixed_result(1 / 128, 128)], None
    yield "L2_NORMALIZATION", [x], [make_fixed_result(1 / 128, 128)], make_options("L2Norm")
    yield "HARD_SWISH", [x], [result], None
    yield "RELU_N1_TO_1", [x], [result], None
    yield "PRELU", [x, encoding.make_input(4, limit=1)], [result], None
    for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        yield name, [x, encoding.make_input(4)], [BOOL], None
    yield "ARG_MAX", [x, [2]], [INT32], make_options("ArgMax", outputType=2)
    yield "ARG_MIN", [x, [-1]], [make_result(np.int64)], make_options("ArgMin", outputType=4)
    yield "TOPK_V2", [x, make_scalar(3)], [encoding.make_result(), INT32], None


def generate_layout_cases(encoding):
    x, result = encoding.make_input(2, 4, 6, 8), encoding.make_result()
    padding = [[0, 0], [1, 2], [3, 0], [0, 1]]
    yield "RESHAPE", [x, [4, -1, 2]], [result], None
    yield "RESHAPE", [x], [result], make_options("Reshape", newShape=[-1, 16])
    yield "SQUEEZE", [encoding.make_input(1, 3, 1)], [result], make_options("Squeeze", squeezeDims=[-1])
    yield "SQUEEZE", [encoding.make_input(1, 3, 1)], [result], make_options("Squeeze")
    yield "EXPAND_DIMS", [x, [-2]], [result], None
    yield "TRANSPOSE", [x, [0, 2, 3, 1]], [result], None
    yield "CONCATENATION", [x, encoding.make_input(2, 4, 1, 8)], [result], make_options("Concatenation", axis=-2)
    yield "PACK", [x, encoding.make_input(2, 4, 6, 8)], [result], make_options("Pack", valuesCount=2, axis=-1)
    yield "UNPACK", [x], [result] * 4, make_options("Unpack", num=4, axis=1)
    yield "SPLIT", [make_scalar(2), x], [result] * 3, make_options("Split", numSplits=3)
    yield "SPLIT_V", [x, [1, -1, 2], make_scalar(-1)], [result] * 3, make_options("SplitV", numSplits=3)
    yield "PAD", [x, padding], [result], None
    yield "PADV2", [x, padding, encoding.make_input(1)], [result], None
    for mode in [0, 1]:
        yield "MIRROR_PAD", [x, padding], [result], make_options("MirrorPad", mode=mode)
    yield "REVERSE_V2", [x, [2]], [result], None
    yield "TILE", [x, [1, 2, 1, 3]], [result], None
    yield "BROADCAST_TO", [encoding.make_input(3, 1), [2, 3, 4]], [result], None
    yield "SLICE", [x, [1, 0, 2, 3], [1, -1, 3, -1]], [result], None
    yield "SLICE", [x, np.int32([1, 0, 2, 3]), [1, 4, 3, 2]], [result], None
    for begin, end, strides, masks in [
        ([0, -1, 1, 7], [9, 0, -1, -99], [1, -2, 2, -3], {}),
        ([1, 2, 4], [0, 3, 0], [1, 1, -1], {"beginMask": 1, "endMask": 5, "shrinkAxisMask": 2}),
        ([0, 0, 0, -2], [1, 0, 0, 0], [1, 1, 1, 1], {"ellipsisMask": 2, "newAxisMask": 4, "shrinkAxisMask": 8}),
        ([0, 1, 2, 3], [1, 2, 3, 4], [1, 1, 1, 1], {"offset": True}),
    ]:
        yield "STRIDED_SLICE", [x, begin, end, strides], [result], make_options("StridedSlice", **masks)
    indices = np.int32([[3, 0, 1], [2, 2, 0]])
    yield "GATHER", [x, indices], [result], make_options("Gather", axis=-2)
    yield "GATHER", [x, indices], [result], make_options("Gather", axis=2, batchDims=1)
    yield "GATHER_ND", [x, np.int32([[1, 3], [0, 2]])], [result], None
    yield "SELECT_V2", [make_floats(6, 1) > 0, x, encoding.make_input(8)], [result], None
    yield "SELECT", [np.array([True, False]), x, encoding.make_input(2, 4, 6, 8)], [result], None
    yield "SPACE_TO_DEPTH", [x], [result], make_options("SpaceToDepth", blockSize=2)
    yield "DEPTH_TO_SPACE", [x], [result], make_options("DepthToSpace", blockSize=2)
    yield "SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 3]]], [result], None
    yield "SPACE_TO_BATCH_ND", [encoding.make_input(2, 5, 3), [2], [[0, 1]]], [result], None
    yield "BATCH_TO_SPACE_ND", [encoding.make_input(12, 2, 3, 2), [2, 3], [[1, 0], [0, 2]]], [result], None
    yield "BATCH_TO_SPACE_ND", [encoding.make_input(4, 3, 2), [2], [[1, 0]]], [result], None
    for flags in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
        yield "RESIZE_BILINEAR", [x, [7, 12]], [result], make_options("ResizeBilinear", **flags)
        yield "RESIZE_NEAREST_NEIGHBOR", [x, [7, 4]], [result], make_options("ResizeNearestNeighbor", **flags)


def generate_unquantized_cases():
    x, y = 3 * make_floats(3, 4, 5), make_floats(4, 1)
    integers, divisors = np.int32([7, -7, 7, -7, 6, 0]), np.int32([2, 2, -2, -2, -3, 5])
    for name in ["ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "NEG", "RELU_0_TO_1", "SIGN", "SIN", "SQUARE"]:
        yield name, [x], [FLOAT], None
    yield "ZEROS_LIKE", [x], [FLOAT], None
    yield "ROUND", [np.float32([0.5, 1.5, -2.5, 2.7])], [FLOAT], None
    for name in ["LOG", "RSQRT", "SQRT"]:
        yield name, [np.abs(x)], [FLOAT], None
    for approximate in [False, True]:
        yield "GELU", [x], [FLOAT], make_options("Gelu", approximate=approximate)
    for name in ["DIV", "FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE", "ADD", "MUL"]:
        yield name, [x, y], [FLOAT], None
        yield name, [integers, divisors], [INT32], None
    yield "POW", [np.abs(x), y], [FLOAT], None
    yield "ADD_N", [x, x + 1, x * x], [FLOAT], None
    yield "LOGICAL_NOT", [x > 0], [BOOL], None
    for name in ["LOGICAL_AND", "LOGICAL_OR"]:
        yield name, [x > 0, y > 0], [BOOL], None
    for name in ["REDUCE_ALL", "REDUCE_ANY"]:
        yield name, [x > 0, [0]], [BOOL], make_options("Reducer")
    yield "REDUCE_PROD", [x, [1]], [FLOAT], make_options("Reducer")
    yield "MEAN", [integers * 3 - 4, [0]], [INT32], make_options("Reducer")
    for exclusive, reverse in [(False, False), (True, False), (True, True)]:
        yield "CUMSUM", [x, make_scalar(1)], [FLOAT], make_options("Cumsum", exclusive=exclusive, reverse=reverse)
    options = make_options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    yield "LOCAL_RESPONSE_NORMALIZATION", [make_floats(1, 3, 2, 8)], [FLOAT], options
    for values, result in [(x, INT32), (integers, FLOAT), (integers, BOOL)]:
        yield "CAST", [values], [result], None
    yield "SHAPE", [x], [INT32], make_options("Shape", outType=2)
    yield "RANK", [x], [INT32], None
    yield "BROADCAST_ARGS", [[3, 1], [2, 1, 4]], [INT32], None
    yield "FILL", [[2, 3], make_floats()], [FLOAT], None
    yield "RANGE", [make_scalar(value) for value in (9, -2, -3)], [INT32], None
    yield "RANGE", [make_scalar(value, np.float32) for value in (0, 0.3, 0.1)], [FLOAT], None
    on, off = make_scalar(2, np.float32), make_scalar(-1, np.float32)
    for axis in [0, -1]:
        yield "ONE_HOT", [integers, make_scalar(7), on, off], [FLOAT], make_options("OneHot", axis=axis)
    yield "DYNAMIC_UPDATE_SLICE", [x, make_floats(2, 2, 3), np.int32([-1, 1, 4])], [FLOAT], None
    yield "EMBEDDING_LOOKUP", [np.int32([2, 0]), make_constant(x)], [FLOAT], None
    table = make_constant(make_integers(np.int8, 3, 4), scale=[0.1, 0.2, 0.3])
    yield "EMBEDDING_LOOKUP", [np.int32([2, 0]), table], [FLOAT], None
    yield "DEQUANTIZE", [make_constant(x, np.float16)], [FLOAT], None
    yield "DEQUANTIZE", [table], [FLOAT], None


def generate_conversion_cases():
    int8, uint8, int16 = (Encoding(dtype) for dtype in (np.int8, np.uint8, np.int16))
    for encoding in [int8, uint8, int16]:
        yield "QUANTIZE", [2 * make_floats(50)], [encoding.make_result()], None
        yield "DEQUANTIZE", [encoding.make_input(50)], [FLOAT], None
    for source, target in [(int8, uint8), (uint8, int8), (int8, int8), (int8, int16), (int16, int8)]:
        yield "QUANTIZE", [source.make_input(50)], [target.make_result(3)], None
    yield "SQUARED_DIFFERENCE", [int8.make_input(50), int8.make_input(50, limit=2)], [int8.make_result(30)], None
    options = make_options("Concatenation")
    yield "CONCATENATION", [uint8.make_input(50), uint8.make_input(9, limit=2)], [uint8.make_result(3)], options


#: The cases of one group are the independent operators of one model, with the error allowed in its integers.
GROUPS = {
    "unquantized": (list(generate_unquantized_cases()), 0),
    "conversions": (list(generate_conversion_cases()), 1),
    **{
        f"{family}-{dtype}": (list(generate_cases(Encoding(dtype))), int(dtype != "float32"))
        for family, generate_cases, dtypes in [
            ("layers", generate_layer_cases, ["float32", "int8", "uint8", "int16"]),
            ("arithmetic", generate_arithmetic_cases, ["float32", "int8", "uint8", "int16"]),
            ("layouts", generate_layout_cases, ["float32", "int8", "uint8"]),
        ]
        for dtype in dtypes
    },
}


def run_both(builder, outputs, directory):
    path = builder.save(directory, outputs)
    return run_model(path, builder.input_values), run_litert(path.read_bytes(), builder.input_values)


def run_case_in_litert(case):
    # The reference kernels lack CEIL, ELU and ROUND. Their signed SUM and their LOCAL_RESPONSE_NORMALIZATION disagree
    # with the default kernels, which TFLite programs run.
    has_reference = case[0] not in ["CEIL", "ELU", "ROUND", "SUM", "LOCAL_RESPONSE_NORMALIZATION"]
    resolver = OpResolverType.BUILTIN_REF if has_reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    builder = GraphBuilder()
    builder.subgraph.outputs = builder.add_operator(*case)
    return run_litert(serialize_model(builder.model), builder.input_values, resolver=resolver)


@pytest.mark.parametrize("group", GROUPS)
def test_operators_match_litert(group, tmp_path, subtests):
    cases, max_lsb_error = GROUPS[group]
    builder = GraphBuilder()
    outputs = [(case[0], index) for case in cases for index in builder.add_operator(*case)]
    actual = run_model(builder.save(tmp_path, [index for _, index in outputs]), builder.input_values)
    expected = [array for case in cases for array in run_case_in_litert(case)]
    for (name, index), array, reference in zip(outputs, actual, expected, strict=True):
        may_round = builder.subgraph.tensors[index].quantization is not None
        may_round &= not group.startswith("layouts") or name == "RESIZE_BILINEAR"
        with subtests.test(name, tensor=index):
            assert_matches_litert([array], [reference], max_lsb_error * may_round)


def test_every_operator_has_a_case():
    table = (ROOT / "docs/operators.md").read_text().split("## TFLite")[1].split("## Caffe2")[0]
    documented = set(re.findall(r"\b[A-Z][A-Z0-9_]+\b", table))
    assert documented == {case[0] for cases, _ in GROUPS.values() for case in cases} | {"IF", "WHILE"}


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_operators_between_convolutions(dtype, tmp_path):
    """These run in NCHW, so their axes, padding and broadcasting are converted."""
    encoding, builder = Encoding(dtype), GraphBuilder()
    result, same = [encoding.make_result()], make_options("Pool2D", strideH=1, strideW=1, filterHeight=2, filterWidth=2)
    (padded,) = builder.add_operator("PAD", [encoding.make_input(2, 5, 6, 3), [[0, 0], [1, 0], [2, 1], [0, 0]]], result)
    (x,) = builder.add_operator("MAX_POOL_2D", [padded], result, same)
    (x,) = builder.add_operator("PAD", [x, [[0, 0], [0, 1], [0, 0], [2, 0]]], result)
    (x,) = builder.add_operator("MAXIMUM", [x, encoding.make_input(9, 1)], result)
    (x,) = builder.add_operator(
        "CONCATENATION", [x, encoding.make_input(2, 7, 2, 5)], result, make_options("Concatenation", axis=2)
    )
    (x,) = builder.add_operator(
        "STRIDED_SLICE", [x, [0, 6, 1, 1], [2, 0, 11, 5], [1, -1, 2, 1]], result, make_options("StridedSlice")
    )
    (peak,) = builder.add_operator("REDUCE_MIN", [x, [1, 3]], result, make_options("Reducer", keepDims=True))
    (y,) = builder.add_operator("MAXIMUM", [x, peak], result)
    (y,) = builder.add_operator("MAX_POOL_2D", [y], result, same)
    assert_matches_litert(*run_both(builder, [y, x, peak], tmp_path))


@pytest.mark.parametrize("condition", [False, True])
def test_if(condition, tmp_path):
    builder, x = GraphBuilder(), make_floats(2, 3)
    branches = [GraphBuilder(builder), GraphBuilder(builder)]
    for branch, name in zip(branches, ["ADD", "MUL"], strict=True):
        branch.subgraph.outputs = branch.add_operator(name, [x, x], [FLOAT])
    options = make_options("If", thenSubgraphIndex=branches[0].index, elseSubgraphIndex=branches[1].index)
    outputs = builder.add_operator("IF", [np.array([condition]), x, make_constant(x + 1)], [FLOAT], options)
    assert_matches_litert(*run_both(builder, outputs, tmp_path))


@pytest.mark.parametrize("trip_count", [0, 3])
def test_while(trip_count, tmp_path):
    builder = GraphBuilder()
    condition, body = GraphBuilder(builder), GraphBuilder(builder)
    arguments = [np.int32([0]), np.int32([trip_count]), make_floats(2, 4), make_floats(4, 4)]
    counter, limit, _, _ = map(condition.add_operand, arguments)
    condition.subgraph.outputs = condition.add_operator("LESS", [counter, limit], [BOOL])
    counter, limit, x, weights = map(body.add_operand, arguments)
    (counter,) = body.add_operator("ADD", [counter, [1]], [INT32])
    (x,) = body.add_operator("FULLY_CONNECTED", [x, weights, -1], [FLOAT], make_options("FullyConnected"))
    body.subgraph.outputs = [counter, limit, x, weights]
    options = make_options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    operands = [*arguments[:3], make_constant(arguments[3])]
    outputs = builder.add_operator("WHILE", operands, [INT32, INT32, FLOAT, FLOAT], options)
    assert_matches_litert(*run_both(builder, outputs[:3], tmp_path))


@pytest.mark.parametrize(
    "per_class, classes_per_box, threshold", [(False, 1, 0.3), (False, 2, 0.97), (True, 1, 0.3), (True, 2, 0.97)]
)
def test_detection_post_process(per_class, classes_per_box, threshold, tmp_path):
    random = np.random.default_rng(1)
    options = {
        "max_detections": 10,
        "max_classes_per_detection": classes_per_box,
        "detections_per_class": 4,
        "use_regular_nms": per_class,
        "num_classes": 3,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.3,
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    anchors = make_constant(random.uniform(0.2, 0.6, (40, 4)), np.float32)
    operands = [random.standard_normal((1, 40, 4), np.float32), random.random((1, 40, 4), np.float32), anchors]
    builder = GraphBuilder()
    outputs = builder.add_operator("TFLite_Detection_PostProcess", operands, [FLOAT] * 4, flexbuffers.Dumps(options))
    actual, expected = run_both(builder, outputs, tmp_path)
    # LiteRT leaves the entries past the count undefined.
    valid_count = int(expected[3][0]) * (1 if per_class else classes_per_box)
    assert valid_count > 1
    for array in expected[:3]:
        array[:, valid_count:] = 0
    assert_matches_litert(actual, expected)
