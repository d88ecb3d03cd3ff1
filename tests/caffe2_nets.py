"""Reads and writes Caffe2 nets, and evaluates the operators of its model zoo with NumPy alone."""

import math

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from numpy.lib.stride_tricks import sliding_window_view

# Independent of the importer's .proto, so that the tests detect a wrong field number there.
_MESSAGES = {
    "Argument": "1 name string, 2 f float, 3 i int64, 4 s bytes, 5 floats* float, 6 ints* int64",
    "OperatorDef": "1 input* string, 2 output* string, 3 name string, 4 type string, 5 arg* Argument, 7 engine string",
    "NetDef": "1 name string, 2 op* OperatorDef, 7 external_input* string, 8 external_output* string",
}


def _make_net_class():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="nets.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(",")):
            label = field.LABEL_REPEATED if name.endswith("*") else field.LABEL_OPTIONAL
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": getattr(field, f"TYPE_{kind.upper()}")}
            message.field.add(name=name.rstrip("*"), number=int(number), label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("NetDef"))


NetDef = _make_net_class()


def read_net(path):
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), NetDef(), allow_unknown_field=True)
    return NetDef.FromString(path.read_bytes())


def add_op(net, kind, inputs, outputs, **arguments):
    op = net.op.add(type=kind, input=inputs, output=outputs)
    for name, value in arguments.items():
        if isinstance(value, str | bytes):
            op.arg.add(name=name, s=value.encode() if isinstance(value, str) else value)
            continue
        array = np.asarray(value)
        is_float = array.dtype.kind == "f"
        if array.ndim:
            op.arg.add(name=name, **{"floats" if is_float else "ints": array.ravel().tolist()})
        else:
            op.arg.add(name=name, **({"f": float(array)} if is_float else {"i": int(array)}))
    return op


def make_init_net(weights):
    fills = {"float32": "GivenTensorFill", "int32": "GivenTensorIntFill", "int64": "GivenTensorInt64Fill"}
    net = NetDef()
    for name, array in weights.items():
        add_op(net, fills[array.dtype.name], [], [name], shape=np.array(array.shape, int), values=array.ravel())
    return net


def write_pair(directory, predict, init):
    (directory / "predict_net.pb").write_bytes(predict.SerializeToString())
    (directory / "init_net.pb").write_bytes(init.SerializeToString())
    return directory


def get_arguments(op):
    def value(arg):
        scalars = [getattr(arg, kind) for kind in "fis" if arg.HasField(kind)]
        return scalars[0] if scalars else list(arg.floats or arg.ints)

    return {arg.name: value(arg) for arg in op.arg}


def _read_pair(a, name, default):
    return a.get(f"{name}s") or [a.get(f"{name}_{axis}", a.get(name, default)) for axis in "hw"]


def _read_pads(a):
    top, left, bottom, right = a.get("pads") or [a.get(f"pad_{side}", a.get("pad", 0)) for side in "tlbr"]
    return [[top, bottom], [left, right]]


