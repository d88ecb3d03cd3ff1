"""What a system's toolchain expects of an object: unwind tables, control-flow protection and reserved registers."""

import re

import numpy as np
import pytest

from bundles import compile_bundle, make_normal_array, run_program, save_model
from devices import run_on
from support import assert_outputs_match, run

TOOLCHAINS = {
    "x86_64": ("cc", []),
    "aarch64-linux-gnu": ("aarch64-linux-gnu-gcc", ["qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu"]),
    "armv7-linux-gnueabihf": ("arm-linux-gnueabihf-gcc", ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"]),
}


def disassemble(directory):
    return run("llvm-objdump-22", "-dr", "--no-show-raw-insn", directory / "net.o").stdout


@pytest.mark.parametrize("target", TOOLCHAINS)
def test_backtrace_passes_through_the_bundle(target, tmp_path):
    graph = "g (float[64, 256] x) => (float[64, 256] y) { y = MatMul(x, w) }"
    compile_bundle(save_model(tmp_path / "m.onnx", graph, w=make_normal_array(256, 256)), tmp_path, f"-target={target}")
    assert run("llvm-nm-22", "-u", tmp_path / "net.o").stdout == ""
    (tmp_path / "main.c").write_text("""
        #include "net.h"
        #include <execinfo.h>
        #include <unistd.h>
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        static float x[NET_INPUT0_COUNT], y[NET_OUTPUT0_COUNT];
        void parallel_for(void *pool, ingot_task task, void *context, size_t count) {
          void *frames[16];
          backtrace_symbols_fd(frames, backtrace(frames, 16), STDOUT_FILENO);
          task(context, 0, count);
        }
        int main(void) { return net_run_parallel(x, y, workspace, parallel_for, NULL); }""")
    compiler, emulator = TOOLCHAINS[target]
    run(compiler, "-funwind-tables", "-rdynamic", "-Wl,--fatal-warnings", "main.c", "net.o", cwd=tmp_path)
    assert re.search(r"\(net_run_parallel\+.*\(main\+", run(*emulator, tmp_path / "a.out").stdout, re.DOTALL)


@pytest.mark.parametrize("flags", [[], ["-bundle-api=static"], ["-mcpu=x86-64-v2,x86-64-v3"]], ids=str)
def test_x86_object_keeps_ibt_and_shadow_stacks_enabled(float_network, flags, tmp_path):
    float_network.compile(tmp_path, *flags)
    run("ld", "-shared", "-z", "cet-report=error", "net.o", "-o", "library.so", cwd=tmp_path)
    assert "IBT, SHSTK" in run("readelf", "-n", tmp_path / "library.so").stdout
    first_instructions = dict(re.findall(r"<(net\w*)>:\n.*:\s+(\w+)", disassemble(tmp_path)))
    assert set(first_instructions.values()) == {"endbr64"}


def test_aarch64_object_runs_with_bti_and_pac_enforced(float_network, tmp_path):
    float_network.compile(tmp_path, "-mcpu=cortex-a76")
    (tmp_path / "main.c").write_text("""
        #include "net.h"
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        static float x[NET_INPUT0_COUNT], y[NET_OUTPUT0_COUNT], z[NET_OUTPUT1_COUNT];
        static int task_count;
        static void parallel_for(void *pool, ingot_task task, void *context, size_t count) {
          task(context, 0, count);
          ++task_count;
        }
        void _start(void) {
          __typeof__(net_run_parallel) *volatile entry = net_run_parallel;
          long status = entry(x, y, z, workspace, parallel_for, 0) || task_count == 0;
          __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(status) : "x0", "x8");
        }""")
    flags = ["-mbranch-protection=standard", "-ffreestanding", "-nostdlib", "-static", "-Wl,--fatal-warnings"]
    run("aarch64-linux-gnu-gcc", *flags, "main.c", "net.o", cwd=tmp_path)
    assert "BTI, PAC" in run("readelf", "-n", tmp_path / "a.out").stdout
    run("qemu-aarch64", "-cpu", "max", tmp_path / "a.out")


@pytest.mark.parametrize("triple", ["x86_64-windows-msvc", "x86_64-windows-gnu", "aarch64-windows-msvc"])
def test_windows_object_has_unwind_tables_and_probes_large_frames(triple, tmp_path):
    # The entry point's array of 600 pointers is larger than a page.
    names = [f"x{k}" for k in range(600)]
    inputs = ", ".join(f"float[1] {name}" for name in names)
    graph = f"g ({inputs}) => (float[600] y) {{ y = Concat<axis=0>({', '.join(names)}) }}"
    summary = compile_bundle(save_model(tmp_path / "m.onnx", graph), tmp_path, f"-target={triple}")
    assert "net_run" in run("llvm-readobj-22", "--unwind", tmp_path / "net.o").stdout
    assert "chkstk" in disassemble(tmp_path)
    assert re.search(r"calls .*chkstk", summary)


def test_bare_metal_object_has_no_unwind_tables(float_network, tmp_path):
    float_network.compile(tmp_path, "-target=aarch64-none-elf")
    assert not re.search("eh_frame|gnu.property", run("readelf", "-SW", tmp_path / "net.o").stdout)


def test_x86_64_alone_links_with_the_system_compiler(float_network, tmp_path):
    float_network.compile(tmp_path, "-target=x86_64")
    source = '#include "net.h"\nint main(void) { return !net_cpu_supported(); }\n'
    run_program(tmp_path, source, "-pie", "-Wl,--fatal-warnings")


@pytest.mark.parametrize(
    ("feature", "pattern"),
    [("+reserve-x18", r"\b[wx]18\b"), ("-neon", r"\bv\d+\.4s\b"), ("-fp-armv8", r"\b[vqs]\d+\b")],
)
def test_aarch64_constraint_removes_registers(float_network, feature, pattern, tmp_path):
    float_network.compile(tmp_path, "-mcpu=cortex-a76")
    assert re.search(pattern, disassemble(tmp_path))
    float_network.compile(tmp_path, "-mcpu=cortex-a76", f"-mattr={feature}")
    assert not re.search(pattern, disassemble(tmp_path))
    assert all(name.startswith("__") for name in run("llvm-nm-22", "-uj", tmp_path / "net.o").stdout.split())


@pytest.mark.parametrize("feature", ["+reserve-x18", "+strict-align", "-neon", "-fp-armv8"])
def test_aarch64_constraint_keeps_int8_bit_exact(int8_network, feature, tmp_path):
    assert_outputs_match(int8_network.run_on("cortex-a76", tmp_path, f"-mattr={feature}").outputs, int8_network.outputs)


def test_aarch64_strict_align_copies_bytes_singly(tmp_path):
    model = save_model(tmp_path / "m.onnx", "g (uint8[16] x) => (uint8[16] y) { y = Identity(x) }")
    x = np.arange(16, dtype=np.uint8)
    for flags, has_wide_load in ([], True), (["-mattr=+strict-align"], False):
        assert_outputs_match(run_on("cortex-a53", model, [x], [x], tmp_path, *flags).outputs, [x])
        assert bool(re.search(r"ldr\s+q\d+, \[x", disassemble(tmp_path))) == has_wide_load
