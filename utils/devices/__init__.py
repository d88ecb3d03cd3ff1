"""Compiles a model for another device, links it, and runs it in an emulator."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
FIRMWARE = HERE.parents[1] / "runtime/firmware"
TOOLS = Path(os.environ.get("INGOT_BUILD_DIR", HERE.parents[1] / "build")).absolute() / "bin"

Arguments = Sequence[str | Path]

CLANG = ["clang-22", "-fuse-ld=lld"]
START_UP: Arguments = [FIRMWARE / "cortex_m.c", "-T", FIRMWARE / "cortex_m.ld"]


@dataclass(frozen=True)
class Device:
    ingot_flags: Arguments
    c_compiler: Arguments
    emulator: Arguments
    instructions_per_tick: float = 0


def _make_cortex_m(cpu: str, abi: str, board: str, instructions_per_tick: float, *emulator_flags: str) -> Device:
    return Device(
        [f"-mcpu={cpu}"],
        [*CLANG, f"--target=arm-none-{abi}", f"-mcpu={cpu}", *START_UP],
        ["qemu-system-arm", "-M", board, *emulator_flags, "-icount", "shift=0"]
        + ["-display", "none", "-monitor", "none", "-serial", "none", "-chardev", "stdio,id=out"]
        + ["-semihosting-config", "enable=on,target=native,chardev=out", "-kernel"],
        instructions_per_tick,
    )


def _make_linux(ingot_flags: str, clang_flags: str, emulator: str) -> Device:
    return Device(ingot_flags.split(), [*CLANG, *clang_flags.split(), "-static", HERE / "linux.c"], emulator.split())


def _make_aarch64(cpu: str, emulated: str) -> Device:
    return _make_linux(f"-mcpu={cpu}", "--target=aarch64-linux-gnu", f"qemu-aarch64 -cpu {emulated}")


_LARGER_MICROBIT = ["-global", "nrf51-soc.flash-size=524288", "-global", "nrf51-soc.sram-size=524288"]

DEVICES = {
    "cortex-m0plus": _make_cortex_m("cortex-m0plus", "eabi", "microbit", 62.5, *_LARGER_MICROBIT),
    "cortex-m4": _make_cortex_m("cortex-m4", "eabihf", "mps2-an386", 40),
    "cortex-m7": _make_cortex_m("cortex-m7", "eabihf", "mps2-an500", 40),
    "cortex-m33": _make_cortex_m("cortex-m33", "eabihf", "mps3-an547", 31.25),
    "cortex-m55": _make_cortex_m("cortex-m55", "eabihf", "mps3-an547", 31.25),
    "cortex-a7": _make_linux(
        "-mcpu=cortex-a7 -mattr=+neon", "--target=armv7-linux-gnueabihf", "qemu-arm -cpu cortex-a7"
    ),
    "cortex-a53": _make_aarch64("cortex-a53", "cortex-a53"),
    "cortex-a76": _make_aarch64("cortex-a76", "cortex-a76"),
    "neoverse-v1": _make_aarch64("neoverse-v1", "max,sve=off"),
    "rv32imc": _make_linux("-target=riscv32-none-elf", "--target=riscv32-none-elf -march=rv32imc", "qemu-riscv32"),
    "rv64gcv": _make_linux(
        "-target=riscv64-linux-gnu -mattr=+v",
        "--target=riscv64-linux-gnu",
        "qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0",
    ),
    "i686": _make_linux("-target=i686-linux-gnu", "--target=i686-linux-gnu", "qemu-i386 -cpu pentium3,+sse2"),
    "wasm": Device(
        ["-target=wasm32"],
        [*CLANG, "--target=wasm32", "-Wl,--no-entry,--export=main,--import-undefined"],
        ["node", HERE / "wasm.mjs"],
    ),
}
DEVICES |= {
    f"{cpu}-gcc": replace(
        DEVICES[cpu],
        c_compiler=["arm-none-eabi-gcc", f"-mcpu={cpu}", f"-mfloat-abi={abi}", "-Wl,--fatal-warnings", *START_UP],
    )
    for cpu, abi in [("cortex-m0plus", "soft"), ("cortex-m4", "hard"), ("cortex-m55", "hard")]
}
DEVICES |= {
    f"{cpu}-aligned": replace(
        DEVICES[cpu],
        ingot_flags=[f"-mcpu={cpu}", "-mattr=+strict-align"],
        c_compiler=[*DEVICES[cpu].c_compiler, "-mno-unaligned-access", "-DTRAP_UNALIGNED_ACCESS"],
    )
    for cpu in ["cortex-m4", "cortex-m55"]
}


@dataclass(frozen=True)
class Result:
    outputs: list[NDArray[Any]]
    instructions: int
    stack_bytes_used: int
    macros: dict[str, int]
    """The header's integer macros, without the prefix."""


def _run(*command: str | Path) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    if result.returncode:
        raise RuntimeError(
            f"{' '.join(map(str, command))} exited with {result.returncode}\n{result.stdout[-999:]}{result.stderr}"
        )
    return result.stdout


def run_tool(name: str, model: Path, *flags: str | Path) -> str:
    return _run(TOOLS / name, "-m", model, *flags)


def _write_buffers(directory: Path, inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]]) -> None:
    source = ""
    for k, array in enumerate(inputs):
        data = ",".join(map(str, array.tobytes()))
        source += f"_Alignas(8) const unsigned char input{k}[] = {{{data}}};\n"
    (directory / "inputs.c").write_text(source)
    arguments = [f"(const void *)input{k}" for k in range(len(inputs))]
    arguments += [f"(void *)(output{k} + GUARD)" for k in range(len(outputs))]
    in_place = ["(void *)shared" if k in (0, len(inputs)) else argument for k, argument in enumerate(arguments)]
    (directory / "buffers.h").write_text(
        f"#define INPUTS {' '.join(f'X(input{k}, {array.nbytes})' for k, array in enumerate(inputs))}\n"
        f"#define OUTPUTS {' '.join(f'X(output{k}, {array.nbytes})' for k, array in enumerate(outputs))}\n"
        f"#define ARGUMENTS {', '.join(arguments)}\n"
        f"#define IN_PLACE_ARGUMENTS {', '.join(in_place)}\n"
    )


def run_on(
    name: str,
    model: Path,
    inputs: Sequence[NDArray[Any]],
    expected: Sequence[NDArray[Any]],
    directory: Path,
    *flags: str,
) -> Result:
    """`expected` gives the types and shapes of the outputs. The bundle `net` and its image stay in `directory`."""
    device, image = DEVICES[name], directory / "image"
    run_tool("model-compiler", model, "-network-name=net", f"-emit-bundle={directory}", *device.ingot_flags, *flags)
    _write_buffers(directory, inputs, expected)
    sources = [HERE / "harness.c", directory / "inputs.c", directory / "net.o"]
    freestanding = ["-O1", "-ffreestanding", "-nostdlib", f"-I{FIRMWARE}", f"-I{directory}"]
    _run(*device.c_compiler, *freestanding, *sources, "-o", image)
    stack, ticks, *lines = _run(*device.emulator, image).splitlines()
    macros = re.findall(r"^#define NET_(\w+) (\d+)$", (directory / "net.h").read_text(), re.MULTILINE)
    return Result(
        [np.frombuffer(bytes.fromhex(line), a.dtype).reshape(a.shape) for line, a in zip(lines, expected, strict=True)],
        round(int(ticks) * device.instructions_per_tick),
        int(stack),
        {macro: int(value) for macro, value in macros},
    )
