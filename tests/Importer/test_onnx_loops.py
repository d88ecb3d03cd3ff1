"""Recurrent and control-flow operators against ONNX Runtime, beyond what the conformance cases cover."""

import numpy as np
import onnx
import pytest

from one_node import check_node, make_normal
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@pytest.mark.parametrize(
    "kind, step_count, attributes",
    [
        ("RNN", 5, {"activations": ["LeakyRelu", "Affine"], "activation_alpha": [0.3, 0.5], "activation_beta": [0.1]}),
        ("GRU", 5, {"clip": 0.7}),
        ("GRU", 5, {"linear_before_reset": 1}),
        ("GRU", 1, {"linear_before_reset": 1}),
        ("LSTM", 5, {"clip": 0.7}),
        ("LSTM", 5, {"input_forget": 1}),
        ("LSTM", 1, {}),
    ],
)
def test_bidirectional_with_every_operand(kind, step_count, attributes, tmp_path):
    rows, is_lstm = GATES[kind] * 6, kind == "LSTM"
    lengths = np.int32([5, 1, 3]) if step_count > 1 else None
    operands = [
        make_normal(step_count, 3, 4),
        make_normal(2, rows, 4),
        make_normal(2, rows, 6) / 3,
        make_normal(2, 2 * rows),
        lengths,
    ]
    operands += [
        make_normal(2, 3, 6),
        *([make_normal(2, 3, 6), make_normal(2, 18)] if is_lstm else []),
    ]
    attributes = attributes | {"direction": "bidirectional", "hidden_size": 6}
    check_node(tmp_path, kind, operands, constants=(1, 2, 3), results=2 + is_lstm, **attributes)


def save_graph(directory, graph):
    path = directory / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}'), path)
    return path


def check_graph(directory, graph, *runs):
    for inputs in runs:
        assert_outputs_match(
            run_model(save_graph(directory, graph), inputs), run_onnxruntime(save_graph(directory, graph), inputs)
        )


def test_branches_read_different_tensors_and_give_different_extents(tmp_path):
    graph = """g (bool c, float[2, 3] a, float[4, 2] b) => (float[?, ?] y) {
        y = If (c) <then_branch = t () => (float[2, 3] p) { p = Exp (a) },
                    else_branch = e () => (float[4, 2] q) { q = Neg (b) }>
    }"""
    check_graph(tmp_path, graph, *([np.array(c), make_normal(2, 3), make_normal(4, 2)] for c in (True, False)))


def test_data_dependent_loop_with_nested_if(tmp_path):
    graph = """g (float x, float limit) => (float last, float[?] seen) <float two = {2}> {
        go = Less (x, limit)
        last, seen = Loop ("", go, x) <body = b (int64 i, bool c, float v) => (bool more, float next, float old) {
            small = Less (v, two)
            next = If (small) <then_branch = t () => (float p) { p = Add (v, two) },
                               else_branch = e () => (float q) { q = Mul (v, v) }>
            more = Less (next, limit)
            old = Identity (v)
        }>
    }"""
    check_graph(tmp_path, graph, *([np.array(1, np.float32), np.array(limit, np.float32)] for limit in (100, 0)))


def test_carried_values_may_swap(tmp_path):
    graph = """g (int64 n, float[3] x, float[3] y) => (float[3] u, float[3] v) <bool yes = {1}> {
        u, v = Loop (n, yes, x, y) <body = b (int64 i, bool c, float[3] p, float[3] q) => (bool d, float[3] r, float[3] s) {
            d = Identity (c)
            r = Identity (q)
            s = Identity (p)
        }>
    }"""  # noqa: E501
    check_graph(tmp_path, graph, [np.array(3), make_normal(3), make_normal(3)])


GROWING_LOOP = """g (int64 n, float[1] x) => (float[?] y) <bool yes = {1}> {
    y = Loop (n, yes, x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
        d = Identity (c)
        w = Concat <axis = 0> (v, x)
    }>
}"""


def test_loop_with_changing_shapes_is_unrolled(tmp_path):
    check_graph(tmp_path, GROWING_LOOP, [np.array(3), make_normal(1)])
    message = run_tool(
        "model-compiler", "-m", save_graph(tmp_path, GROWING_LOOP), f"-emit-bundle={tmp_path}", status=1
    ).stderr
    assert "-constant-input=n" in message


def test_scan_along_other_axes_and_backwards(tmp_path):
    graph = """g (float[2] start, float[2, 5] x) => (float[2] total, float[2, 5] y) {
        total, y = Scan (start, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] sum, float[2] row) => (float[2] next, float[2] out) {
                next = Add (sum, row)
                out = Mul (sum, row)
            }>
    }"""
    check_graph(tmp_path, graph, [make_normal(2), make_normal(2, 5)])


@pytest.mark.parametrize("batch", [1, 2])
def test_silero_vad(batch, test_data):
    model = test_data / "models/onnx/silero-vad-16k.onnx"
    inputs = [make_normal(batch, 576) / 4, make_normal(2, batch, 128) / 4, np.array(16000)]
    (probability, state), (expected_probability, expected_state) = (
        run_model(model, inputs),
        run_onnxruntime(model, inputs),
    )
    assert_outputs_match([state], [expected_state])
    # ONNX Runtime's sigmoid has a small absolute error, not a small relative one, and this is near 0.
    np.testing.assert_allclose(probability, expected_probability, atol=2e-7, rtol=1e-4)
