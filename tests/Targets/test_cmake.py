"""ingot_add_bundle, with the build tree's model-compiler: toolchains and rebuilds."""

import os
import re

import numpy as np
import onnx
import pytest

from bundles import make_normal_array, save_model
from devices import DEVICES, FIRMWARE
from support import BIN, ROOT, run

GRAPH = "g (float[1, 8] x, double[2] d) => (float[1, 8] y, double[2] e) { y = MatMul(x, w) e = Mul(d, d) }"

PROJECT = f"""
    cmake_minimum_required(VERSION 3.20)
    project(Test C)
    add_executable(Ingot::model-compiler IMPORTED)
    set_target_properties(Ingot::model-compiler PROPERTIES IMPORTED_LOCATION "{BIN}/model-compiler")
    include("{ROOT}/cmake/IngotAddBundle.cmake")
"""

MAIN = """
    #include "net.h"
    static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
    static float x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, y[8];
    static double d[2] = {3, 0.5}, e[2];
    int main(void) { return net_run(x, d, y, e, workspace) || y[7] != 36 || e[0] != 9 || e[1] != 0.25; }
"""


def build_project(directory, commands, *cmake_flags, generator="Ninja"):
    """Returns the output of the build."""
    (directory / "CMakeLists.txt").write_text(PROJECT + commands)
    run("cmake", "-S", directory, "-B", directory / "build", "-G", generator, *cmake_flags)
    return run("cmake", "--build", directory / "build").stdout


def cross_compile(directory, compiler, flags, commands="ingot_add_bundle(net MODEL m.onnx)", *cmake_flags):
    save_model(directory / "m.onnx", GRAPH, w=np.ones((8, 8), np.float32))
    (directory / "main.c").write_text(MAIN)
    toolchain = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    toolchain += [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={flags}"]
    return build_project(directory, commands, *toolchain, *cmake_flags)


def link_image(directory, compiler, flags, *sources):
    options = [*flags.split(), "-O1", "-ffreestanding", "-nostdlib", "-Ibuild/net.bundle", f"-I{FIRMWARE}"]
    run(compiler, *options, *sources, "main.c", "build/libnet.a", "-lgcc", "-o", "image", cwd=directory)
    return directory / "image"


def get_needed_features(build_output):
    return set(re.search(r"needs +(.*)", build_output)[1].split())


@pytest.mark.parametrize(
    ("flags", "board", "present", "absent"),
    [
        ("-mcpu=cortex-m4 -mthumb", "cortex-m4", "dsp", "vfp2sp"),
        ("-march=armv7e-m -mthumb", "cortex-m4", "dsp", "vfp2sp"),
        ("-mcpu=cortex-m7 -mfpu=fpv5-sp-d16 -mfloat-abi=hard", "cortex-m7", "fp-armv8d16sp", "fp64"),
        ("-mcpu=cortex-m7 -mfpu=fpv4-sp-d16 -mfloat-abi=softfp", "cortex-m4", "vfp4d16sp", "fp-armv8d16sp"),
        ("-mcpu=cortex-m33+nodsp", "cortex-m33", "thumb2", "dsp"),
        ("-march=armv8.1-m.main+mve.fp -mfloat-abi=hard", "cortex-m55", "mve.fp", "fp64"),
    ],
)
def test_gcc_for_cortex_m(flags, board, present, absent, tmp_path):
    features = get_needed_features(cross_compile(tmp_path, "arm-none-eabi-gcc", flags))
    assert present in features
    assert absent not in features
    image = link_image(tmp_path, "arm-none-eabi-gcc", flags, FIRMWARE / "cortex_m.c", "-T", FIRMWARE / "cortex_m.ld")
    run(*DEVICES[board].emulator, image, input="")


@pytest.mark.parametrize(
    ("architecture", "abi", "cpu"),
    [
        ("rv32imafc", "ilp32f", "rv32,d=false"),
        ("rv32imafdc", "ilp32f", "rv32"),
        ("rv32im", "ilp32", "rv32,c=false,f=false,d=false"),
        ("rv64imafdc", "lp64d", "rv64"),
    ],
)
def test_gcc_for_risc_v(architecture, abi, cpu, tmp_path):
    compiler, flags = "riscv64-unknown-elf-gcc", f"-march={architecture} -mabi={abi} -mno-relax"
    cross_compile(tmp_path, compiler, flags)
    run(f"qemu-riscv{cpu[2:4]}", "-cpu", cpu, link_image(tmp_path, compiler, flags, ROOT / "utils/devices/linux.c"))


def test_gcc_for_32_bit_x86(tmp_path):
    save_model(tmp_path / "m.onnx", GRAPH, w=np.ones((8, 8), np.float32))
    (tmp_path / "main.c").write_text(MAIN)
    flags = ["-DCMAKE_C_FLAGS=-m32", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    assert get_needed_features(build_project(tmp_path, "ingot_add_bundle(net MODEL m.onnx)", *flags)) == {"sse2"}
    sources = ["-static", "-fno-stack-protector", "-Ibuild/net.bundle", f"-I{FIRMWARE}", ROOT / "utils/devices/linux.c"]
    run("cc", "-m32", "-ffreestanding", "-nostdlib", *sources, "main.c", "build/libnet.a", cwd=tmp_path)
    run("qemu-i386", "-cpu", "pentium3,+sse2", tmp_path / "a.out")


def test_options_from_generator_expressions_and_configurations(tmp_path):
    commands = """
        add_compile_options($<$<COMPILE_LANGUAGE:C>:-mcpu=cortex-m7>)
        ingot_add_bundle(net MODEL m.onnx)
        target_compile_options(net PRIVATE "SHELL:-mfpu=fpv5-sp-d16 -mthumb")"""
    configuration = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-mfloat-abi=hard"]
    output = cross_compile(tmp_path, "arm-none-eabi-gcc", "", commands, *configuration)
    assert re.search(r"thumbv7em-.*none-eabihf, cortex-m7", output)
    assert "fp64" not in get_needed_features(output)


def test_cpu_argument_replaces_the_toolchains_cpu_but_not_its_constraints(tmp_path):
    commands = "ingot_add_bundle(net MODEL m.onnx CPU cortex-a76 FLAGS -llvm-save-asm)"
    output = cross_compile(tmp_path, "aarch64-linux-gnu-gcc", "-mcpu=cortex-a53 -ffixed-x18 -mstrict-align", commands)
    assert get_needed_features(output) == {"neon", "dotprod"}
    [response_file] = (tmp_path / "build/net.bundle").glob("*.rsp")
    assert "-mattr=+reserve-x18,+strict-align" in response_file.read_text()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_bundle_is_rebuilt_when_a_file_that_the_compiler_read_changes(generator, tmp_path):
    graph = "g (float[1, 8] x, float[1, 8] b) => (float[1, 8] y) { p = MatMul(x, w) y = Add(p, b) }"
    model = onnx.load(save_model(tmp_path / "m.onnx", graph, w=make_normal_array(8, 8)))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="my weights.bin", size_threshold=0)
    np.save(tmp_path / "b.npy", make_normal_array(1, 8))
    commands = "ingot_add_bundle(net MODEL m.onnx FLAGS -constant-input=b,b.npy)"
    assert "Compiling the model" in build_project(tmp_path, commands, generator=generator)
    for name in "my weights.bin", "b.npy":
        assert "Compiling the model" not in run("cmake", "--build", tmp_path / "build").stdout
        os.utime(tmp_path / name)
        assert "Compiling the model" in run("cmake", "--build", tmp_path / "build").stdout