def _extract_windows(x, a, kernel, fill_value):
    """[N, C, out_h, out_w, kernel_h, kernel_w]"""
    strides, dilations, pads = _read_pair(a, "stride", 1), _read_pair(a, "dilation", 1), _read_pads(a)
    for size, k, stride, pad in zip(x.shape[2:], kernel, strides, pads, strict=True):
        if a.get("legacy_pad") == 2:
            needed = (math.ceil(size / stride) - 1) * stride + k - size
            pad[:] = needed // 2, needed - needed // 2
        if a.get("legacy_pad") == 3:
            count = math.ceil((size + 2 * pad[0] - k) / stride) + 1
            count -= pad[0] > 0 and (count - 1) * stride >= size + pad[0]
            pad[1] = pad[0] + stride * (count - ((size + 2 * pad[0] - k) // stride + 1))
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill_value)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    windows = sliding_window_view(padded, spans, (2, 3))
    return windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def _align_channels(values):
    return np.reshape(values, (-1, 1, 1))


def conv(a, x, w, bias=0):
    groups = a.get("group", 1)
    parts = zip(np.split(_extract_windows(x, a, w.shape[2:], 0), groups, 1), np.split(w, groups), strict=True)
    y = np.concatenate([np.tensordot(part, filters, ([1, 4, 5], [1, 2, 3])) for part, filters in parts], 3)
    return np.moveaxis(y, 3, 1) + _align_channels(bias)


def conv_transpose(a, x, w, bias=0):
    (n, _, height, width), (_, channels, kh, kw) = x.shape, w.shape
    (sh, sw), (ah, aw), ((top, bottom), (left, right)) = (
        _read_pair(a, "stride", 1),
        _read_pair(a, "adj", 0),
        _read_pads(a),
    )
    y = np.zeros((n, channels, (height - 1) * sh + kh + ah, (width - 1) * sw + kw + aw))
    for i, j in np.ndindex(kh, kw):
        y[:, :, i::sh, j::sw][:, :, :height, :width] += np.einsum("nchw,co->nohw", x, w[:, :, i, j])
    return y[:, :, top : y.shape[2] - bottom, left : y.shape[3] - right] + _align_channels(bias)


def _pool(a, x, combine, fill_value):
    if a.get("global_pooling"):
        return combine(x, axis=(2, 3), keepdims=True)
    return combine(_extract_windows(x, a, _read_pair(a, "kernel", 0), fill_value), axis=(4, 5))


def lrn(a, x):
    half = a["size"] // 2
    squares = sliding_window_view(np.pad(x * x, [(0, 0), (half, half), (0, 0), (0, 0)]), a["size"], 1)
    return x * (a.get("bias", 1) + a["alpha"] / a["size"] * squares.sum(-1)) ** -a["beta"]


def spatial_bn(a, x, scale, bias, mean, variance):
    return (x - _align_channels(mean)) * _align_channels(
        scale / np.sqrt(variance + a.get("epsilon", 1e-5))
    ) + _align_channels(bias)


def _flatten(x, axis):
    return x.reshape(math.prod(x.shape[:axis]), -1)


def fc(a, x, w, bias):
    axis = a.get("axis", 1)
    return (_flatten(x, axis) @ _flatten(w, a.get("axis_w", 1)).T + bias).reshape(*x.shape[:axis], -1)


def softmax(a, x):
    rows = _flatten(x, a.get("axis", 1))
    powers = np.exp(rows - rows.max(1, keepdims=True))
    return (powers / powers.sum(1, keepdims=True)).reshape(x.shape)


def _align_operand(a, x, y):
    return y.reshape(y.shape + (1,) * (x.ndim - a["axis"] - y.ndim)) if "axis" in a else y


# These are written for NCHW, and get their images and filters moved if the order is NHWC.
IMAGE_OPERATORS = {
    "AveragePool": lambda a, x: _pool(a, x, np.nanmean, 0 if a.get("count_include_pad") else np.nan),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "LRN": lrn,
    "MaxPool": lambda a, x: _pool(a, x, np.max, -np.inf),
    "PRelu": lambda a, x, slopes: np.where(x < 0, x * _align_channels(slopes), x),
    "PadImage": lambda a, x: np.pad(x, [(0, 0), (0, 0), *_read_pads(a)], a["mode"].decode()),
    "SpatialBN": spatial_bn,
}
OPERATORS = {
    "Add": lambda a, x, y: x + _align_operand(a, x, y),
    "Concat": lambda a, *parts: np.concatenate(parts, a.get("axis", 3 if a.get("order") == b"NHWC" else 1)),
    "Dropout": lambda a, x: x,
    "FC": fc,
    "GivenTensorFill": lambda a: np.reshape(a["values"], a["shape"]),
    "Mul": lambda a, x, y: x * _align_operand(a, x, y),
    "NCHW2NHWC": lambda a, x: np.moveaxis(x, 1, 3),
    "NHWC2NCHW": lambda a, x: np.moveaxis(x, 3, 1),
    "Relu": lambda a, x: np.maximum(x, 0),
    "Sigmoid": lambda a, x: 1 / (1 + np.exp(-x)),
    "Softmax": softmax,
    "Sum": lambda a, *terms: sum(terms),
}


def _apply(kind, a, operands):
    if kind in OPERATORS:
        return OPERATORS[kind](a, *operands)
    if a.get("order") != b"NHWC":
        return IMAGE_OPERATORS[kind](a, *operands)
    moved = [np.moveaxis(x, 3, 1) if x.ndim == 4 else x for x in operands]
    return np.moveaxis(IMAGE_OPERATORS[kind](a, *moved), 1, 3)


class Quantized:
    """A quantized blob. `centered` holds its integers minus the zero point."""

    def __init__(self, a, integers, unrounded=None):
        self.scale, self.zero_point = a["Y_scale"], a["Y_zero_point"]
        self.centered = integers.astype(np.float64) - self.zero_point
        self.unrounded = unrounded

    def is_rounded_to(self, values):
        """Fixed-point requantization may miss a tie by 1/64 LSB."""
        return np.abs(values / self.scale - self.unrounded).max() < 0.5 + 1 / 64

    def dequantize(self):
        return self.centered * self.scale


def _apply_int8(kind, a, operands):
    if kind.endswith("Fill"):
        values = np.frombuffer(a["values"], np.uint8) if kind == "GivenTensorFill" else np.array(a["values"])
        return Quantized(a, values.reshape(a["shape"]))
    if kind == "Dequantize":
        return operands[0].dequantize()
    base = kind.removesuffix("Relu")
    if base in ("", "MaxPool"):
        a = a | {"Y_scale": operands[0].scale, "Y_zero_point": operands[0].zero_point}
    if base == "Quantize":
        values = operands[0]
    elif base in ("Conv", "ConvTranspose", "FC"):
        # The bias is added to the accumulator without rescaling.
        values = _apply(base, a, [x.centered for x in operands]) * operands[0].scale * operands[1].scale
    else:
        values = _apply(base or "Sum", a, [x.dequantize() for x in operands])
    lowest = a["Y_zero_point"] if kind.endswith("Relu") else 0
    unrounded = np.clip(values / a["Y_scale"], lowest - a["Y_zero_point"], 255 - a["Y_zero_point"])
    return Quantized(a, np.rint(unrounded) + a["Y_zero_point"], unrounded)


def evaluate(ops, blobs):
    """Runs `ops` in double precision on a dictionary of blobs, which it updates and returns."""
    for op in ops:
        operands = [blobs[name] for name in op.input]
        operands = [x.astype(np.float64) if isinstance(x, np.ndarray) else x for x in operands]
        apply = _apply_int8 if op.type.startswith("Int8") else _apply
        blobs[op.output[0]] = apply(op.type.removeprefix("Int8"), get_arguments(op), operands)
    return blobs
