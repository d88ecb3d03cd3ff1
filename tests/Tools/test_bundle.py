"""Bundles, linked with plain cc as a user would."""

import ctypes
import json
import os
import re
import sys

import numpy as np
import onnx
import pytest

from bundles import compile_bundle, make_normal_array, run_guarded, run_program, save_model
from case_directories import CASE_DIRS, prepare_case_flags, read_case_settings
from random_graphs.generator import Generator
from support import FASHION, ROOT, assert_outputs_match, load_numbered_arrays, run, run_model, run_onnxruntime, run_tool


@pytest.mark.parametrize("case", CASE_DIRS, ids=lambda case: case.name)
def test_cases_access_only_their_buffers(case, tmp_path):
    compile_bundle(case / "model.onnx", tmp_path, *prepare_case_flags(case, tmp_path))
    inputs, expected = load_numbered_arrays(case / "inputs"), load_numbered_arrays(case / "expected")
    assert_outputs_match(run_guarded(tmp_path, inputs, expected), expected, read_case_settings(case)["min_sqnr_db"])
    run_guarded(tmp_path, [make_extreme_values(array) for array in inputs], expected)
    assert run("nm", "-u", tmp_path / "net.o").stdout == ""


@pytest.mark.parametrize("flags", [[], ["-optimize=size"], ["-mcpu=x86-64"]], ids=str)
@pytest.mark.parametrize("quantized", [False, True], ids=["float", "int8"])
def test_bundle_is_self_contained_and_matches_onnx_runtime(quantized, flags, fashion_mnist_samples, profile, tmp_path):
    summary = compile_bundle(FASHION, tmp_path, *flags, *[f"-load-profile={profile}"] * quantized)
    assert re.search(r"int8 +100.0%" if quantized else r"int8 +0%", summary)
    assert run("nm", "-u", tmp_path / "net.o").stdout == ""
    assert not re.search(r"\.(data|bss)\S* +[1-9]", run("size", "-A", tmp_path / "net.o").stdout)
    inputs = [fashion_mnist_samples[0][:1]]
    expected = run_onnxruntime(FASHION, inputs)
    assert_outputs_match(run_guarded(tmp_path, inputs, expected), expected, 20 if quantized else 80)


def assert_reproducible(model, directory, *flags):
    """Leaves the bundle "net" in `directory`/a."""

    def compile_files(output_directory, **environment):
        command = ["-m", model, f"-emit-bundle={output_directory}", "-network-name=net", *flags]
        run_tool("model-compiler", *command, env=os.environ | environment)
        return {file.name: file.read_bytes() for file in output_directory.iterdir()}

    # The second run's heap holds other garbage, and has its blocks in another order.
    perturbed = compile_files(directory / "b", MALLOC_PERTURB_="90", MALLOC_MMAP_THRESHOLD_="256")
    assert compile_files(directory / "a") == perturbed


def make_extreme_values(array):
    """Runs of each extreme, long enough to fill a vector, and then a mixture of them."""
    if array.dtype.kind != "f":
        return array
    values = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, -0.0])
    return np.resize(np.concatenate([values.repeat(19), np.tile(values, 19)]), array.shape).astype(array.dtype)


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_are_reproducible_and_survive_extreme_inputs(seed, tmp_path):
    case = Generator(seed, ["float", "qdq"][seed % 2]).case()
    onnx.save(case.model(), tmp_path / "m.onnx")
    assert_reproducible(tmp_path / "m.onnx", tmp_path)
    run_guarded(tmp_path / "a", [make_extreme_values(x.value) for x in case.inputs()], [x.value for x in case.outputs])


