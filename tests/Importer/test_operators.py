"""Seeded random instances of the operators whose compositions have many cases, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from one_node import check_node, save_node
from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_model


@pytest.fixture(params=["Interpreter", "CPU"])
def check(request, tmp_path):
    return lambda builder, **options: builder.check(tmp_path, f"-backend={request.param}", **options)


def test_conv_transpose(check):
    b = ModelBuilder(17)
    for _ in range(30):
        rank, groups = b.pick(1, 2, 2, 3), b.integers(1, 2)
        strides = b.integers(1, [20, 5, 2][rank - 1], rank)
        kernel = b.pick(strides, b.integers(1, 5, rank), b.integers(1, 5, rank))
        b.output(
            "ConvTranspose",
            b.floats(b.integers(1, 2), 2 * groups, *b.integers(5, 6, rank)),
            b.array([2 * groups, 3, *kernel]),
            b.pick(None, b.array([3 * groups])),
            group=groups,
            strides=strides,
            dilations=b.pick([1] * rank, b.integers(1, 4, rank)),
            pads=b.integers(0, 2, 2 * rank),
            output_padding=[b.integers(0, stride - 1) for stride in strides],
        )
    for auto_pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        b.output("ConvTranspose", b.floats(1, 2, 4, 5), b.array([2, 2, 3, 4]), strides=[2, 3], auto_pad=auto_pad)
    b.output("ConvTranspose", b.floats(1, 2, 4, 5), b.array([2, 2, 3, 4]), strides=[2, 3], output_shape=[8, 13])
    check(b)


def test_pools(check):
    b = ModelBuilder(22)
    for _ in range(20):
        rank = b.integers(1, 3)
        kernel = b.integers(2, 3, rank)
        window = {
            "kernel_shape": kernel,
            "strides": b.integers(1, 4, rank),
            "dilations": b.integers(1, 2, rank),
            "pads": [b.integers(0, extent - 1) for extent in kernel * 2],
            "ceil_mode": b.integers(0, 1),
        }
        x = b.floats(2, 3, *b.integers(5, 8, rank))
        b.output("MaxPool", x, results=2, storage_order=b.integers(0, 1), **window)
        b.output("AveragePool", x, count_include_pad=b.integers(0, 1), **window)
    check(b)


def test_max_unpool_inverts_max_pool_on_odd_sizes(check):
    b = ModelBuilder(22)
    for shape, kernel, stride in [([2, 3, 7, 5], 2, 2), ([1, 2, 9], 2, 2), ([2, 2, 5, 7, 8], 3, 3)]:
        window = {"kernel_shape": [kernel] * (len(shape) - 2), "strides": [stride] * (len(shape) - 2)}
        b.output("MaxUnpool", *b.op("MaxPool", b.floats(*shape), results=2, **window), shape, **window)
    check(b)


@pytest.mark.parametrize("coordinates", ["align_corners", "tf_crop_and_resize", "pytorch_half_pixel"])
def test_resize_to_a_fractional_extent(check, coordinates):
    b = ModelBuilder(19)
    roi = np.float32([0, 0, 0.125, 0.25, 1, 1, 0.875, 1]) if coordinates == "tf_crop_and_resize" else None
    for mode in ["nearest", "linear", "cubic"]:
        attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
        for scales in [[0.6, 0.45], [1.73, 2.37], [0.2, 1.37]]:
            b.output("Resize", b.floats(1, 2, 7, 9), roi, np.float32([1, 1, *scales]), **attributes)
        if roi is None:
            attributes |= {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}
            b.output("Resize", b.floats(1, 2, 7, 9), None, None, [5, 5], **attributes)
    check(b, reference=True)


def test_resize(check):
    b = ModelBuilder(19)
    for _ in range(60):
        mode = b.pick("nearest", "nearest", "linear", "cubic")
        scales = np.float32([1, 1, b.pick(0.5, 0.75, 1.5, 2, 3), b.pick(0.25, 1, 1.25, 2, 4)])
        target = b.pick([scales], [None, [1, 2, *b.integers(2, 17, 2)]])
        b.output(
            "Resize",
            b.floats(1, 2, 8, b.pick(8, 12)),
            None,
            *target,
            mode=mode,
            coordinate_transformation_mode=b.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"),
            nearest_mode=b.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
            exclude_outside=b.integers(0, 1) if mode == "cubic" else 0,
        )
    check(b)


def test_nearest_resize_of_feature_pyramids(check):
    b = ModelBuilder(17)
    for small, large in [(13, 25), (25, 50), (7, 13), (19, 38), (10, 19), (6, 20), (14, 46), (26, 22), (21, 69)]:
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        b.output("Resize", b.floats(1, 1, small, small), None, None, [1, 1, large, large], **attributes)
    check(b)


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12])
def test_semantics_of_older_opsets(check, opset):
    b = ModelBuilder(opset)
    x, scales = b.floats(2, 3, 4, 6), np.float32([1, 1, 2, 1.5])
    for op_type in ["Softmax", "LogSoftmax", "Hardmax", "Flatten"]:
        b.output(op_type, x)
        b.output(op_type, x, axis=2)
    b.output("Unsqueeze", b.output("Squeeze", b.output("ReduceSum", x, axes=[1, 3]), axes=[1]), axes=[0, 4])
    b.output("Split", x, results=2, axis=3, split=[2, 4])
    b.output("GlobalLpPool", x, p=3)
    for mode in ["nearest", "linear"]:
        if opset < 9:
            b.output("Upsample", x, scales=scales.tolist(), mode=mode)
        elif opset < 11:
            b.output("Upsample" if opset == 9 else "Resize", x, scales, mode=mode)
        else:
            b.output("Resize", x, np.float32([]), scales, mode=mode)
    if opset < 10:
        b.output("Slice", x, starts=[1, -3], ends=[9, -1], axes=[1, 3])
        b.output("TopK", x, results=2, k=2)
    if opset == 10:
        b.output("Resize", x, np.float32([1, 1, 0.75, 0.4]))
    if opset < 11:
        b.output("Clip", x, min=-0.5)
        b.output("Pad", x, pads=[0, 0, 1, 2, 0, 0, -1, 1], value=3.0)
    if opset == 7:
        b.output("BatchNormalization", x, *[abs(b.array([3, 4, 6])) for _ in range(4)], spatial=0)
    check(b)


def test_broadcast_attribute_before_opset_7(tmp_path):
    b = ModelBuilder(6)
    x, positive = b.array([2, 3, 3, 3]), np.abs(b.array([2, 3, 3, 3]))
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
    expected = []
    for op_type, function in (functions | {"Less": np.less, "Greater": np.greater}).items():
        left = positive if op_type == "Pow" else x
        for shape, axis in [([3], {}), ([3], {"axis": 1}), ([2, 3], {"axis": 0}), ([1, 1], {"axis": 3})]:
            y = b.array(shape)
            b.output(op_type, b.input(left), y, broadcast=1, **axis)
            expected.append(function(left, y.reshape(shape + [1] * (4 - len(shape) - axis.get("axis", 4)))))
    onnx.save(b.model(), tmp_path / "model.onnx")
    assert_outputs_match(run_model(tmp_path / "model.onnx", list(b.inputs.values())), expected, 100)


def test_batch_normalization_with_training_outputs_before_opset_14(tmp_path):
    b = ModelBuilder(9)
    b.outputs += b.op("BatchNormalization", b.floats(4, 3, 5), *np.abs(b.array([4, 3])), results=5)[:3]
    b.check(tmp_path)


def test_consumed_inputs_before_opset_6_is_ignored(tmp_path):
    x = np.float32([-1, 2])
    check_node(tmp_path, "Relu", [x], [np.maximum(x, 0)], opset=5, consumed_inputs=[0])


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.uint64])
def test_scatter_mean_of_integers_does_not_overflow(dtype, tmp_path):
    b = ModelBuilder(29)
    data, updates, indices = b.array([6], dtype), b.array([20], dtype), np.int64(b.integers(0, 4, 20))
    groups = [[int(data[k]), *map(int, updates[indices == k])] for k in range(len(data))]
    expected = np.array([sum(group) // len(group) for group in groups], dtype)
    check_node(tmp_path, "ScatterElements", [data, indices, updates], [expected], opset=29, reduction="mean")


def test_opset_29_operators(check):
    b = ModelBuilder(29)
    b.output("LogCumSumExp", b.input(b.array([3, 37, 2]) * 30), axis=1)
    for row_count in [1, 9]:  # Fewer and more selections than groups.
        groups = b.input(np.int32(b.integers(0, 4, (row_count, 2))))
        b.output("GroupedMatMul", b.floats(row_count, 6), b.array([5, 7, 6]), groups, b.array([5, 7]), transB=1)
    check(b, reference=True)


def test_slices_and_pads(check):
    b = ModelBuilder(19)
    x = b.floats(4, 5)
    extreme_indices = [np.iinfo(np.int64).min, 100]
    for _ in range(40):
        starts, ends = ([b.pick(*extreme_indices, *b.integers(-6, 6, 6)) for _ in range(2)] for _ in range(2))
        b.output("Slice", x, starts, ends, [1, -2], [b.pick(-3, -1, 1, 2), b.pick(-1, 1, 9)])
    for mode in ["constant", "reflect", "edge", "wrap"] * 3:
        b.output("Pad", x, b.integers(0, 3, 4), b.floats() if mode == "constant" else None, mode=mode)
    check(b)


def test_einsum(check):
    b = ModelBuilder(17)
    extents = dict(zip("abcdeZ", [2, 3, 4, 5, 1, 6], strict=True))
    for equation in [
        "ab,bc,cd->da", "abc,adc->abd", "aab,bc", "ab,cd->cabd", "abe,eb->a", "ab,ab->", "ba", "aZ->Za", "abcd,dcb->a",
        "...ab,...bc->...ac", "a...b,b->...", "aa->a", "abc,b,c->ca",
    ]:  # fmt: skip
        terms = equation.split("->")[0].replace("...", "dZ").split(",")
        b.output("Einsum", *[b.floats(*[extents[label] for label in term]) for term in terms], equation=equation)
    check(b)


def test_functions_keep_their_precision(tmp_path):
    sizes = np.float32(10) ** np.linspace(-20, 20, 161, dtype=np.float32)
    x = np.concatenate([sizes, -sizes, np.float32([0, 89, -89, np.inf, -np.inf, np.nan])])
    functions = {
        "Asin": np.arcsin, "Acos": np.arccos, "Sinh": np.sinh, "Cosh": np.cosh, "Asinh": np.arcsinh,
        "Acosh": np.arccosh, "Atanh": np.arctanh, "Softplus": lambda v: np.logaddexp(v, 0), "Expm1": np.expm1,
        "Log1p": np.log1p,
    }  # fmt: skip
    b = ModelBuilder(29)
    name = b.input(x)
    for op_type in functions:
        b.output(op_type, name)
    (tmp_path / "model.onnx").write_bytes(b.model().SerializeToString())
    with np.errstate(all="ignore"):
        for (op_type, function), y in zip(functions.items(), run_model(tmp_path / "model.onnx", [x]), strict=True):
            np.testing.assert_allclose(y, np.float32(function(np.float64(x))), 2e-6, 1e-37, err_msg=op_type)


@pytest.mark.parametrize("backend", ["Interpreter", "CPU"])
@pytest.mark.parametrize("class_count", [5, 203])
def test_log_softmax_keeps_small_log_probabilities(class_count, backend, tmp_path):
    x = np.random.default_rng(0).uniform(-30, -22, (7, class_count)).astype(np.float32)
    x[:, -1] = x[0, 1] = 0
    model, inputs = save_node(tmp_path, "LogSoftmax", [x])
    expected = x - np.log1p(np.exp(np.float64(x[:, :-1])).sum(1, keepdims=True))
    np.testing.assert_allclose(run_model(model, inputs, f"-backend={backend}")[0], expected, rtol=1e-5)


def test_integer_powers_are_exact(check):
    b = ModelBuilder(15)
    b.output("Pow", b.input(np.int64([3, -7, 2, -1, 1, 0, 5])), b.input(np.int64([39, 21, 62, 101, 1000, 64, 0])))
    check(b, reference=True)


def test_integer_products(check):
    b = ModelBuilder(17)
    for _ in range(12):
        source = b.pick(b.input, np.asarray)
        x, zero = b.input(b.array([2, 5, 7], np.uint8)), source(b.array([], np.uint8))
        weight_zero = b.pick(None, np.uint8(128), b.array([], np.uint8), b.array([6], np.uint8))
        b.output("MatMulInteger", x, source(b.array([7, 6], np.uint8)), zero, weight_zero)
        groups = b.integers(1, 2)
        weights, weight_zero = b.array([6, 4 // groups, 3, 2], np.uint8), b.pick(None, b.array([], np.uint8))
        x = b.input(b.array([1, 4, 6, 5], np.uint8))
        b.output("ConvInteger", x, weights, zero, weight_zero, group=groups, pads=b.integers(0, 2, 4))
    x, weights, scales = b.floats(3, 8), b.array([8, 4], np.uint8), abs(b.array([4]))
    zeros, bias = b.array([4], np.uint8), b.array([4])
    b.output("DynamicQuantizeMatMul", x, weights, scales, zeros, bias, domain="com.microsoft")
    q, scale, zero = b.op("DynamicQuantizeLinear", x, results=3)
    b.output("MatMulIntegerToFloat", q, weights, scale, scales, zero, zeros, bias, domain="com.microsoft")
    check(b)


def test_data_dependent_dimensions(check):
    b = ModelBuilder(18)
    scores, boxes = b.floats(12), b.floats(12, 4)
    found = b.output("NonZero", b.op("Greater", scores, np.float32(0)))
    indices = b.output("Squeeze", b.output("Transpose", found), [1])
    selected, rows = b.output("Gather", scores, indices), b.output("GatherND", boxes, b.op("Transpose", found))
    columns = b.output("Transpose", b.output("Mul", rows, b.op("Unsqueeze", selected, [1])))
    b.output("Reshape", columns, [-1])
    b.output("Concat", rows, boxes, b.op("Relu", rows), axis=0)
    b.output("Concat", rows, rows, axis=1)
    b.output("Split", rows, results=2, axis=1, num_outputs=2)
    b.output("Slice", rows, [1, 1], [3, 4])
    b.output("Gather", rows, [-1, 0])
    b.output("GatherND", rows, [[-1, -2], [0, 1]])
    b.output("GatherElements", rows, [[-1, 0, -2, 1]])
    b.output("MatMul", rows, b.array([4, 3]))
    b.output("Cast", columns, to=TensorProto.DOUBLE)
    for op_type in ["ReduceMax", "ReduceMean", "ReduceProd", "ReduceLogSumExp"]:
        b.output(op_type, columns, [1], keepdims=0)
        b.output(op_type, columns, [0])
    for op_type in ["Softmax", "Size", "Shape", "NonZero", "ArgMin"]:
        b.output(op_type, columns)
    b.output("CumSum", selected, 0, reverse=1)
    b.output("TopK", selected, b.op("Min", b.op("Shape", selected), [3]), results=2, largest=0)
    b.output("TopK", selected, [2], results=2)
    b.output("Reshape", boxes, b.op("Concat", b.op("Gather", b.op("Shape", rows), [1]), [-1], axis=0))
    count = b.op("Shape", selected)
    clamped_count = b.op("ReduceMin", b.op("Concat", count, [3], axis=0))
    b.output("ConstantOfShape", b.op("Concat", [2], b.op("Add", b.op("Mul", clamped_count, [2]), [1]), axis=0))
    b.output("Expand", b.op("Unsqueeze", selected, [1]), b.op("Concat", count, [3], axis=0))
    b.output("Range", 0, b.op("Squeeze", count), 1)
    b.output("Slice", boxes, [1], count)
    b.output("Slice", rows, [0], clamped_count)
    b.output("Reshape", rows, b.op("Concat", count, [2, -1], axis=0))
    b.output("Reshape", rows, b.op("Concat", b.op("Mul", count, [2]), [2], axis=0))
    b.output("Tile", b.op("NonZero", [True, False, True]), [2, 1])
    b.output("Compress", boxes, b.op("Less", scores, np.float32(-9)), axis=0)
    check(b)


@pytest.mark.parametrize(
    "op_type, operand", [("Gather", [1]), ("Gather", [-2]), ("GatherND", [[1]]), ("Add", np.float32([1, 2, 3]))]
)
def test_access_past_runtime_extent_fails(op_type, operand, tmp_path):
    b = ModelBuilder(18)
    b.output(op_type, b.op("Compress", b.floats(3), b.input(np.array([False, True, False]))), operand)
    (tmp_path / "model.onnx").write_bytes(b.model().SerializeToString())
    with pytest.raises(AssertionError, match="(?s)exited with 1.*index"):
        run_model(tmp_path / "model.onnx", list(b.inputs.values()))


def test_top_k_of_long_rows_with_ties(check):
    b = ModelBuilder(17)
    for dtype in [np.float32, np.int64]:
        for distinct in [1, 30, 5000]:
            x = b.input(dtype(b.integers(1, distinct, (2, 3, b.integers(900, 1100)))))
            for largest in [0, 1]:
                b.output("TopK", x, [b.integers(1, 7)], results=2, largest=largest)
    check(b)


def test_unique(check):
    b = ModelBuilder(17)
    for axis in [{}, {"axis": 0}, {"axis": -1}]:
        for is_sorted in [0, 1]:
            b.output("Unique", b.input(np.float32(b.integers(0, 1, (9, 2, 3)))), results=4, sorted=is_sorted, **axis)
    check(b)
