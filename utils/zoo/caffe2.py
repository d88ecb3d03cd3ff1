"""Writes a ResNet as a Caffe2 pair, in the conventions of Caffe2's model zoo."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from zoo.samples import Array

INPUT = "gpu_0/data"

_VARINT, _BYTES, _FIXED32 = 0, 2, 5


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | _FIXED32) + struct.pack("<f", value)
    payload = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _BYTES) + _varint(len(payload)) + payload


def _repeated(number: int, values: list[Any]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def _argument(name: str, value: int | float | str | list[int] | Array) -> bytes:
    if isinstance(value, np.ndarray):
        floats = np.empty(value.size, [("tag", "u1"), ("value", "<f4")])
        floats["tag"], floats["value"] = 5 << 3 | _FIXED32, value.ravel()
        return _field(1, name) + floats.tobytes()
    if isinstance(value, list):
        return _field(1, name) + _repeated(6, value)
    return _field(1, name) + _field({float: 2, int: 3, str: 4}[type(value)], value)


def _operator(kind: str, inputs: list[str], output: str, **arguments: Any) -> bytes:
    encoded = [_argument(name, value) for name, value in arguments.items()]
    return _repeated(1, inputs) + _field(2, output) + _field(4, kind) + _repeated(5, encoded)


class _Nets:
    """The predict net and the init net, built side by side."""

    def __init__(self) -> None:
        self.operators: list[bytes] = []
        self.fills: dict[str, bytes] = {}

    def add(self, kind: str, inputs: list[str], name: str, weights: dict[str, Any], **arguments: Any) -> str:
        output = f"gpu_0/{name}"
        for suffix, tensor in weights.items():
            blob, values = f"{output}_{suffix}", tensor.detach().numpy()
            self.fills[blob] = _operator("GivenTensorFill", [], blob, shape=list(values.shape), values=values)
            inputs = [*inputs, blob]
        self.operators.append(_operator(kind, inputs, output, **arguments))
        return output

    def relu(self, blob: str) -> str:
        self.operators.append(_operator("Relu", [blob], blob))
        return blob

    def convolution(self, blob: str, name: str, conv: Any, norm: Any) -> str:
        geometry = {"kernel": conv.kernel_size[0], "stride": conv.stride[0], "pad": conv.padding[0]}
        # The zoo's networks take BGR.
        filters = conv.weight.flip(1) if blob == INPUT else conv.weight
        blob = self.add("Conv", [blob], name, {"w": filters}, order="NCHW", **geometry)
        statistics = {"s": norm.weight, "b": norm.bias, "rm": norm.running_mean, "riv": norm.running_var}
        return self.add("SpatialBN", [blob], f"{name}_bn", statistics, order="NCHW", epsilon=norm.eps, is_test=1)

    def bottleneck(self, blob: str, name: str, block: Any) -> str:
        branch = self.relu(self.convolution(blob, f"{name}_branch2a", block.conv1, block.bn1))
        branch = self.relu(self.convolution(branch, f"{name}_branch2b", block.conv2, block.bn2))
        branch = self.convolution(branch, f"{name}_branch2c", block.conv3, block.bn3)
        if block.downsample is not None:
            blob = self.convolution(blob, f"{name}_branch1", *block.downsample)
        return self.relu(self.add("Sum", [branch, blob], f"{name}_branch2c_bn", {}))


def write_resnet(model: Any, directory: Path) -> None:
    """`model` is a timm ResNet of bottleneck blocks. Its logits are gpu_0/pred and its output gpu_0/softmax."""
    nets = _Nets()
    blob = nets.relu(nets.convolution(INPUT, "conv1", model.conv1, model.bn1))
    blob = nets.add("MaxPool", [blob], "pool1", {}, order="NCHW", kernel=3, stride=2, pad=1)
    for stage, blocks in enumerate([model.layer1, model.layer2, model.layer3, model.layer4], start=2):
        for index, block in enumerate(blocks):
            blob = nets.bottleneck(blob, f"res{stage}_{index}", block)
    blob = nets.add("AveragePool", [blob], "pool5", {}, order="NCHW", kernel=7, stride=1)
    blob = nets.add("FC", [blob], "pred", {"w": model.fc.weight, "b": model.fc.bias})
    blob = nets.add("Softmax", [blob], "softmax", {})

    directory.mkdir(exist_ok=True)
    (directory / "init_net.pb").write_bytes(_repeated(2, list(nets.fills.values())))
    externals = _repeated(7, [INPUT, *nets.fills]) + _field(8, blob)
    (directory / "predict_net.pb").write_bytes(_field(1, directory.name) + _repeated(2, nets.operators) + externals)