def test_int8_gives_finite_scores_for_extreme_inputs(fashion_mnist_samples, profile, tmp_path):
    compile_bundle(FASHION, tmp_path, f"-load-profile={profile}")
    [scores] = run_guarded(
        tmp_path, [make_extreme_values(fashion_mnist_samples[0][:1])], [np.empty((1, 10), np.float32)]
    )
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    "flags", [[], ["-mcpu=x86-64-v2,x86-64-v3"], ["-mcpu=cortex-m4"], ["-bundle-api=static"]], ids=str
)
@pytest.mark.parametrize("quantized", [False, True], ids=["float", "int8"])
def test_compilation_is_reproducible(quantized, flags, profile, tmp_path):
    assert_reproducible(FASHION, tmp_path, *flags, *[f"-load-profile={profile}"] * quantized)


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("c++", "-std=c++11")], ids=["c99", "c++11"])
def test_two_bundles_and_many_threads_share_a_program(compiler, fashion_mnist_samples, profile, tmp_path):
    compile_bundle(FASHION, tmp_path, name="exact")
    compile_bundle(FASHION, tmp_path, f"-load-profile={profile}", name="small")
    source = """
        #include "exact.h"
        #include "small.h"
        #include "ingot_thread_pool.h"
        #include <stdio.h>
        static float image[784], scores[4][10];
        static char first[EXACT_WORKSPACE_SIZE] __attribute__((aligned(EXACT_WORKSPACE_ALIGN)));
        static char second[SMALL_WORKSPACE_SIZE] __attribute__((aligned(SMALL_WORKSPACE_ALIGN)));
        static char third[SMALL_WORKSPACE_SIZE] __attribute__((aligned(SMALL_WORKSPACE_ALIGN)));
        static void *repeat(void *workspace) {
          for (int i = 0; i < 50; ++i) small_run(image, scores[workspace == second ? 1 : 2], workspace);
          return NULL;
        }
        int main(void) {
          pthread_t thread;
          ingot_pool pool;
          if (fread(image, sizeof image, 1, stdin) != 1 || !exact_cpu_supported()) return 1;
          int status = exact_run(image, scores[0], first) | pthread_create(&thread, NULL, repeat, second);
          repeat(third);
          pthread_join(thread, NULL);
          ingot_pool_start(&pool, 3);
          status |= small_run_parallel(image, scores[3], second, ingot_pool_for, &pool);
          ingot_pool_stop(&pool);
          fwrite(scores, sizeof scores, 1, stdout);
          return status;
        }"""
    inputs = [fashion_mnist_samples[0][:1]]
    stdout = run_program(tmp_path, source, "-pthread", compiler=compiler, stdin=inputs[0].tobytes())
    exact, *small = np.frombuffer(stdout, np.float32).reshape(4, 1, 10)
    assert_outputs_match([exact], run_onnxruntime(FASHION, inputs))
    np.testing.assert_array_equal(small, run_model(FASHION, inputs, f"-load-profile={profile}") * 3)


def test_converted_placeholders_have_their_scales_in_the_header(fashion_mnist_samples, profile, tmp_path):
    compile_bundle(FASHION, tmp_path, f"-load-profile={profile}", "-convert-placeholders")
    macros = {
        name: float(value) for name, value in re.findall(r"NET_(\w+) ([-+.e\d]+)", (tmp_path / "net.h").read_text())
    }
    image = fashion_mnist_samples[0][:1]
    levels = (image / macros["INPUT0_SCALE"] + macros["INPUT0_ZERO_POINT"]).round().clip(0, 255).astype(np.uint8)
    [scores] = run_guarded(tmp_path, [levels], [np.empty((1, 10), np.uint8)])
    dequantized = (scores.astype(np.float32) - macros["OUTPUT0_ZERO_POINT"]) * macros["OUTPUT0_SCALE"]
    assert_outputs_match([dequantized], run_onnxruntime(FASHION, [image]), 20)


def test_data_dependent_output_returns_its_shape(tmp_path):
    compile_bundle(save_model(tmp_path / "m.onnx", "g (float[5] x) => (int64[1, n] y) { y = NonZero(x) }"), tmp_path)
    source = """
        #include "net.h"
        #include <stdio.h>
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        int main(void) {
          float x[] = {0, 7, 0, 0, 2};
          int64_t y[NET_OUTPUT0_COUNT], shape[2];
          int status = net_run(x, y, shape, workspace);
          printf("%dx%d: %d %d", (int)shape[0], (int)shape[1], (int)y[0], (int)y[1]);
          return status;
        }"""
    assert run_program(tmp_path, source) == b"1x2: 1 4"


