"""Each Caffe2 operator against NumPy. The cases of a test share one net, and so one compilation."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from caffe2_nets import NetDef, add_op, evaluate, make_init_net, write_pair
from support import run_model

RANDOM = np.random.default_rng(0)


def make_normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def check_cases(directory, inputs, weights, cases):
    """A case is (type, "input blobs", arguments, expected), where None asks the reference evaluator."""
    net = NetDef(external_input=inputs)
    expected = []
    for kind, operands, arguments, expected_value in cases:
        name = f"{kind}_{len(expected)}"
        op = add_op(net, kind, operands.split(), [name], **arguments)
        net.external_output.append(name)
        expected.append(
            evaluate([op], inputs | weights)[name] if expected_value is None else np.asarray(expected_value)
        )
    outputs = run_model(write_pair(directory, net, make_init_net(weights)), list(inputs.values()))
    for name, actual, expected_value in zip(net.external_output, outputs, expected, strict=True):
        assert (actual.shape, actual.dtype.kind) == (expected_value.shape, expected_value.dtype.kind), name
        np.testing.assert_allclose(actual, expected_value, rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_images(order, tmp_path):
    def apply_order(array):
        return np.ascontiguousarray(np.moveaxis(array, 1, 3)) if order == "NHWC" else array

    def normalize_groups(groups):
        rows = x.reshape(2, groups, -1)
        return ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)).reshape(x.shape)

    def apply_affine(array):
        return apply_order(array * weights["s"][:, None, None] + weights["b"][:, None, None])

    x = make_normal(2, 6, 10, 9)
    weights = {"w": apply_order(make_normal(6, 6, 3, 2)), "half": apply_order(make_normal(6, 3, 3, 3))}
    weights |= {"b": make_normal(6), "s": np.abs(make_normal(6))}
    sides = {"pad_t": 2, "pad_l": 0, "pad_b": 1, "pad_r": 1}
    cases = [
        ("Conv", "x w b", {"kernel_h": 3, "kernel_w": 2, "stride_h": 2, "stride_w": 1, **sides}, None),
        ("Conv", "x half", {"kernels": [3, 3], "group": 2, "dilation": 2, "pads": [1, 2, 0, 1]}, None),
        ("Conv", "x w", {"kernels": [3, 2], "stride": 2, "legacy_pad": 2}, None),
        ("Conv", "x w", {"kernels": [3, 2], "stride": 2, "legacy_pad": 1}, None),
        ("ConvTranspose", "x w b", {"kernels": [3, 2], "stride": 2, "adj": 1, **sides}, None),
        ("MaxPool", "x", {"kernel": 3, "stride": 2, "legacy_pad": 3}, None),
        ("MaxPool", "x", {"kernel": 2, "stride": 2, "pad": 1, "legacy_pad": 3}, None),
        ("MaxPool", "x", {"global_pooling": 1}, None),
        ("AveragePool", "x", {"kernel": 3, "global_pooling": 0, **sides}, None),
        ("AveragePool", "x", {"kernel": 3, "pad": 1, "count_include_pad": 1}, None),
        ("AveragePool", "x", {"kernel": 3, "stride": 2, "legacy_pad": 3}, None),
        ("AveragePool", "x", {"global_pooling": 1}, None),
        ("LRN", "x", {"size": 3, "alpha": 0.5, "beta": 0.75, "bias": 2.0}, None),
        ("SpatialBN", "x b b b s", {"is_test": 1, "epsilon": 0.1}, None),
        ("PRelu", "x b", {}, None),
        ("PadImage", "x", {"mode": "reflect", **sides}, None),
        ("PadImage", "x", {"mode": "edge", "pad": 2}, None),
        ("Concat", "x x", {}, None),
        ("AffineChannel", "x s b", {}, apply_affine(x)),
        ("InstanceNorm", "x s b", {}, apply_affine(normalize_groups(6))),
        ("GroupNorm", "x s b", {"group": 2}, apply_affine(normalize_groups(2))),
        ("Add", "x b", {"broadcast": 1, "axis_str": "C"}, apply_order(x + weights["b"][:, None, None])),
        ("ChannelShuffle", "x", {"group": 2, "kernel": 1}, apply_order(x[:, [0, 3, 1, 4, 2, 5]])),
        ("ResizeNearest", "x", {"height_scale": 2.0, "width_scale": 0.5}, apply_order(x.repeat(2, 2)[..., :8:2])),
    ]
    check_cases(
        tmp_path,
        {"x": apply_order(x)},
        weights,
        [(k, i, a | {"order": order}, expected_value) for k, i, a, expected_value in cases],
    )


def test_elementwise(tmp_path):
    x, y, p = make_normal(2, 3, 3), make_normal(3), RANDOM.uniform(0.1, 0.9, 5).astype(np.float32)
    n, flags = np.array([-7, -3, 0, 5], np.int32), np.array([True, False, True])
    erf = np.vectorize(math.erf)
    plain = {"Abs": np.abs, "Ceil": np.ceil, "Cos": np.cos, "Erf": erf, "Exp": np.exp, "Floor": np.floor}
    plain |= {"Negative": np.negative, "Sign": np.sign, "Sin": np.sin, "Sqr": np.square, "Tanh": np.tanh}
    positive = {"Log": np.log, "Log1p": np.log1p, "Reciprocal": np.reciprocal, "Sqrt": np.sqrt}
    binary = {"Sub": np.subtract, "Div": np.divide, "EQ": np.equal, "NE": np.not_equal, "LT": np.less}
    binary |= {"LE": np.less_equal, "GT": np.greater, "GE": np.greater_equal, "Max": np.maximum, "Min": np.minimum}
    cases = [(kind, "x", {}, f(x)) for kind, f in plain.items()]
    cases += [(kind, "p", {}, f(p)) for kind, f in positive.items()]
    cases += [(kind, "x y", {}, f(x, y)) for kind, f in binary.items()]
    cases += [
        ("Mul", "x y", {"broadcast": 1, "axis": 1}, x * y[:, None]),
        ("Mul", "x y", {"broadcast": 1}, x * y),
        ("Mean", "x x x", {}, x),
        ("Pow", "p", {"exponent": 1.3}, p**1.3),
        ("Clip", "x", {"min": -0.5}, np.maximum(x, -0.5)),
        ("Elu", "x", {"alpha": 2.0}, np.where(x < 0, 2 * np.expm1(x), x)),
        ("LeakyRelu", "x", {}, np.where(x < 0, x / 100, x)),
        ("Gelu", "x", {}, x / 2 * (1 + erf(x / 2**0.5))),
        ("Gelu", "x", {"fast_gelu": 1}, x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
        ("Logit", "p", {}, np.log(p / (1 - p))),
        ("Softplus", "x", {}, np.logaddexp(x, 0)),
        ("Swish", "x", {}, x / (1 + np.exp(-x))),
        ("ReplaceNaN", "gaps", {"value": 4.0}, [1.0, 4.0]),
        ("Cast", "x", {"to": 10}, x.astype(np.int64)),
        ("Mod", "n", {"divisor": 3}, np.fmod(n, 3)),
        ("Mod", "n", {"divisor": 3, "sign_follow_divisor": 1}, n % 3),
        ("Not", "yes", {}, ~flags),
        ("Xor", "yes yes", {}, flags ^ flags),
        ("ConstantFill", "y", {"value": 2.5, "extra_shape": [2]}, np.full((3, 2), 2.5)),
        ("ConstantFill", "", {"value": 7, "dtype": 2, "shape": [2]}, [7, 7]),
    ]
    check_cases(tmp_path, {"x": x, "y": y, "p": p, "n": n, "yes": flags, "gaps": np.float32([1, np.nan])}, {}, cases)


def test_layers_and_layouts(tmp_path):
    x, ids, lengths = make_normal(2, 3, 4), np.array([4, 0, 0, 2]), np.array([1, 0, 3], np.int32)
    w, b, table = make_normal(5, 12), make_normal(5), make_normal(5, 4)
    weights = {"w": w, "wt": w.T, "b": b, "table": table, "v": make_normal(4), "shape": np.array([0, -1])}
    v, rows, picked = weights["v"], x.reshape(2, 12), table[ids]
    centered = x - x.mean((1, 2), keepdims=True)
    cases = [
        ("FC", "x w b", {}, rows @ w.T + b),
        ("FC", "x table b", {"axis": 2}, x @ table.T + b),
        ("FCTransposed", "x wt b", {}, rows @ w.T + b),
        ("MatMul", "x w", {"trans_b": 1}, rows @ w.T),
        ("BatchMatMul", "x x", {"trans_a": 1}, x.transpose(0, 2, 1) @ x),
        ("DotProduct", "x x", {}, (rows * rows).sum(1)),
        ("ElementwiseLinear", "x v v", {"axis": 2}, x * v + v),
        ("LayerNorm", "x", {}, centered / np.sqrt(x.var((1, 2), keepdims=True) + 1e-5)),
        ("RMSNorm", "x v v", {"axis": 2}, x / np.sqrt((x * x).mean(2, keepdims=True)) * v + v),
        ("Softmax", "x", {}, None),
        ("ReduceMean", "x", {"axes": [0, -1], "keepdims": 0}, x.mean((0, 2))),
        ("ReduceMax", "x", {}, x.max(keepdims=True)),
        ("ReduceBackSum", "x", {"num_reduce_dim": 2}, x.sum((1, 2))),
        ("ReduceFrontMean", "x", {}, x.mean(0)),
        ("ArgMax", "x", {}, x.argmax(2, keepdims=True)),
        ("ArgMin", "x", {"axis": 1, "keepdims": 0}, x.argmin(1)),
        ("SparseLengthsSum", "table ids lengths", {}, [picked[0], 0 * v, picked[1:].sum(0)]),
        ("SparseLengthsWeightedSum", "table v ids lengths", {}, [picked[0] * v[0], 0 * v, v[1:] @ picked[1:]]),
        ("Gather", "table ids", {}, picked),
        ("BatchGather", "w ids", {}, w[:, ids]),
        ("Concat", "x x", {"axis": 3, "add_axis": 1}, np.stack([x, x], 3)),
        ("Reshape", "x shape", {}, rows),
        ("Flatten", "x", {"axis": 2}, x.reshape(6, 4)),
        ("ExpandDims", "x", {"dims": [4, 0]}, x[None, ..., None]),
        ("Slice", "x", {"starts": [0, 1, 0], "ends": [-1, -1, -2]}, x[:, 1:, :3]),
        ("Tile", "x", {"tiles": 2, "axis": 1}, np.tile(x, (1, 2, 1))),
        ("Transpose", "x", {}, x.T),
        ("Shape", "x", {}, x.shape),
    ]
    check_cases(tmp_path, {"x": x, "ids": ids, "lengths": lengths}, weights, cases)


def test_secondary_outputs(tmp_path):
    net, x = NetDef(external_output=["back", "second"]), make_normal(2, 3)
    add_op(net, "Concat", ["x", "x"], ["both", "extents"], axis=1)
    add_op(net, "Split", ["both", "extents"], ["first", "second"], axis=1)
    add_op(net, "Reshape", ["first"], ["flat", "old"], shape=[1, -1])
    add_op(net, "Squeeze", ["flat"], ["flat"], dims=[0])
    add_op(net, "Reshape", ["flat", "old"], ["back", "unused"])
    np.testing.assert_array_equal(run_model(write_pair(tmp_path, net, NetDef()), [x]), [x, x])


def test_int8_operators_are_correctly_rounded(tmp_path):
    def add_int8_op(kind, operands, scale, zero_point, **arguments):
        add_op(net, kind, operands.split(), [kind], order="NHWC", Y_scale=scale, Y_zero_point=zero_point, **arguments)

    def add_layer_weights(name, shape, outputs):
        values = RANDOM.integers(0, 256, shape, np.uint8).tobytes()
        add_op(init, "Int8GivenTensorFill", [], [name], shape=shape, values=values, Y_scale=0.004, Y_zero_point=120)
        bias = {"shape": [outputs], "values": RANDOM.integers(-3000, 3000, outputs), "Y_zero_point": 0}
        add_op(init, "Int8GivenIntTensorFill", [], [f"{name}_b"], Y_scale=0.004 * 0.03, **bias)
        return f"Int8Quantize {name} {name}_b"

    net, init, x = NetDef(), NetDef(), make_normal(2, 6, 6, 8)
    add_int8_op("Int8Quantize", "x", 0.03, 131)
    add_int8_op("Int8Conv", add_layer_weights("w", [8, 3, 3, 4], 8), 0.05, 100, kernel=3, pad=1, group=2)
    add_int8_op("Int8ConvRelu", add_layer_weights("w1", [5, 1, 1, 8], 5), 0.02, 10, kernel=1)
    add_int8_op("Int8ConvTranspose", add_layer_weights("wt", [8, 2, 2, 3], 3), 0.03, 128, kernel=2, stride=2)
    add_int8_op("Int8FC", add_layer_weights("fc", [7, 288], 7), 0.2, 90)
    add_int8_op("Int8SumRelu", "Int8Quantize Int8Quantize", 0.047, 3)
    add_int8_op("Int8Relu", "Int8Quantize", 0.03, 131)
    add_int8_op("Int8MaxPool", "Int8Quantize", 0.03, 131, kernel=3, pad=1)
    add_int8_op("Int8AveragePool", "Int8Quantize", 0.011, 128, kernel=3)
    add_int8_op("Int8Sigmoid", "Int8Quantize", 1 / 256, 0)
    add_int8_op("Int8Softmax", "Int8Quantize", 1 / 256, 0)
    net.external_output.extend(op.type for op in net.op)
    blobs = evaluate([*init.op, *net.op], {"x": x})
    for name, actual in zip(net.external_output, run_model(write_pair(tmp_path, net, init), [x]), strict=True):
        assert blobs[name].is_rounded_to(actual), name


def test_int8_operators_have_their_own_defaults(tmp_path):
    """The expected values follow Caffe2's sources, in caffe2/operators/quantized and caffe2/quantization/server."""
    net, init, expected = NetDef(), NetDef(), {}
    x = RANDOM.integers(-40, 40, (2, 4, 6, 3)).astype(np.float32) / 2
    same_params = {"Y_scale": 0.5, "Y_zero_point": 128}
    add_op(net, "Int8Quantize", ["x"], ["q"], **same_params)
    add_op(net, "Int8Quantize", ["x"], ["fine"], Y_scale=0.25, Y_zero_point=128)

    def add_case(kind, operands, expected_value, engine="", params=same_params, **arguments):
        name = f"{kind}_{len(expected)}"
        add_op(net, kind, operands.split(), [name], **params, **arguments).engine = engine
        expected[name] = expected_value, params.get("Y_scale", 1 / 256)

    def sum_windows(array):
        return sliding_window_view(np.pad(array, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2)).sum((4, 5))

    pool = {"order": "NHWC", "kernel": 3, "pad": 1}
    add_case("Int8AveragePool", "q", sum_windows(x) / 9, **pool)
    add_case("Int8AveragePoolRelu", "q", np.maximum(sum_windows(x) / 9, 0), count_include_pad=0, **pool)
    add_case("Int8AveragePool", "q", sum_windows(x) / sum_windows(np.ones_like(x)), "DNNLOWP", **pool)

    add_case("Int8ResizeNearest", "q", x.repeat(2, 1).repeat(3, 2), height_scale=2.0, width_scale=3.0)
    add_case("Int8ResizeNearest", "q", x.repeat(3, 1).repeat(2, 2), output_size=[12, 12], order="NCHW")
    add_case("Int8ResizeNearest", "q", x[:, [0, 0, 1, 2, 2, 3], ::2], output_size=[6, 3])

    add_case("Int8Concat", "q q", np.concatenate([x, x], 0))
    add_case("Int8Concat", "q q", np.concatenate([x, x], 1), order="NCHW")
    add_case("Int8Concat", "q q", np.concatenate([x, x], 3), order="NHWC")
    add_case("Int8Concat", "q fine", np.concatenate([x, 2 * x], 2), axis=2)
    add_case("Int8Concat", "q fine", np.concatenate([x, x], 1), "DNNLOWP")

    add_case("Int8Slice", "q", x[:, :, 1:5], dim=2, start_idx=1, end_idx=-2)
    powers = np.exp(x - x.max((1, 2, 3), keepdims=True))
    add_case("Int8Softmax", "q", powers / powers.sum((1, 2, 3), keepdims=True), params={}, axis=3)

    # The bias has the product of the input's and the weights' scales, although its blob declares 1.
    weights, bias = RANDOM.integers(-4, 5, (5, 3)), RANDOM.integers(-200, 200, 5)
    for name, shape in [("w", [5, 3]), ("filters", [5, 1, 1, 3])]:
        values = np.uint8(weights + 128).tobytes()
        add_op(init, "Int8GivenTensorFill", [], [name], shape=shape, values=values, Y_scale=0.125, Y_zero_point=128)
    add_op(init, "Int8GivenIntTensorFill", [], ["b"], shape=[5], values=bias)
    dense = x @ weights.T / 8 + bias / 16
    add_case("Int8Conv", "q filters b", dense, order="NHWC", kernel=1)
    add_case("Int8FC", "q w b", dense, "DNNLOWP", axis=3)

    net.external_output.extend(expected)
    outputs = run_model(write_pair(tmp_path, net, init), [x])
    for actual, (name, (expected_value, scale)) in zip(outputs, expected.items(), strict=True):
        assert actual.shape == expected_value.shape, name
        highest = np.minimum(expected_value, 255 * scale)
        np.testing.assert_allclose(actual, highest, rtol=0, atol=scale * (0.5 + 1 / 64), err_msg=name)


def test_int8_quantize_divides_exactly(tmp_path):
    net, x, scale = NetDef(), np.arange(-14, 19, dtype=np.float32) / 8, np.float32(0.03)
    add_op(net, "Int8Quantize", ["x"], ["q"], Y_scale=scale, Y_zero_point=131)
    np.testing.assert_array_equal(run_model(write_pair(tmp_path, net, NetDef()), [x])[0], np.rint(x / scale) * scale)
