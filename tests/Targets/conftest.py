import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from devices import run_on
from onnx_builder import ModelBuilder
from support import run_model, run_tool


def make_small_network():
    """One of each kind of layer, with sizes that leave a remainder in every loop."""
    m = ModelBuilder(17)

    def add_conv(x, inputs, outputs, kernel, **attributes):
        fan_in = inputs // attributes.get("group", 1)
        weights = m.array((outputs, fan_in, kernel, kernel)) / np.float32(kernel * fan_in**0.5)
        return m.op("Conv", x, weights, m.array(outputs), pads=[kernel // 2] * 4, **attributes)

    x = m.op("Relu", add_conv(m.floats(1, 3, 61, 27), 3, 18, 3, strides=[2, 2]))
    y = m.op("Relu", add_conv(x, 18, 18, 3, group=18))
    x = m.op("Relu", m.op("Add", x, add_conv(y, 18, 18, 1)))
    pooled = m.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = m.op("Concat", pooled, m.op("Tanh", add_conv(x, 18, 23, 3, strides=[2, 2])), axis=1)
    x = m.output("Relu", add_conv(x, 41, 9, 5, strides=[2, 1]))
    x = m.op("Flatten", m.op("GlobalAveragePool", x))
    m.output("Softmax", m.op("Gemm", x, m.array((9, 13)), m.array(13)))
    return m


@dataclass
class Network:
    model: Path
    flags: list
    inputs: list
    outputs: list

    def compile(self, directory, *flags, **options):
        files = ["-m", self.model, "-network-name=net", f"-emit-bundle={directory}"]
        return run_tool("model-compiler", *files, *self.flags, *flags, **options)

    def find_min_ram(self, directory, *flags):
        """The minimum that the error for an unreachable -max-ram reports, along with the layer at the peak."""
        error = self.compile(directory, *flags, "-max-ram=1", status=1).stderr
        assert "Conv" in error
        return int(re.search(r"(?:minimum of|reached is) (\d+) bytes", error)[1])

    def run_on(self, device, directory, *flags):
        return run_on(device, self.model, self.inputs, self.outputs, directory, *self.flags, *flags)


@pytest.fixture(scope="session")
def float_network(tmp_path_factory):
    m, model = make_small_network(), tmp_path_factory.mktemp("network") / "model.onnx"
    onnx.save(m.model(), model)
    inputs = list(m.inputs.values())
    return Network(model, [], inputs, run_model(model, inputs, "-backend=Interpreter"))


@pytest.fixture(scope="session")
def int8_network(float_network):
    model, shape, random = float_network.model, float_network.inputs[0].shape, np.random.default_rng(1)
    samples, profile = model.with_name("samples.npy"), model.with_name("profile.yaml")
    np.save(samples, random.standard_normal((16, *shape[1:]), np.float32))
    run_tool("model-profiler", "-m", model, f"-input-dataset={samples}", f"-dump-profile={profile}")
    flags = [f"-load-profile={profile}", "-convert-placeholders"]
    inputs = [random.integers(0, 256, shape, np.uint8)]
    return Network(model, flags, inputs, run_model(model, inputs, "-backend=Interpreter", *flags))