@pytest.fixture
def dense_model(tmp_path):
    graph = "g (float[N, 256] x) => (float[N, 256] y) { y = MatMul(x, w) }"
    return save_model(tmp_path / "dense.onnx", graph, w=make_normal_array(256, 256))


def test_symbol_values_share_their_weights(dense_model, tmp_path):
    compile_bundle(dense_model, tmp_path, "-onnx-define-symbol=N,7,8")
    assert (tmp_path / "net.o").stat().st_size < 1.2 * 256 * 256 * 4
    source = """
        #include "net.h"
        #include <stdio.h>
        static _Alignas(64) char workspace[NET_N7_WORKSPACE_SIZE + NET_N8_WORKSPACE_SIZE];
        static float x[NET_N8_INPUT0_COUNT], y[NET_N7_OUTPUT0_COUNT + NET_N8_OUTPUT0_COUNT];
        int main(void) {
          return fread(x, sizeof x, 1, stdin) != 1 || net_N7_run(x, y, workspace) ||
                 net_N8_run(x, y + NET_N7_OUTPUT0_COUNT, workspace) || fwrite(y, sizeof y, 1, stdout) != 1;
        }"""
    x = make_normal_array(8, 256, seed=1)
    y = np.frombuffer(run_program(tmp_path, source, stdin=x.tobytes()), np.float32).reshape(15, 256)
    assert_outputs_match([y[:7], y[7:]], run_onnxruntime(dense_model, [x[:7]]) + run_onnxruntime(dense_model, [x]))


def test_each_cpu_gets_its_best_variant(fashion_mnist_samples, profile, tmp_path):
    compile_bundle(FASHION, tmp_path, f"-load-profile={profile}", "-mcpu=x86-64-v2,x86-64-v4,x86-64-v3")
    assert run("nm", "-u", tmp_path / "net.o").stdout == ""
    source = """
        #include "net.h"
        #include <stdio.h>
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        int main(void) {
          float image[784], scores[10];
          for (int i = 0; i < 784; ++i) image[i] = (float)(i % 11) / 10;
          if (!net_cpu_supported()) return printf("none %d", net_run(image, scores, workspace)) < 0;
          int status = net_run(image, scores, workspace);
          printf("%s", net_select(net_detect_cpu())->cpu);
          for (int i = 0; i < 10; ++i) printf(" %.9g", scores[i]);
          return status;
        }"""
    run_program(tmp_path, source)
    image = (np.arange(784, dtype=np.float32) % 11 / 10).reshape(1, 1, 28, 28)
    expected = run_model(FASHION, [image], f"-load-profile={profile}", "-backend=Interpreter")
    for cpu, variant in [("Nehalem", "x86-64-v2"), ("Haswell", "x86-64-v3")]:
        selected, *scores = run("qemu-x86_64", "-cpu", cpu, tmp_path / "main").stdout.split()
        assert selected == variant
        assert_outputs_match([np.float32([scores])], expected)
    assert run("qemu-x86_64", "-cpu", "core2duo", tmp_path / "main").stdout == "none -1"


