"""What firmware does to save RAM. Where the header allows it, the harness also runs the bundle in place."""

import numpy as np
import onnx
import pytest

from bundles import run_program
from devices import run_on
from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_onnxruntime


def add_dense(m, x, inputs, outputs):
    return m.op("Relu", m.op("MatMul", x, m.array((inputs, outputs))))


def build_autoencoder(m):
    x = add_dense(m, add_dense(m, add_dense(m, m.floats(1, 64), 64, 16), 16, 32), 32, 16)
    m.output("MatMul", x, m.array((16, 64)))


def build_late_input_use(m):
    x = m.floats(8, 8)
    m.output("MatMul", add_dense(m, add_dense(m, x, 8, 8), 8, 8), x)


def run_in_float(build, directory):
    build(m := ModelBuilder(17))
    onnx.save(m.model(), model := directory / "model.onnx")
    inputs = list(m.inputs.values())
    expected = run_onnxruntime(model, inputs)
    result = run_on("cortex-m55", model, inputs, expected, directory)
    assert_outputs_match(result.outputs, expected, 100)
    return result.macros


def test_an_output_holds_temporaries(tmp_path):
    macros = run_in_float(build_autoencoder, tmp_path)
    assert (macros["IN_PLACE"], macros["WORKSPACE_SIZE"]) == (1, 16 * 4)


@pytest.mark.parametrize(
    ("build", "in_place"),
    [
        pytest.param(lambda m: m.output("Tanh", m.floats(9, 7)), 1, id="elementwise"),
        pytest.param(lambda m: m.output("Transpose", m.floats(9, 9)), 0, id="transpose"),
        pytest.param(lambda m: m.output("MatMul", m.floats(3, 20), m.array((20, 20))), 0, id="single matmul"),
        pytest.param(build_late_input_use, 0, id="late use"),
    ],
)
def test_in_place_macro(build, in_place, tmp_path):
    assert run_in_float(build, tmp_path)["IN_PLACE"] == in_place


def test_max_ram_output_is_bit_exact_on_threads(int8_network, tmp_path):
    int8_network.compile(tmp_path, f"-max-ram={int8_network.find_min_ram(tmp_path) + 4000}")
    source = """
        #include "net.h"
        #include "ingot_thread_pool.h"
        #include <stdio.h>
        static uint8_t image[NET_INPUT0_COUNT], outputs[NET_OUTPUT0_COUNT + NET_OUTPUT1_COUNT];
        static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE];
        int main(void) {
          ingot_pool pool;
          if (fread(image, sizeof image, 1, stdin) != 1) return 1;
          ingot_pool_start(&pool, 3);
          int status = net_run_parallel(image, outputs, outputs + NET_OUTPUT0_COUNT, workspace, ingot_pool_for, &pool);
          ingot_pool_stop(&pool);
          fwrite(outputs, sizeof outputs, 1, stdout);
          return status;
        }"""
    stdout = run_program(tmp_path, source, "-pthread", stdin=int8_network.inputs[0].tobytes())
    assert stdout == np.concatenate(int8_network.outputs, axis=None).tobytes()
