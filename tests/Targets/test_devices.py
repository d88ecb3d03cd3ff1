"""Bundles for other devices, run in emulators between guard patterns."""

import numpy as np
import onnx
import pytest

from devices import DEVICES, run_on
from onnx_builder import ModelBuilder
from support import ROOT, assert_outputs_match, run, run_model, run_onnxruntime, run_tool

WITHOUT_FPU = ["cortex-m0plus", "rv32imc"]


def list_undefined_symbols(directory):
    names = run("llvm-nm-22", "-uj", directory / "net.o").stdout.split()
    # The linker defines these.
    return sorted(set(names) - {"__stack_pointer", "__indirect_function_table", "_GLOBAL_OFFSET_TABLE_"})


@pytest.mark.parametrize("device", DEVICES)
def test_int8_is_bit_exact_with_the_interpreter(int8_network, device, tmp_path):
    result = int8_network.run_on(device, tmp_path)
    assert len(np.unique(int8_network.outputs[0])) > 50
    assert_outputs_match(result.outputs, int8_network.outputs)
    assert list_undefined_symbols(tmp_path) == []
    if device.startswith(("cortex-m", "rv32")):
        assert result.macros["STACK_SIZE"] - 64 <= result.stack_bytes_used <= result.macros["STACK_SIZE"]
        text, data, bss = run("llvm-size-22", tmp_path / "net.o").stdout.split()[6:9]
        assert (int(text), data, bss) == (result.macros["FLASH_SIZE"], "0", "0")


@pytest.mark.parametrize("device", [*WITHOUT_FPU, "cortex-m4", "cortex-m55", "cortex-a76"])
def test_int16_is_bit_exact_and_needs_no_float(int8_network, device, tmp_path):
    model, inputs, flags = (
        int8_network.model,
        int8_network.inputs,
        [*int8_network.flags, "-quantization-precision=Int16"],
    )
    expected = run_model(model, inputs, "-backend=Interpreter", *flags)
    assert_outputs_match(run_on(device, model, inputs, expected, tmp_path, *flags).outputs, expected)
    assert list_undefined_symbols(tmp_path) == []


@pytest.mark.parametrize("device", ["cortex-m4", "cortex-m55", "cortex-a7", "cortex-a76", "rv64gcv", "i686", "wasm"])
def test_float_matches_onnx_runtime(float_network, device, tmp_path):
    expected = run_onnxruntime(float_network.model, float_network.inputs)
    assert_outputs_match(float_network.run_on(device, tmp_path).outputs, expected, 100)
    assert list_undefined_symbols(tmp_path) == []


@pytest.mark.parametrize("device", ["cortex-m0plus", "cortex-m55", "rv32imc", "i686"])
def test_wide_integers_need_no_library_routine(device, tmp_path):
    m = ModelBuilder(17)
    for dtype in np.int32, np.uint32, np.int64, np.uint64:
        left = m.input(m.array(21, dtype))
        right = m.input(m.array(21, dtype) >> np.arange(21, dtype=dtype) * np.dtype(dtype).itemsize // 3 | 1)
        m.output("Div", left, right)
        m.output("Mod", left, right)
        m.output("Mul", left, right)
    onnx.save(m.model(), model := tmp_path / "model.onnx")
    inputs = list(m.inputs.values())
    expected = run_onnxruntime(model, inputs)
    assert_outputs_match(run_on(device, model, inputs, expected, tmp_path).outputs, expected)


def test_32_bit_x86_rounds_to_single_precision(tmp_path):
    """With x87 code, Exp(1) is 2 and Floor(0.6) is 0.6."""
    m = ModelBuilder(17)
    x = m.input(np.float32([1, 0.6, -2.5, 3.5, 20.25]))
    for op in "Exp", "Floor", "Ceil", "Round", "Sigmoid", "Sin":
        m.output(op, x)
    onnx.save(m.model(), model := tmp_path / "model.onnx")
    inputs = list(m.inputs.values())
    expected = run_onnxruntime(model, inputs)
    assert_outputs_match(run_on("i686", model, inputs, expected, tmp_path).outputs, expected, 120)


@pytest.mark.parametrize("device", WITHOUT_FPU)
def test_float_without_an_fpu_calls_only_the_compilers_routines(device, tmp_path):
    m = ModelBuilder(17)
    for op in "Sqrt", "Round", "Floor", "Ceil", "Exp", "Log", "Tanh", "Sin":
        m.output(op, m.floats(5))
    onnx.save(m.model(), model := tmp_path / "model.onnx")
    flags = ["-network-name=net", f"-emit-bundle={tmp_path}", *DEVICES[device].ingot_flags]
    summary = run_tool("model-compiler", "-m", model, *flags)
    names = list_undefined_symbols(tmp_path)
    assert names
    assert [name for name in names if not name.startswith("__") or "mem" in name] == []
    assert [name for name in names if name not in summary.stdout + summary.stderr] == []


@pytest.mark.parametrize("device", ["cortex-m4", "cortex-m55"])
def test_max_ram_output_is_bit_exact(int8_network, device, tmp_path):
    min_ram = int8_network.find_min_ram(tmp_path, f"-mcpu={device}")
    io_bytes = sum(array.nbytes for array in int8_network.inputs + int8_network.outputs)
    assert io_bytes + int8_network.run_on(device, tmp_path, "-optimize=speed").macros["WORKSPACE_SIZE"] > 1.5 * min_ram
    for limit in min_ram, min_ram + 4000:
        result = int8_network.run_on(device, tmp_path, f"-max-ram={limit}")
        assert_outputs_match(result.outputs, int8_network.outputs)
        assert io_bytes + result.macros["WORKSPACE_SIZE"] <= limit
    int8_network.compile(tmp_path, f"-mcpu={device}", f"-max-ram={min_ram - 1}", status=1)


@pytest.mark.parametrize("cpu", ["cortex-m0plus", "cortex-m55"])
def test_firmware_example_classifies_an_image(cpu, tmp_path):
    result = run(ROOT / "examples/firmware/image.sh", cpu, tmp_path)
    assert "class: ankle boot" in result.stdout + result.stderr