def test_arm_variants_follow_what_linux_reports(profile, tmp_path):
    compile_bundle(FASHION, tmp_path, f"-load-profile={profile}", "-mcpu=neoverse-v1,cortex-a53,cortex-a76")
    # The program is freestanding, and reads the kernel's auxiliary vector itself.
    (tmp_path / "sys").mkdir()
    (tmp_path / "sys/auxv.h").write_text("enum { AT_HWCAP = 16, AT_HWCAP2 = 26 }; long getauxval(long);")
    (tmp_path / "main.c").write_text("""
        #include "net.h"
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        static float image[784], scores[10];
        static long *vector;
        long getauxval(long key) {
          for (long *entry = vector; *entry; entry += 2) if (*entry == key) return entry[1];
          return 0;
        }
        int start(long *stack) {
          for (vector = stack + *stack + 2; *vector++;) {}
          return net_run(image, scores, workspace) ? 1 : net_select(net_detect_cpu())->cpu[8];
        }
        __asm__(".globl _start; _start: mov x0, sp; bl start; mov x8, 93; svc 0");""")
    flags = ["--target=aarch64-linux-gnu", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld", "-I."]
    run("clang-22", *flags, "main.c", "net.o", "-o", "main", cwd=tmp_path)
    for cpu, variant in [("cortex-a57", "cortex-a53"), ("neoverse-n1", "cortex-a76"), ("max", "neoverse-v1")]:
        run("qemu-aarch64", "-cpu", cpu, tmp_path / "main", status=ord(variant[8]))


@pytest.mark.parametrize("cpus", ["x86-64", "x86-64,x86-64-v3"])
def test_a_shared_library_loads_and_describes_itself(cpus, dense_model, tmp_path):
    compile_bundle(dense_model, tmp_path, "-emit-shared", f"-mcpu={cpus}")
    library = ctypes.CDLL(str(tmp_path / "net.so"))
    description = json.loads(ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, "net_description"))))
    assert description["inputs"] == [{"name": "x", "type": "float32", "shape": [1, 256], "dynamic": False}]
    assert [argument["role"] for argument in description["arguments"]] == ["input", "output", "workspace"]
    x, y = make_normal_array(1, 256, seed=1), np.empty((1, 256), np.float32)
    memory = np.empty(description["workspace_size"] + 64, np.uint8)
    workspace = memory[-memory.ctypes.data % 64 :]
    assert library.net_run(x.ctypes, y.ctypes, workspace.ctypes) == 0
    assert_outputs_match([y], run_onnxruntime(dense_model, [x]))


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("clang++-22", "-std=c++11", "-O2", "-Wno-deprecated")])
def test_header_returns_minus_one_on_an_older_cpu(compiler, dense_model, tmp_path):
    compile_bundle(dense_model, tmp_path, "-mcpu=haswell")
    symbols = run("nm", "-gj", tmp_path / "net.o").stdout.split()
    assert symbols == ["net_cpu_supported", "net_run", "net_run_parallel"]
    source = """
        #include "net.h"
        #include <stdio.h>
        static char workspace[NET_WORKSPACE_SIZE] __attribute__((aligned(NET_WORKSPACE_ALIGN)));
        static float x[256], y[256];
        int main(void) {
          int (*pointer)(const float *, float *, void *) = &net_run;
          printf("%d ", net_cpu_supported());
          printf("%d ", net_run(x, y, workspace));
          printf("%d ", pointer(x, y, workspace));
          printf("%d", net_run_parallel(x, y, workspace, NULL, NULL));
          return 0;
        }"""
    run_program(tmp_path, source, compiler=compiler)
    assert run("qemu-x86_64", "-cpu", "Haswell", tmp_path / "main").stdout == "1 0 0 0"
    assert run("qemu-x86_64", "-cpu", "Nehalem", tmp_path / "main").stdout == "0 -1 -1 -1"


def test_header_queries_the_cpu_once(dense_model, tmp_path):
    compile_bundle(dense_model, tmp_path)
    source = """
        #include "net.h"
        #include <stdio.h>
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        static float x[256], y[256];
        static int query_count;
        int __wrap_net_cpu_supported(void) { return ++query_count; }
        int main(void) {
          for (int i = 0; i < 10; ++i)
            if (net_run(x, y, workspace) || net_run_parallel(x, y, workspace, NULL, NULL)) return 1;
          return printf("%d", query_count) < 0;
        }"""
    assert run_program(tmp_path, source, "-Wl,--wrap=net_cpu_supported") == b"1"


