"""One node of each operator family, at a size of the caller's choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

Array = np.ndarray[Any, Any]
RANDOM = np.random.default_rng(0)


def random_floats(*shape: int) -> Array:
    return RANDOM.normal(size=shape).astype(np.float32)


def random_unit_floats(*shape: int) -> Array:
    return RANDOM.uniform(0.1, 1, shape).astype(np.float32)


def random_indices(limit: int, *shape: int) -> Array:
    return RANDOM.integers(0, limit, shape)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def random_bytes(*shape: int) -> Array:
    return RANDOM.integers(0, 256, shape, np.uint8)


def random_weights(*shape: int) -> Array:
    """Small enough that no baseline's pairwise sums saturate."""
    return RANDOM.integers(-63, 64, shape, np.int8)


def make_quantization_params(scale: float, zero_point: np.generic) -> list[Array]:
    return [np.array(scale, np.float32), np.array(zero_point)]


@dataclass
class Case:
    op_type: str
    inputs: Sequence[Array]
    # Operands after the inputs. None omits one.
    constants: Sequence[Array | None] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    results: int = 1
    opset: int = 21


def _make_elementwise_cases(n: int) -> dict[str, Case]:
    image = random_floats(1, 4 * n, 5 * n, 6 * n)
    return {
        "Add": Case("Add", [image, random_floats(4 * n, 1, 1)]),
        "Where": Case("Where", [image > 0, image, -image]),
        "Less": Case("Less", [image, -image]),
        "BitwiseXor": Case("BitwiseXor", [random_bytes(*image.shape), random_bytes(*image.shape)]),
        "Cast": Case("Cast", [image], attributes={"to": onnx.TensorProto.FLOAT16}),
        "Div, integers": Case("Div", [random_indices(9999, *image.shape), random_indices(99, *image.shape) + 1]),
        "Mod": Case("Mod", [image * 9, random_unit_floats(*image.shape)], attributes={"fmod": 1}),
        **{name: Case(name, [image]) for name in ("Sigmoid", "Gelu", "Tanh", "Softplus", "Mish", "Sin")},
        "Log": Case("Log", [np.abs(image)]),
        "Pow": Case("Pow", [np.abs(image), image]),
    }


def _make_movement_cases(n: int) -> dict[str, Case]:
    image, rows = random_floats(1, 4 * n, 5 * n, 6 * n), random_floats(12 * n, 50 * n)
    columns = random_indices(50 * n, *rows.shape)
    points = np.stack([random_indices(12 * n, 100 * n * n), random_indices(50 * n, 100 * n * n)], 1)
    return {
        "Transpose": Case("Transpose", [image], attributes={"perm": [0, 2, 3, 1]}),
        "Transpose, bytes": Case("Transpose", [random_bytes(*rows.shape)]),
        "Concat": Case("Concat", [image, image], attributes={"axis": 2}),
        "Split": Case("Split", [image], attributes={"axis": 3, "num_outputs": 3}, results=3),
        "Slice": Case("Slice", [image], [ints(1), ints(999), ints(3), ints(2)]),
        "Pad": Case("Pad", [image], [ints(0, 0, 1, 1, 0, 0, 1, 1)]),
        "Pad, reflect": Case("Pad", [image], [ints(0, 0, 2, 2, 0, 0, 2, 2)], {"mode": "reflect"}),
        "Tile": Case("Tile", [rows], [ints(2, 3)]),
        "Expand": Case("Expand", [random_floats(12 * n, 1)], [ints(*rows.shape)]),
        "ReverseSequence": Case("ReverseSequence", [image[0], random_indices(4 * n, 5 * n)]),
        "Trilu": Case("Trilu", [rows]),
        "DepthToSpace": Case("DepthToSpace", [image], attributes={"blocksize": 2}),
        "OneHot": Case("OneHot", [random_indices(50 * n, 12 * n)], [ints(50 * n), np.array([0, 1], np.float32)]),
        "Gather, rows": Case("Gather", [rows, random_indices(12 * n, 20 * n)]),
        "Gather, columns": Case("Gather", [rows, random_indices(50 * n, 20 * n)], attributes={"axis": 1}),
        "GatherElements": Case("GatherElements", [rows, columns], attributes={"axis": 1}),
        "GatherND": Case("GatherND", [rows, points]),
        "ScatterND": Case("ScatterND", [rows, RANDOM.permutation(12 * n)[: 6 * n, None], random_floats(6 * n, 50 * n)]),
        "ScatterElements": Case("ScatterElements", [rows, columns, rows], attributes={"axis": 1, "reduction": "add"}),
        "NonZero": Case("NonZero", [rows > 1]),
        "Compress": Case("Compress", [rows, random_floats(12 * n) > 0], attributes={"axis": 0}),
        "Unique": Case("Unique", [random_indices(20 * n, 20 * n * n)]),
    }


