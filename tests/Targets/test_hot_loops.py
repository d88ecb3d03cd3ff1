"""The innermost loops of layers like MobileNetV2's and ResNet-18's. utils/model_hot_loops.py takes the real ones."""

from functools import cache

import numpy as np
import onnx
import pytest

from devices import DEVICES
from devices.loops import estimate_cycles, estimate_peak_fraction, find_hot_loops
from onnx_builder import ModelBuilder
from support import run_tool

# Output channels, kernel and stride. No channels means depthwise.
LAYERS = [(32, 3, 2), (0, 3, 1), (16, 1, 1), (96, 1, 1), (0, 3, 2), (24, 1, 1), (144, 1, 1), (0, 3, 1), (64, 1, 1)]
LAYERS += [(64, 3, 1), (128, 3, 2), (128, 3, 1), (256, 1, 2), (0, 3, 1), (160, 1, 2), (512, 3, 1)]


@pytest.fixture(scope="module")
def get_hot_loops(tmp_path_factory):
    m, channels = ModelBuilder(17), 3
    x = m.floats(1, channels, 224, 224)
    for outputs, kernel, stride in LAYERS:
        groups, group_channels, channels = (1, channels, outputs) if outputs else (channels, 1, channels)
        weights = m.array((channels, group_channels, kernel, kernel)) / np.float32(kernel * group_channels**0.5)
        window = {"pads": [kernel // 2] * 4, "strides": [stride] * 2}
        x = m.op("Relu", m.op("Conv", x, weights, m.array(channels), group=groups, **window))
    m.output("GlobalAveragePool", x)
    model = tmp_path_factory.mktemp("layers") / "model.onnx"
    onnx.save(m.model(), model)
    samples, profile = model.with_name("samples.npy"), model.with_name("profile.yaml")
    np.save(samples, next(iter(m.inputs.values())))
    run_tool("model-profiler", "-m", model, f"-input-dataset={samples}", f"-dump-profile={profile}")

    @cache
    def compile_for(device, in_float=False):
        precision = [] if in_float else [f"-load-profile={profile}", "-quantization-precision=Int8"]
        flags = [*precision, *DEVICES[device].ingot_flags, "-dump-llvm-asm"]
        return find_hot_loops(run_tool("model-compiler", "-m", model, *flags).stdout)

    return compile_for


@pytest.mark.parametrize(
    ("device", "instruction"),
    [
        ("cortex-a76", "sdot"),
        ("cortex-a76", "fmla"),
        ("neoverse-v1", "usmmla"),
        ("rv64gcv", "vwmacc.vx"),
        ("rv64gcv", "vfmacc.vf"),
    ],
)
def test_tiles_use_their_instruction_and_do_not_spill(get_hot_loops, device, instruction):
    tiles = [loop for loop in get_hot_loops(device, "f" in instruction) if loop.kind == "tile"]
    assert len(tiles) >= 4
    assert {line.split()[0] for loop in tiles for line in loop.multiplies} == {instruction}
    assert [loop.kernel for loop in tiles if loop.stack_accesses] == []


@pytest.mark.parametrize("device", ["cortex-a76", "neoverse-v1", "rv64gcv"])
def test_depthwise_loops_do_not_spill(get_hot_loops, device):
    assert [loop.stack_accesses for loop in get_hot_loops(device) if loop.kind == "depthwise"] == [0] * 4


@pytest.mark.parametrize("cpu", ["cortex-a76", "neoverse-v1"])
def test_tiles_reach_85_percent_of_modelled_peak(get_hot_loops, cpu):
    assert min(estimate_peak_fraction(loop, cpu) for loop in get_hot_loops(cpu) if loop.kind == "tile") >= 0.85


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_cpi_is_at_most_1_5(get_hot_loops, cpu):
    assert max(estimate_cycles(loop, cpu) / len(loop.instructions) for loop in get_hot_loops(cpu)) <= 1.5