def test_python_package_rejects_a_library_for_a_newer_cpu(dense_model, tmp_path):
    compile_bundle(dense_model, tmp_path, "-emit-shared", "-mcpu=haswell")
    command = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", "import ingot; ingot.Bundle('net.so')"]
    result = run(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT / "python")}, status=1)
    assert "this CPU lacks" in result.stderr


@pytest.mark.parametrize("idle_microseconds", [0, 200_000], ids=["spinning workers", "sleeping workers"])
def test_thread_pool_works_in_a_forked_child(idle_microseconds, tmp_path):
    source = """
        #include "ingot_thread_pool.h"
        #include <sys/wait.h>
        enum { COUNT = 30 };
        static int visits[COUNT];
        static pthread_t threads[COUNT];
        static ingot_pool pool;
        static void visit(void *context, size_t begin, size_t end) {
          for ((void)context; begin < end; ++begin) ++visits[begin], threads[begin] = pthread_self();
        }
        static int run_round(int expected_visits) {
          ingot_pool_for(&pool, visit, NULL, COUNT);
          for (int i = 0; i < COUNT; ++i) if (visits[i] != expected_visits) return 1;
          return 0;
        }
        int main(void) {
          if (ingot_pool_start(&pool, 3) != 3 || run_round(1)) return 1;
          usleep(IDLE_MICROSECONDS);
          for (int uses_pool = 0; uses_pool < 2; ++uses_pool) {
            int status;
            if (fork() == 0) {
              alarm(60);
              status = uses_pool && (run_round(2) || run_round(3) || pthread_equal(threads[0], threads[COUNT - 1]));
              ingot_pool_stop(&pool);
              return status;
            }
            if (wait(&status) < 0 || status != 0) return 2;
          }
          if (run_round(2)) return 3;
          ingot_pool_stop(&pool);
          return write(1, "done", 4) != 4;
        }"""
    flags = ["-pthread", "-D_DEFAULT_SOURCE", f"-DIDLE_MICROSECONDS={idle_microseconds}"]
    assert run_program(tmp_path, source, *flags) == b"done"


def save_model_with_external_data(directory, location):
    path = save_model(
        directory / "m.onnx", "g (float[1, 8] x) => (float[1, 8] y) { y = MatMul(x, w) }", w=make_normal_array(8, 8)
    )
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def test_make_reads_the_depfile(tmp_path):
    weights = tmp_path / "a $(error injected) #1: b.bin"
    model = save_model_with_external_data(tmp_path, weights.name)
    (tmp_path / "Makefile").write_text("out/m.o: ; @true\ninclude m.d\n")
    for _ in range(2):
        run_tool("model-compiler", "-m", model.name, "-emit-bundle=out", "-depfile=m.d", cwd=tmp_path)
    run("make", "--question", cwd=tmp_path)
    for path in weights, model:
        run("make", "--question", f"--what-if={path}", cwd=tmp_path, status=1)


def test_depfile_rejects_a_path_that_it_cannot_escape(tmp_path):
    model = save_model_with_external_data(tmp_path, "a;b")
    result = run_tool("model-compiler", "-m", model, "-emit-bundle=out", "-depfile=m.d", cwd=tmp_path, status=1)
    assert "-depfile: the path" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a;b", "m.onnx"]


@pytest.mark.parametrize("name", ["weights.bin", "Makefile", "out/m.h"])
def test_depfile_replaces_no_other_file(name, tmp_path):
    model = save_model_with_external_data(tmp_path, "weights.bin")
    (tmp_path / "Makefile").write_text("out/m.o out/m.h: \\\n  m.onnx\n\tmodel-compiler\n")
    compile_bundle(model, tmp_path / "out", name="m")
    contents = (tmp_path / name).read_bytes()
    result = run_tool("model-compiler", "-m", model, "-emit-bundle=out", f"-depfile={name}", cwd=tmp_path, status=1)
    assert "-depfile" in result.stderr
    assert (tmp_path / name).read_bytes() == contents
