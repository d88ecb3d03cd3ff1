"""Programs and command lines written for Glow."""

import numpy as np
import onnx
import pytest

from bundles import compile_bundle, make_normal_array, run_program, save_model
from support import FASHION, assert_outputs_match, run, run_onnxruntime, run_tool


@pytest.fixture
def model(tmp_path):
    graph = "g (float[1, 5] x) => (float[1, 3] y) { y = MatMul(x, w) }"
    model = onnx.load(save_model(tmp_path / "m.onnx", graph, w=make_normal_array(5, 3)))
    model.graph.input[0].name = model.graph.node[0].input[0] = "gpu_0/data"
    model.graph.output[0].name = model.graph.node[0].output[0] = "473"
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def check_program(model, directory, source, **options):
    assert run("nm", "-u", directory / "net.o").stdout == ""
    x = make_normal_array(1, 5, seed=1)
    y = np.frombuffer(run_program(directory, source, stdin=x.tobytes(), **options), np.float32)
    assert_outputs_match([y[None]], run_onnxruntime(model, [x]))


def test_static_api(model, tmp_path):
    compile_bundle(model, tmp_path, "-backend=CPU", "-bundle-api=static", "-main-entry-name=run")
    source = """
        #include "net.h"
        #include <stdio.h>
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t constants[NET_CONSTANT_MEM_SIZE] = {
        #include "net.weights.txt"
        };
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t mutables[NET_MUTABLE_MEM_SIZE];
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t activations[NET_ACTIVATIONS_MEM_SIZE];
        int main(void) {
          return fread(GLOW_GET_ADDR(mutables, NET_gpu_0_data), 4, 5, stdin) != 5 ||
                 run(constants, mutables, activations) != GLOW_SUCCESS ||
                 fwrite(GLOW_GET_ADDR(mutables, NET_A473), 4, 3, stdout) != 3;
        }"""
    check_program(model, tmp_path, source)


@pytest.mark.parametrize("compiler", [("cc", "-std=c11"), ("c++", "-std=c++17")], ids=["c", "c++"])
def test_dynamic_api(compiler, model, tmp_path):
    compile_bundle(model, tmp_path, "-bundle-api=dynamic")
    source = """
        #include "net.h"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        static uint8_t *allocate(uint64_t bytes) { return (uint8_t *)aligned_alloc(net_config.alignment, bytes); }
        static const SymbolTableEntry *find_symbol(const char *name) {
          for (uint64_t i = 0; i < net_config.numSymbols; ++i)
            if (!strcmp(net_config.symbolTable[i].name, name) && net_config.symbolTable[i].kind == 1)
              return &net_config.symbolTable[i];
          abort();
        }
        int main(void) {
          uint8_t *constants = allocate(net_config.constantWeightVarsMemSize);
          uint8_t *mutables = allocate(net_config.mutableWeightVarsMemSize);
          const SymbolTableEntry *x = find_symbol("gpu_0_data"), *y = find_symbol("A473");
          FILE *weights = fopen("net.weights.bin", "rb");
          return fread(constants, net_config.constantWeightVarsMemSize, 1, weights) != 1 || fgetc(weights) != EOF ||
                 fread(mutables + x->offset, 4, x->size, stdin) != 5 ||
                 net(constants, mutables, allocate(net_config.activationsMemSize)) != GLOW_SUCCESS ||
                 fwrite(mutables + y->offset, 4, y->size, stdout) != 3;
        }"""
    check_program(model, tmp_path, source, compiler=compiler)


@pytest.mark.parametrize("compiler", [("cc", "-std=c11"), ("clang++-22", "-std=c++17", "-Wno-deprecated")])
def test_entry_returns_minus_one_on_an_older_cpu(compiler, model, tmp_path):
    compile_bundle(model, tmp_path, "-bundle-api=static", "-main-entry-name=run", "-mcpu=haswell")
    source = """
        /* The entry's name must not become a macro. */
        static struct { int run; } statuses;
        #include "net.h"
        #include <stdio.h>
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t constants[NET_CONSTANT_MEM_SIZE];
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t mutables[NET_MUTABLE_MEM_SIZE];
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t activations[NET_ACTIVATIONS_MEM_SIZE];
        int main(void) {
          statuses.run = run(constants, mutables, activations);
          return printf("%d", statuses.run) < 0;
        }"""
    run_program(tmp_path, source, compiler=compiler)
    assert run("qemu-x86_64", "-cpu", "Haswell", tmp_path / "main").stdout == "0"
    assert run("qemu-x86_64", "-cpu", "Nehalem", tmp_path / "main").stdout == "-1"


def test_classifier_prints_glows_format_and_counts_misses(fashion_mnist_samples, image_directory):
    files = [image_directory / "00.png", image_directory / "01.png", image_directory / "02.png"]
    scores = [run_onnxruntime(FASHION, [image[None]])[0][0] for image in fashion_mnist_samples[0][:3]]
    ranks = [np.argsort(-row) for row in scores]
    labels = [ranks[0][1], ranks[1][2], ranks[2][2]]
    flags = ["-image-mode=0to1", "-topk=2", "-compute-softmax", f"-expected-labels={','.join(map(str, labels))}"]
    stdout = run_tool("image-classifier", *files, f"-m={FASHION}", *flags, status=2).stdout

    expected = f"Model: {FASHION.parent}\nRunning 1 thread(s).\n"
    for file, row, (first, second, *_), label in zip(files, scores, ranks, labels, strict=True):
        probabilities = np.exp(row) / np.exp(row).sum()
        expected += f" File: {file}\tLabel-K1: {first} (probability: {probabilities[first]:.4f})\n"
        expected += f"\t\t\t\t\t\tLabel-K2: {second} (probability: {probabilities[second]:.4f})\n"
        if label != second:
            expected += f" File: {file} doesn't match index: {label} in the top 2 pairs\n"
    assert stdout == expected


def test_classifier_profiles_and_compiles(image_directory, profile, tmp_path):
    name = onnx.load(FASHION).graph.input[0].name
    command = ["image-classifier", *sorted(image_directory.glob("*.png")), "-image-mode=0to1", f"-m={FASHION.parent}"]
    stdout = run_tool(*command, f"-model-input-name={name}", f"-dump-profile={tmp_path}/p.yaml").stdout
    assert "File:" not in stdout
    assert (tmp_path / "p.yaml").read_bytes() == profile.read_bytes()
    run_tool(*command, f"-load-profile={profile}", f"-emit-bundle={tmp_path}/a")
    compile_bundle(FASHION, tmp_path / "b", f"-load-profile={profile}", name="fashion")
    assert (tmp_path / "a/fashion.o").read_bytes() == (tmp_path / "b/fashion.o").read_bytes()


def test_runner_prints_a_model_without_inputs(tmp_path):
    model = save_model(tmp_path / "m.onnx", "g () => (float[1, 2] y) { y = Neg(w) }", w=np.float32([[1, -2.5]]))
    assert run_tool("model-runner", "-m", model).stdout == (
        f"Model: {model}\nshape: ( 1 2 )\nelemkind: float\n"
        "max: 2.50000  min: -1.00000  avg: 0.75000\n[-1.00000, 2.50000]\n"
    )


@pytest.mark.parametrize(("relocation", "is_absolute"), [("pic", False), ("static", True)])
def test_relocation_model(relocation, is_absolute, model, tmp_path):
    compile_bundle(model, tmp_path, "-target=x86_64-linux-gnu", f"-relocation-model={relocation}")
    assert ("R_X86_64_32" in run("readelf", "-r", tmp_path / "net.o").stdout) == is_absolute