def _make_reduction_cases(n: int) -> dict[str, Case]:
    image, rows, channels = random_floats(1, 4 * n, 5 * n, 6 * n), random_floats(12 * n, 50 * n), random_floats(4 * n)
    return {
        "ReduceSum, rows": Case("ReduceSum", [rows], [ints(1)]),
        "ReduceMax, rows": Case("ReduceMax", [rows], [ints(1)]),
        "ReduceMax, columns": Case("ReduceMax", [rows], [ints(0)]),
        "ReduceMean, short rows": Case("ReduceMean", [random_floats(200 * n * n, 3)], [ints(1)]),
        "ReduceLogSumExp": Case("ReduceLogSumExp", [rows], [ints(1)]),
        "Hardmax": Case("Hardmax", [rows]),
        "ArgMax, rows": Case("ArgMax", [rows], attributes={"axis": 1}),
        "ArgMax, channels": Case("ArgMax", [image], attributes={"axis": 1}),
        "CumSum, rows": Case("CumSum", [rows], [np.array(1)]),
        "CumSum, columns": Case("CumSum", [rows], [np.array(0)]),
        "TopK, 10": Case("TopK", [rows], [ints(10)], results=2),
        "TopK, of one long row": Case("TopK", [rows.ravel()], [ints(20 * n)], results=2),
        "TopK, all": Case("TopK", [rows], [ints(50 * n)], results=2),
        "TopK, columns": Case("TopK", [rows], [ints(5)], {"axis": 0, "largest": 0}, results=2),
        "Softmax, rows": Case("Softmax", [rows]),
        "Softmax, short rows": Case("Softmax", [random_floats(200 * n * n, 2)]),
        "Softmax, channels": Case("Softmax", [image], attributes={"axis": 1}),
        "LayerNormalization": Case("LayerNormalization", [rows], [random_floats(50 * n), random_floats(50 * n)]),
        "RMSNormalization": Case("RMSNormalization", [rows], [random_floats(50 * n)], opset=23),
        "InstanceNormalization": Case("InstanceNormalization", [image], [channels, channels]),
        "GroupNormalization": Case("GroupNormalization", [image], [channels, channels], {"num_groups": 4}),
        "BatchNormalization": Case(
            "BatchNormalization", [image], [channels, channels, channels, random_unit_floats(4 * n)]
        ),
        "LpNormalization": Case("LpNormalization", [rows]),
        "SoftmaxCrossEntropyLoss": Case("SoftmaxCrossEntropyLoss", [rows, random_indices(50 * n, 12 * n)]),
        "LRN": Case("LRN", [image], attributes={"size": 5}),
    }


