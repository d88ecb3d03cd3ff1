"""Chooses operators, operands and attributes. Each rule extends the graph from a tensor `x`."""

import contextlib
import math

import numpy as np
from onnx import TensorProto, parser

from random_graphs.graph import Case, Graph, Rejected, get_magnitude

# Around the widths of vectors and register tiles.
EXTENTS = [1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100]
WIDTHS = [3, 16, 24, 32, 64, 64, 96, 128, 144]


class Generator(Graph):
    """In mode "qdq" each rule sits between DequantizeLinear and QuantizeLinear. That mode and "profiled" use only
    operators that have an integer form."""

    def __init__(self, seed, mode):
        super().__init__(np.random.default_rng(seed))
        self.mode = mode
        self.pool = []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def with_probability(self, probability=0.5):
        return self.random.random() < probability

    def random_int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick_for_axes(self, count, *choices):
        """Usually one choice for all, as in real models."""
        return (
            [self.pick(*choices)] * count if self.with_probability(0.7) else [self.pick(*choices) for _ in range(count)]
        )

    def pick_axis(self, x):
        require(x.rank > 0)
        return self.random_int(-x.rank, x.rank - 1)

    def make_values(self, shape, dtype=np.float32, scale=1):
        if np.dtype(dtype).kind == "f":
            return self.random.normal(0, scale, shape).astype(dtype)
        return self.random.integers(max(np.iinfo(dtype).min, -128), min(np.iinfo(dtype).max, 255) + 1, shape, dtype)

    def add_random_tensor(self, shape, dtype=np.float32, constant=False):
        return self.add_qdq(self.add_leaf(self.make_values(shape, dtype), constant))

    def add_qdq(self, x):
        if self.mode != "qdq":
            return x
        dtype, low, high = self.pick(np.uint8, np.int8), min(x.value.min(), 0), max(x.value.max(), 0)
        # A range that is too narrow exercises saturation.
        scale = np.float32((high - low) / 255 * self.pick(1, 1, 0.6))
        zero_point = dtype(np.iinfo(dtype).min + round(255 * -low / (high - low)))
        q = self.node("QuantizeLinear", x, scale, zero_point)
        q = q if x.node else self.add_leaf(q.value, x.constant)
        q.perturbed = q.value
        return self.node("DequantizeLinear", q, scale, zero_point, exact=True)

    def add_weights(self, shape, channel_axis, depth):
        if self.mode != "qdq":
            return self.add_leaf(
                self.make_values(shape, scale=depth**-0.5), self.mode != "float" or self.with_probability(0.9)
            )
        scales = self.random.uniform(0.5, 2, self.pick((), shape[channel_axis])).astype(np.float32) / 100 / depth**0.5
        dtype, zero_point = self.pick((np.int8, 0), (np.int8, 0), (np.uint8, 128), (np.uint8, 117))
        parameters = np.float32(scales), np.full(np.shape(scales), zero_point, dtype)
        return self.node("DequantizeLinear", self.make_values(shape, dtype), *parameters, axis=channel_axis, exact=True)

    def make_bias(self, channels):
        return self.make_values([channels]) if self.with_probability(0.7) else None

    def pick_operand(self, x, shape=None):
        """A tensor of the graph or a new one, of `shape`, or else of one that broadcasts with x."""
        requested = x.shape if shape is None else tuple(shape)
        same = [y for y in self.pool if y.shape == requested and y.value.dtype == x.value.dtype]
        if same and self.with_probability(0.6):
            return self.pick(*same)
        if shape is None and self.with_probability(0.7):
            requested = [self.pick(1, n if n > 1 else self.pick(1, 3)) for n in x.shape[self.random_int(0, x.rank) :]]
        if self.mode != "qdq" and self.with_probability(0.15):
            # The values that rewrites treat specially.
            return self.add_leaf(
                np.full(requested, self.pick(0, 1, 1, -1, 2, 0.5)).astype(x.value.dtype), constant=True
            )
        return self.add_random_tensor(requested, x.value.dtype, constant=self.with_probability())

    def make_window(self, x, kernels):
        require(3 <= x.rank <= 5)
        axes = x.rank - 2
        kernel = self.pick_for_axes(axes, *kernels)
        pads = (
            [k // 2 for k in kernel] * 2
            if self.with_probability(0.6)
            else [self.random_int(0, k - 1) for k in kernel * 2]
        )
        return {"kernel_shape": kernel, "strides": self.pick_for_axes(axes, 1, 1, 1, 2, 2, 3), "pads": pads}

    def case(self):
        rules = INTEGER_RULES if self.mode != "float" else INTEGER_RULES + FLOAT_RULES
        rank = self.pick(1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 4, 5)
        shape = [self.pick(*EXTENTS) for _ in range(rank)]
        if rank > 2:
            shape[0] = self.pick(1, 1, 2, 3)
        while math.prod(shape) > 30_000:
            shape[self.random_int(0, rank - 1)] = self.pick(*EXTENTS[:12])
        if self.with_probability(0.2):
            # Layers as wide as a real network's select the kernels that are unprofitable for small layers.
            shape = [self.pick(1, 1, 2), self.pick(*WIDTHS), *self.pick_for_axes(2, 4, 7, 10, 14, 15)]
            rules = rules + [add_block] * len(rules)
        elif rank == 3 and self.mode != "qdq":
            rules = rules + [add_transformer] * (len(rules) // 2)
        self.pool.append(self.add_random_tensor(shape))
        requested = self.random_int(3, 10)
        while len(self.pool) < requested:
            x = self.pool[-1] if self.with_probability(0.75) else self.pick(*self.pool)
            rule = self.pick(*(rules if x.value.dtype.kind == "f" else ANY_TYPE_RULES))
            with contextlib.suppress(Rejected):
                self.pool.append(self.add_qdq(rule(self, x)))
        read = set(Case(self.pool[-1:]).get_tensors())
        outputs = [x for x in self.pool[1:] if x is self.pool[-1] or x not in read or self.with_probability(0.1)]
        if self.mode == "float" and self.with_probability(0.2):
            outputs.append(
                self.node("Identity", self.pick(*self.pool, self.add_random_tensor([3], constant=True)), exact=True)
            )
        return Case([x.operands[0] for x in outputs] if self.mode == "qdq" else outputs)


def require(condition):
    if not condition:
        raise Rejected


def make_ints(*values):
    return np.array(values, np.int64)


def add_conv(g, x):
    window = g.make_window(x, [1, 1, 3, 3, 3, 2, 5])
    channels = x.shape[1]
    groups = g.pick(1, 1, channels, g.pick(*[n for n in range(1, channels + 1) if channels % n == 0]))
    outputs = g.pick(*EXTENTS) if groups == 1 else groups * g.pick(1, 1, 1, 2, 3, 8)
    shape = (outputs, channels // groups, *window["kernel_shape"])
    require(math.prod(shape) * x.value.size / channels < 3e7)
    weights = g.add_weights(shape, 0, math.prod(shape[1:]))
    dilations = g.pick_for_axes(x.rank - 2, 1, 1, 1, 1, 2)
    return g.node("Conv", x, weights, g.make_bias(outputs), group=groups, dilations=dilations, **window)


def add_block(g, x):
    """A convolution, perhaps with a shortcut, and a rectifier."""
    require(x.rank == 4 and x.value.size < 60_000 and x.shape[1] < 300)
    channels, size = x.shape[1], g.pick(1, 3, 3)
    groups = g.pick(1, 1, 1, channels)
    outputs = g.pick(channels, *WIDTHS) if groups == 1 else channels
    weights = g.add_weights((outputs, channels // groups, size, size), 0, channels // groups * size * size)
    geometry = {"pads": [g.pick(size // 2, size // 2, 0)] * 4, "strides": [g.pick(1, 1, 1, 2)] * 2}
    y = g.node("Conv", x, weights, g.make_bias(outputs), group=groups, **geometry)
    if g.with_probability(0.4):
        y = g.node("Add", g.add_qdq(y), g.pick_operand(y, y.shape))
    return g.node("Relu", y, exact=True)


def add_conv_transpose(g, x):
    window = g.make_window(x, [1, 2, 3, 4])
    groups, outputs = g.pick(1, 1, x.shape[1]), g.pick(1, 2, 3, 8, 17)
    require(x.value.size * groups * outputs < 1e6)
    weights = g.add_weights((x.shape[1], outputs, *window["kernel_shape"]), 1, x.shape[1])
    extra = [g.random_int(0, stride - 1) for stride in window["strides"]]
    return g.node(
        "ConvTranspose", x, weights, g.make_bias(outputs * groups), group=groups, output_padding=extra, **window
    )


def add_matmul(g, x):
    require(x.rank > 0 and x.shape[-1] < 3000)
    depth, columns = x.shape[-1], g.pick(*EXTENTS)
    if x.rank == 2 and g.with_probability():
        return g.node("Gemm", x, g.add_weights((columns, depth), 0, depth), g.make_bias(columns), transB=1)
    if g.with_probability(0.6):
        return g.node("MatMul", x, g.add_weights((depth, columns), 1, depth))
    require(x.rank > 1)
    batch = [g.pick(n, n, 1) for n in x.shape[:-2]]
    if g.with_probability(0.3):
        return g.node("MatMul", g.pick_operand(x, [*batch, columns, x.shape[-2]]), x)
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return g.node("MatMul", x, g.node("Transpose", g.pick_operand(x, [*batch, columns, depth]), perm=order, exact=True))


def add_pool(g, x):
    window = g.make_window(x, [2, 3, 3, 1, 5]) | {"ceil_mode": g.pick(0, 0, 1)}
    require(all(k <= n for k, n in zip(window["kernel_shape"], x.shape[2:], strict=True)))
    if g.with_probability(0.2):
        return g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    if g.with_probability():
        return g.node("MaxPool", x, exact=True, **window)
    # ONNX Runtime counts the cells that rounding up adds as padding, against the specification.
    return g.node("AveragePool", x, count_include_pad=int(not window["ceil_mode"] and g.with_probability()), **window)


def add_arithmetic(g, x):
    require(x.value.dtype != bool)
    operands = [x, g.pick_operand(x)][:: g.pick(1, -1)]
    kind = g.pick("Add", "Add", "Mul", "Sub", *(["Min", "Max"] if g.mode == "float" else []))
    # ONNX Runtime may saturate where wide integers overflow.
    require(x.value.dtype.kind == "f" or get_magnitude(x.value.astype(float)) < 1e4)
    return g.node(kind, *operands, exact=kind in ("Min", "Max"))


def add_activation(g, x):
    kind = g.pick("Relu", "Relu", "Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid")
    bounds = [np.float32(g.pick(0, -1)), np.float32(g.pick(0.5, 6))] if kind == "Clip" else []
    return g.node(kind, x, *bounds, exact=kind in ("Relu", "Clip"))


def add_transpose(g, x):
    require(x.rank > 1)
    return g.node("Transpose", x, perm=g.random.permutation(x.rank).tolist(), exact=True)


def add_reshape(g, x):
    shape, axis = list(x.shape), g.pick_axis(x) % x.rank
    if g.with_probability():
        shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
    if not g.with_probability(0.4):
        factor = g.pick(*[n for n in range(1, min(shape[axis], 64) + 1) if shape[axis] % n == 0])
        shape[axis : axis + 1] = [factor, shape[axis] // factor][:: g.pick(1, -1)]
    return g.node("Reshape", x, make_ints(*shape), exact=True)


def add_slice(g, x):
    axis, step = g.pick_axis(x), g.pick(1, 1, 1, 2, 3, -1, -2)
    first, last = g.random_int(0, x.shape[axis] // 2), g.random_int(x.shape[axis] // 2, x.shape[axis])
    start, end = (first, last + 1) if step > 0 else (last, first - 1 - x.shape[axis])
    return g.node("Slice", x, make_ints(start), make_ints(end), make_ints(axis), make_ints(step), exact=True)


def add_concat(g, x):
    axis, parts = g.pick_axis(x), [x]
    require(x.value.dtype != bool)
    for _ in range(g.random_int(1, 2)):
        shape = list(x.shape)
        shape[axis] = g.pick(shape[axis], shape[axis], *EXTENTS[:6])
        parts.insert(g.random_int(0, len(parts)), g.pick_operand(x, shape))
    return g.node("Concat", *parts, axis=axis, exact=True)


def add_pad(g, x):
    mode = g.pick("constant", "constant", "edge", "reflect")
    amounts = [min(g.pick(0, 0, 1, 2), n - 1 if mode == "reflect" else 2) for n in x.shape * 2]
    if x.rank > 2 and g.with_probability(0.7):
        amounts[:2] = amounts[x.rank : x.rank + 2] = 0, 0
    value = x.value.dtype.type(g.pick(0, 0, 1) if g.mode == "float" else 0)
    return g.node("Pad", x, make_ints(*amounts), value, mode=mode, exact=True)


def add_repeat(g, x):
    if g.with_probability():
        return g.node("Tile", x, make_ints(*[g.pick(1, 1, 2) for _ in x.shape]), exact=True)
    return g.node(
        "Expand", x, make_ints(*g.pick([], [2]), *[g.pick(1, 5) if n == 1 else 1 for n in x.shape]), exact=True
    )


def add_gather(g, x):
    axis = g.pick_axis(x)
    kind, shape = g.pick(("Gather", g.pick((), (3,), (2, 5))), ("GatherElements", x.shape))
    indices = g.random.integers(-x.shape[axis], x.shape[axis], shape, g.pick(np.int32, np.int64))
    return g.node(kind, x, g.add_leaf(indices, constant=g.with_probability()), axis=axis, exact=True)


def add_scatter(g, x):
    require(x.rank > 0 and x.value.dtype != bool)
    rows = g.random.permutation(x.shape[0])[: g.random_int(1, 4), None]
    updates = g.pick_operand(x, [len(rows), *x.shape[1:]])
    return g.node(
        "ScatterND", x, g.add_leaf(rows, g.with_probability()), updates, reduction=g.pick("none", "add", "max")
    )


def add_resize(g, x):
    require(x.rank == 4)
    scales = np.float32([1, 1, *g.pick_for_axes(2, 2, 2, 0.5, 4)])
    return g.node("Resize", x, None, scales, mode=g.pick("nearest", "linear") if g.mode == "float" else "nearest")


def add_shuffle(g, x):
    if g.with_probability():
        return g.node("SpaceToDepth", x, blocksize=2, exact=True)
    return g.node("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"), exact=True)


def add_function(g, x):
    kind = g.pick("Abs", "Neg", "Exp", "Erf", "Gelu", "Softplus", "Elu", "Mish", "Sin", "Cos", "Atan", "Softsign")
    if g.with_probability(0.8):
        return g.node(kind, x, exact=kind in ("Abs", "Neg"))
    positive = g.node("Add", g.node("Abs", x), x.value.dtype.type(0.5))
    kind = g.pick("Log", "Sqrt", "Reciprocal", "Pow", "Div")
    others = {"Pow": [x.value.dtype.type(g.pick(2, 3, 0.5, -1.3))], "Div": [positive]}.get(kind, [])
    return g.node(kind, g.pick_operand(x) if kind == "Div" else positive, *others)


def add_gate(g, x):
    return g.node("Mul", x, g.node(g.pick("Sigmoid", "HardSigmoid"), g.pick(x, g.pick_operand(x))))


def add_reduce(g, x):
    kind = g.pick("Sum", "Mean", "Max", "Min", "L2") if x.value.dtype.kind == "f" else g.pick("Max", "Min")
    require(x.value.dtype.kind == "f" or get_magnitude(x.value.astype(float)) < 1e9)
    axes = {g.pick_axis(x) % x.rank for _ in range(g.random_int(1, 3))}
    return g.node(f"Reduce{kind}", x, make_ints(*axes), keepdims=g.pick(0, 1), exact=kind in ("Max", "Min"))


def add_normalization(g, x):
    axis = g.pick(-1, g.pick_axis(x))
    kind = g.pick("Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization", "BatchNormalization")
    if kind.endswith("Softmax"):
        return g.node(kind, x, axis=axis)
    if kind == "LayerNormalization":
        require(math.prod(x.shape[axis:]) > 2)
        return g.node(kind, x, g.make_values(x.shape[axis:]), g.make_values(x.shape[axis:]), axis=axis)
    require(x.rank > 1 and (kind == "BatchNormalization" or math.prod(x.shape[2:]) > 2))
    scale, bias, mean, deviation = g.make_values((4, x.shape[1]))
    return g.node(kind, x, scale, bias, *([mean, deviation**2 + 0.5] if kind == "BatchNormalization" else []))


def add_decomposed_norm(g, x):
    axes, epsilon = make_ints(g.pick(-1, -1, g.pick_axis(x))), np.float32(g.pick(1e-5, 0.5))
    centered = g.node("Sub", x, g.node("ReduceMean", x, axes)) if g.with_probability(0.7) else x
    squares = g.node("Pow", centered, np.float32(2)) if g.with_probability() else g.node("Mul", centered, centered)
    variance = g.node("ReduceMean", squares, g.pick(axes, axes, axes, make_ints(g.pick_axis(x))))
    return g.node("Div", centered, g.node("Sqrt", g.node("Add", variance, epsilon)))


def add_attention(g, x):
    require(x.rank > 1 and x.shape[-2] < 200)
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    scores = g.node("MatMul", x, g.node("Transpose", g.pick_operand(x, x.shape), perm=order, exact=True))
    scores = g.node("Div", scores, np.float32(x.shape[-1] ** 0.5))
    if g.with_probability():
        scores = g.node("Add", scores, g.pick_operand(scores))
    return g.node("MatMul", g.node("Softmax", scores), g.pick_operand(x, x.shape))


def add_transformer(g, x):
    """Self-attention with its heads, or a feed-forward layer, on the rows of x."""
    require(x.rank == 3 and x.shape[1] < 200 and x.shape[2] < 200)
    (batch, tokens, width), heads, size = x.shape, g.pick(1, 2, 3), g.pick(1, 7, 16, 32)

    def project(y, columns):
        return g.node("MatMul", y, g.add_weights((y.shape[-1], columns), 1, y.shape[-1]))

    def split(order):
        y = g.node("Reshape", project(x, heads * size), make_ints(batch, tokens, heads, size), exact=True)
        return g.node("Transpose", y, perm=order, exact=True)

    if g.with_probability(0.3):
        return project(g.node(g.pick("Gelu", "Relu", "HardSwish"), project(x, heads * size)), width)
    scores = g.node("Div", g.node("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1])), np.float32(size**0.5 * 2))
    if g.with_probability():
        scores = g.node("Add", scores, g.pick_operand(scores, (batch, 1, 1, tokens)))
    y = g.node("MatMul", g.node("Softmax", scores), split([0, 2, 1, 3]))
    y = g.node("Transpose", y, perm=[0, 2, 1, 3], exact=True)
    return project(g.node("Reshape", y, make_ints(batch, tokens, heads * size), exact=True), width)


def add_control_flow(g, x):
    require(x.rank > 0 and x.shape[-1] < 200)
    other, weights = g.pick_operand(x, x.shape), g.add_weights((x.shape[-1],) * 2, 1, x.shape[-1])

    def body(signature, value, more=""):
        own = g.add_leaf(0, constant=True).name
        step = g.pick(f"MatMul ({value}, {weights.name})", f"Add ({value}, {other.name})", f"Sin ({other.name})")
        text = f"body {signature} {{ @inner = {step} @y = {g.pick('Tanh', 'Identity', 'Relu')} (@inner) {more} }}"
        return parser.parse_graph(text.replace("@", f"{own}_"))

    captures = [x, other, weights]
    if g.with_probability():
        branches = {f"{name}_branch": body("() => (@y)", x.name) for name in ("then", "else")}
        return g.node("If", g.add_leaf(g.with_probability(), g.with_probability(0.2)), captures=captures, **branches)
    signature = "(int64 @i, bool @c, @v) => (@d, @y, @row)"
    loop = body(signature, "@v", "@d = Identity (@c) @row = Neg (@v)")
    trips = np.int64(g.random_int(1, 4))
    return g.node("Loop", trips, np.True_, x, body=loop, captures=captures, results=2, result=g.pick(0, 1))


def add_double_precision_op(g, x):
    wide = g.node("Cast", x, to=TensorProto.DOUBLE, exact=True)
    return g.node(
        "Cast", g.pick(add_arithmetic, add_reduce, add_cumsum, add_transpose, add_concat)(g, wide), to=TensorProto.FLOAT
    )


def add_cumsum(g, x):
    return g.node("CumSum", x, np.int64(g.pick_axis(x)), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


def add_recurrent(g, x):
    require(x.rank == 3 and x.value.size < 5000)
    (kind, gates), width = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4)), g.pick(1, 5, 16, 19)
    direction, count = g.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    w, r = (g.make_values((count, gates * width, depth), scale=depth**-0.5) for depth in (x.shape[2], width))
    options = {"hidden_size": width, "direction": direction, "result": g.pick(0, 1), "results": 2}
    return g.node(kind, x, w, r, g.make_values((count, 2 * gates * width)), **options)


def add_discontinuous(g, x):
    require(x.exact and x.value.dtype != bool)
    axis, other = g.pick_axis(x), g.pick_operand(x)
    kind = g.pick("Where", "Where", "Floor", "Round", "ArgMax", "ArgMin", "TopK", "Sign")
    if kind == "Where":
        require(other.exact)
        condition = g.node(g.pick("Less", "GreaterOrEqual", "Equal"), x, other)
        return condition if g.with_probability(0.2) else g.node(kind, condition, x, g.pick_operand(x), exact=True)
    if kind == "TopK":
        count = make_ints(g.random_int(1, x.shape[axis]))
        return g.node(kind, x, count, axis=axis, largest=g.pick(0, 1), result=g.pick(0, 1), results=2, exact=True)
    return g.node(kind, x, exact=True, **({"axis": axis, "keepdims": g.pick(0, 1)} if "Arg" in kind else {}))


def add_conversion(g, x):
    if x.value.dtype.kind != "f":
        to = g.pick(TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT8, TensorProto.UINT8, TensorProto.INT32)
        return g.node("Cast", x, to=to, exact=True)
    require(x.exact)
    if g.with_probability():
        return g.node("QuantizeLinear", x, np.float32(1 / 32), g.pick(np.int8(-3), np.uint8(120)))
    return g.node("Cast", g.node("Mul", x, np.float32(16), exact=True), to=g.pick(TensorProto.INT32, TensorProto.INT64))


LAYOUT_RULES = [add_transpose, add_transpose, add_reshape, add_reshape, add_slice, add_concat, add_pad]
INTEGER_RULES = [
    *LAYOUT_RULES,
    *[add_conv] * 7,
    *[add_matmul] * 2,
    *[add_pool] * 3,
    *[add_arithmetic] * 3,
    *[add_activation] * 3,
    add_resize,
    add_shuffle,
]
ANY_TYPE_RULES = [
    *LAYOUT_RULES,
    add_arithmetic,
    add_arithmetic,
    add_repeat,
    add_gather,
    add_scatter,
    add_reduce,
    add_discontinuous,
    add_conversion,
    add_conversion,
]
FLOAT_RULES = [
    add_conv_transpose,
    add_repeat,
    add_gather,
    add_scatter,
    add_function,
    add_function,
    add_gate,
    add_reduce,
    add_reduce,
    add_normalization,
    add_normalization,
]
FLOAT_RULES += [
    add_cumsum,
    add_recurrent,
    add_discontinuous,
    add_conversion,
    add_arithmetic,
    add_decomposed_norm,
    add_attention,
    add_control_flow,
    add_double_precision_op,
]