def _make_image_cases(n: int) -> dict[str, Case]:
    image, volume = random_floats(1, 4 * n, 5 * n, 6 * n), random_floats(1, 2 * n, 2 * n, 2 * n, 2 * n)
    regions = np.sort(random_unit_floats(4 * n, 2, 2) * 5 * n, 1).reshape(-1, 4)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}

    def pool(op_type: str, x: Array, kernel: int, stride: int, results: int = 1) -> Case:
        axes = x.ndim - 2
        window = {"kernel_shape": [kernel] * axes, "strides": [stride] * axes, "pads": [(kernel - 1) // 2] * 2 * axes}
        return Case(op_type, [x], attributes=window, results=results)

    def resize(scale: float, **attributes: Any) -> Case:
        return Case("Resize", [image], [None, np.array([1, 1, scale, scale], np.float32)], attributes)

    def align(**attributes: Any) -> Case:
        bins = {"output_height": 7, "output_width": 7}
        return Case("RoiAlign", [image, regions, random_indices(1, 4 * n)], (), bins | attributes)

    return {
        "MaxPool, 3x3": pool("MaxPool", image, 3, 2),
        "MaxPool, 2x2": pool("MaxPool", image, 2, 2),
        "MaxPool, 9x9": pool("MaxPool", image, 9, 1),
        "MaxPool, 1-D": pool("MaxPool", random_floats(1, 8 * n, 100 * n), 4, 4),
        "MaxPool, 3-D": pool("MaxPool", volume, 3, 2),
        "MaxPool, with indices": pool("MaxPool", image, 2, 2, results=2),
        "AveragePool": pool("AveragePool", image, 3, 1),
        "LpPool": pool("LpPool", image, 3, 2),
        "MaxUnpool": Case("MaxUnpool", [image, np.arange(image.size).reshape(image.shape) * 4], (), halving),
        "Col2Im": Case("Col2Im", [random_floats(1, 36 * n, 30 * n * n)], [ints(5 * n + 2, 6 * n + 2), ints(3, 3)]),
        "Col2Im, strided": Case(
            "Col2Im",
            [random_floats(1, 36 * n, 30 * n * n)],
            [ints(10 * n + 1, 12 * n + 1), ints(3, 3)],
            {"strides": [2, 2]},
        ),
        "GlobalAveragePool": Case("GlobalAveragePool", [random_floats(1, 64 * n, 7, 7)]),
        "Resize, nearest": resize(2),
        "Resize, nearest, by 1.7": resize(1.7),
        "Resize, linear": resize(2, mode="linear"),
        "Resize, linear, by 0.6": resize(0.6, mode="linear"),
        "Resize, cubic": resize(1.5, mode="cubic"),
        "Resize, antialiased": resize(0.3, mode="linear", antialias=1),
        "GridSample": Case("GridSample", [image, random_floats(1, 5 * n, 6 * n, 2) / 2]),
        "GridSample, a image": Case(
            "GridSample", [random_floats(1, 3, 15 * n, 20 * n), random_floats(1, 15 * n, 20 * n, 2) / 2]
        ),
        "AffineGrid": Case("AffineGrid", [random_floats(1, 2, 3)], [ints(1, 3, 15 * n, 20 * n)]),
        "MaxRoiPool": Case("MaxRoiPool", [image, np.pad(regions, [(0, 0), (1, 0)])], (), {"pooled_shape": [7, 7]}),
        "RoiAlign": align(sampling_ratio=2),
        "RoiAlign, adaptive": align(),
    }


def _make_detection_cases(n: int) -> dict[str, Case]:
    def make_nms_case(count: int, classes: int, max_boxes: int, passing: float, size: float = 30) -> Case:
        """`passing` is the fraction of the scores that exceed the threshold."""
        corners = random_unit_floats(1, count, 2) * 100
        boxes = np.concatenate([corners, corners + random_unit_floats(1, count, 2) * size], 2)
        limits = [ints(max_boxes), np.array([0.5], np.float32), np.array([1 - passing], np.float32)]
        return Case("NonMaxSuppression", [boxes, RANDOM.random((1, classes, count), np.float32)], limits)

    return {
        "NonMaxSuppression, 50 kept": make_nms_case(60 * n, 2, 50, 1),
        "NonMaxSuppression, 5 kept": make_nms_case(500 * n, 1, 5, 1),
        "NonMaxSuppression, all kept": make_nms_case(200 * n, 1, 2**63 - 1, 1, size=10),
        "NonMaxSuppression, crowded": make_nms_case(500 * n, 1, 2**63 - 1, 1, size=1000),
        "NonMaxSuppression, 80 classes": make_nms_case(100 * n, 80, 100, 0.5),
        "NonMaxSuppression, few pass": make_nms_case(500 * n, 80, 200, 0.002),
        "NonMaxSuppression, few pass, no limit": make_nms_case(500 * n, 80, 2**63 - 1, 0.0001),
    }


def _make_matmul_cases(n: int) -> dict[str, Case]:
    image, rows, signal = (
        random_floats(1, 4 * n, 5 * n, 6 * n),
        random_floats(12 * n, 50 * n),
        random_floats(1, 8 * n, 100 * n),
    )
    volume, heads = random_floats(1, 2 * n, 2 * n, 2 * n, 2 * n), random_floats(1, 4, 16 * n, 4 * n)
    doubling = {"strides": [2, 2], "pads": [1] * 4}
    return {
        "MatMul": Case("MatMul", [rows, random_floats(50 * n, 10 * n)]),
        "MatMul, one row": Case("MatMul", [random_floats(1, 50 * n), random_floats(50 * n, 50 * n)]),
        "MatMul, tiny matrices": Case("MatMul", [random_floats(20 * n * n, 3, 3), random_floats(20 * n * n, 3, 3)]),
        "Gemm, transposed": Case(
            "Gemm", [random_floats(1, 50 * n), random_floats(50 * n, 50 * n)], attributes={"transB": 1}
        ),
        "Det, tiny matrices": Case("Det", [random_floats(20 * n * n, 3, 3)]),
        "Det": Case("Det", [random_floats(8 * n, 8 * n) / 8]),
        "Einsum, attention": Case("Einsum", [heads, heads], attributes={"equation": "bhqd,bhkd->bhqk"}),
        "Einsum, dots": Case("Einsum", [rows, rows], attributes={"equation": "ij,ij->i"}),
        "Einsum, outer": Case("Einsum", [rows[0], rows[1]], attributes={"equation": "i,j->ij"}),
        "Attention": Case("Attention", [heads] * 3, attributes={"is_causal": 1}, opset=23),
        "Attention, one query": Case("Attention", [heads[:, :, :1], heads, heads], opset=23),
        "RotaryEmbedding": Case("RotaryEmbedding", [heads], [random_floats(1, 16 * n, 2 * n)] * 2, opset=23),
        "Conv, 1-D": Case("Conv", [signal], [random_floats(8 * n, 8 * n, 5)]),
        "Conv, 1-D depthwise": Case("Conv", [signal], [random_floats(8 * n, 1, 33)], {"group": 8 * n}),
        "Conv, 3-D": Case("Conv", [volume], [random_floats(2 * n, 2 * n, 3, 3, 3)]),
        "Conv, 3-D depthwise": Case("Conv", [volume], [random_floats(2 * n, 1, 3, 3, 3)], {"group": 2 * n}),
        "Conv, to one channel": Case("Conv", [image], [random_floats(1, 4 * n, 3, 3)]),
        "Conv, of one channel": Case("Conv", [random_floats(1, 1, 20 * n, 30 * n)], [random_floats(1, 1, 5, 5)]),
        "DeformConv": Case(
            "DeformConv", [image, random_floats(n, 4 * n, 3, 3), random_floats(1, 18, 5 * n - 2, 6 * n - 2)]
        ),
        "ConvTranspose, 4x4": Case("ConvTranspose", [image], [random_floats(4 * n, 2 * n, 4, 4)], doubling),
        "ConvTranspose, 3x3": Case("ConvTranspose", [image], [random_floats(4 * n, 3, 3, 3)], doubling),
        "ConvTranspose, 1-D": Case("ConvTranspose", [signal], [random_floats(8 * n, 4 * n, 16)], {"strides": [8]}),
        "ConvTranspose, 3-D": Case("ConvTranspose", [volume], [random_floats(2 * n, n, 2, 2, 2)], {"strides": [2] * 3}),
    }


def _make_sequence_cases(n: int) -> dict[str, Case]:
    width, rows = 16 * n, random_floats(12 * n, 50 * n)

    def recurrent(op_type: str, gates: int, batch: int = 1, **attributes: Any) -> Case:
        matrix = random_floats(2 if "direction" in attributes else 1, gates * width, width) / width
        return Case(op_type, [random_floats(4 * n, batch, width)], [matrix] * 2, {"hidden_size": width} | attributes)

    def branch(op_type: str) -> onnx.GraphProto:
        return parser.parse_graph(f"branch () => (float[M, N] z) {{ z = {op_type}(x1) }}")

    loop = parser.parse_graph("""body (int64 i, bool go, float[M, N] x) => (bool more, float[M, N] y) {
        more = Identity(go)
        y = Neg(x) }""")
    scan = parser.parse_graph("""body (float[N] total, float[N] x) => (float[N] next, float[N] y) {
        next = Add(total, x)
        y = Relu(next) }""")
    sound, window = random_floats(1, 1000 * n, 1), random_unit_floats(400)
    return {
        "RNN": recurrent("RNN", 1),
        "GRU": recurrent("GRU", 3, linear_before_reset=1),
        "GRU, 8 sequences": recurrent("GRU", 3, 8),
        "LSTM": recurrent("LSTM", 4),
        "LSTM, both ways, 8 sequences": recurrent("LSTM", 4, 8, direction="bidirectional"),
        "If": Case("If", [np.array(True), rows], (), {"then_branch": branch("Relu"), "else_branch": branch("Neg")}),
        "Loop": Case("Loop", [np.array(20), np.array(True), rows], (), {"body": loop}),
        "Scan": Case("Scan", [rows[0], rows], (), {"body": scan, "num_scan_inputs": 1}, results=2),
        "DFT": Case("DFT", [random_floats(4 * n, 64 * n, 1)], attributes={"onesided": 1}),
        "DFT, one long signal": Case("DFT", [random_floats(1, 256 * n * n, 2)], attributes={"inverse": 1}),
        "STFT": Case("STFT", [sound], [np.array(160), window]),
    }


def _make_quantized_cases(n: int) -> dict[str, Case]:
    image, rows, matrix = (
        random_bytes(1, 4 * n, 5 * n, 6 * n),
        random_bytes(12 * n, 50 * n),
        random_weights(50 * n, 10 * n),
    )
    given, stored, result = (
        make_quantization_params(0.1, np.uint8(120)),
        make_quantization_params(0.01, np.int8(0)),
        make_quantization_params(2, np.uint8(128)),
    )

    def conv(filters: Array, **attributes: Any) -> Case:
        return Case("QLinearConv", [image], [*given, filters, *stored, *result], {"pads": [1] * 4} | attributes)

    def contributed(op_type: str, *constants: Array, **attributes: Any) -> Case:
        return Case(op_type, [image], [*given, *constants], {"domain": "com.microsoft"} | attributes)

    return {
        "QuantizeLinear": Case("QuantizeLinear", [random_floats(*image.shape)], given),
        "DequantizeLinear": Case("DequantizeLinear", [image], given),
        "DynamicQuantizeLinear": Case("DynamicQuantizeLinear", [random_floats(*image.shape)], results=3),
        "MatMulInteger": Case("MatMulInteger", [rows], [matrix, given[1]]),
        "MatMulInteger, two inputs": Case("MatMulInteger", [rows, matrix, given[1]]),
        "ConvInteger": Case("ConvInteger", [image], [random_bytes(4 * n, 4 * n, 3, 3), given[1], result[1]]),
        "QLinearMatMul": Case("QLinearMatMul", [rows], [*given, matrix, *stored, *result]),
        "QLinearConv": conv(random_weights(4 * n, 4 * n, 3, 3)),
        "QLinearConv, depthwise": conv(random_weights(4 * n, 1, 3, 3), group=4 * n),
        "QLinearAdd": contributed("QLinearAdd", random_bytes(*image.shape), *given, *result),
        "QLinearMul": contributed("QLinearMul", random_bytes(*image.shape), *given, *result),
        "QLinearSigmoid": contributed("QLinearSigmoid", *make_quantization_params(1 / 256, np.uint8(0))),
        "QLinearSoftmax": contributed(
            "QLinearSoftmax", *make_quantization_params(1 / 256, np.uint8(0)), axis=-1, opset=13
        ),
        "QLinearAveragePool": contributed("QLinearAveragePool", *given, kernel_shape=[3, 3]),
        "QLinearGlobalAveragePool": contributed("QLinearGlobalAveragePool", *given),
    }


def make_cases(n: int) -> dict[str, Case]:
    """Every significant extent is proportional to `n`."""
    families = (
        _make_elementwise_cases,
        _make_movement_cases,
        _make_reduction_cases,
        _make_image_cases,
        _make_detection_cases,
        _make_matmul_cases,
        _make_sequence_cases,
        _make_quantized_cases,
    )
    return {name: case for family in families for name, case in family(n).items()}


def make_model(case: Case) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(f"x{k}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for k, x in enumerate(case.inputs)
    ]
    constants = [numpy_helper.from_array(x, f"c{k}") for k, x in enumerate(case.constants) if x is not None]
    operands = [x.name for x in inputs] + ["" if x is None else f"c{k}" for k, x in enumerate(case.constants)]
    if case.op_type == "If":
        del operands[1:]  # Its branches read the other inputs.
    outputs = [onnx.ValueInfoProto(name=f"y{k}") for k in range(case.results)]
    node = helper.make_node(case.op_type, operands, [y.name for y in outputs], **case.attributes)
    graph = helper.make_graph([node], "operator", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", case.opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)
