"""Sequences, optionals and provable trip counts, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from bundles import make_normal_array
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3}, int64 last = {-1},
                int64 unlimited = {9223372036854775807}, bool yes = {1}, int64[3] sizes = {1, 0, 4}>"""
X = make_normal_array(4, 5)


def save_graph(directory, signature, nodes):
    path = directory / "model.onnx"
    text = f'<ir_version: 10, opset_import: ["" : 21]> g {signature} {CONSTANTS} {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def check_graph(directory, signature, nodes, *runs):
    """The first run uses generated code, and the others the interpreter, which starts faster."""
    path = save_graph(directory, signature, nodes)
    for index, inputs in enumerate(runs):
        inputs = [np.asarray(value) for value in inputs]
        backend = "CPU" if index == 0 else "Interpreter"
        assert_outputs_match(run_model(path, inputs, f"-backend={backend}"), run_onnxruntime(path, inputs))
    return path


def compile_header(path):
    run_tool("model-compiler", "-m", path, f"-emit-bundle={path.parent}", "-network-name=net")
    return (path.parent / "net.h").read_text()


def test_static_sequences(tmp_path):
    nodes = """
        columns = SplitToSequence <axis = -1, keepdims = 0> (x)
        a = ConcatFromSequence <axis = -1, new_axis = 1> (columns)
        uneven = SplitToSequence <axis = 1> (x, two)
        b = SequenceAt (uneven, last)
        listed = SplitToSequence <axis = 1> (x, sizes)
        inserted = SequenceInsert (listed, b, one)
        erased = SequenceErase (inserted, zero)
        c = ConcatFromSequence <axis = 1> (erased)
        n = SequenceLength (erased)
        mapped = SequenceMap (uneven, b) <body = m (float[4, ?] p, float[4, 1] q) => (float[4, ?] r) { r = Mul (p, q) }>
        d = ConcatFromSequence <axis = 1> (mapped)
        rows = SplitToSequence (x)
        shorter = SequenceErase (rows)
        e = ConcatFromSequence <axis = 1> (shorter)"""
    outputs = "float[?, ?] a, float[?, ?] b, float[?, ?] c, int64 n, float[?, ?] d, float[?, ?] e"
    check_graph(tmp_path, f"(float[4, 5] x) => ({outputs})", nodes, [X])


def test_runtime_positions(tmp_path):
    nodes = """
        rows = SplitToSequence <keepdims = 0> (x)
        row = SequenceAt (rows, i)
        negated = Neg (row)
        inserted = SequenceInsert (rows, negated, j)
        erased = SequenceErase (inserted, i)
        y = ConcatFromSequence <axis = 0, new_axis = 1> (erased)"""
    runs = [[X, i, j] for i, j in [(1, 3), (-1, 0), (0, 4), (-4, -1)]]
    path = check_graph(tmp_path, "(float[4, 5] x, int64 i, int64 j) => (float[4, 5] y)", nodes, *runs)
    for i, j in [(4, 0), (0, 5), (-5, 0)]:
        with pytest.raises(AssertionError, match="(?s)exited with 1.*index"):
            run_model(path, [X, np.array(i), np.array(j)], "-backend=Interpreter")


def test_data_dependent_length(tmp_path):
    nodes = """
        kept = Compress <axis = 0> (x, mask)
        rows = SplitToSequence (kept)
        mapped = SequenceMap (rows, rows)
            <body = m (float[1, 5] p, float[1, 5] q) => (float[1, 5] r) { r = Mul (p, q) }>
        first = SequenceAt (rows, zero)
        appended = SequenceInsert (mapped, first)
        inserted = SequenceInsert (appended, first, one)
        erased = SequenceErase (inserted, zero)
        n = SequenceLength (erased)
        y = ConcatFromSequence <axis = 1> (erased)
        z = SequenceAt (mapped, last)"""
    runs = [[X, np.bool_(mask)] for mask in [[1, 0, 1, 0], [0, 0, 0, 1], [1, 1, 1, 1]]]
    check_graph(tmp_path, "(float[4, 5] x, bool[4] mask) => (int64 n, float[1, ?] y, float[1, 5] z)", nodes, *runs)


def test_branches_give_sequences_and_optionals(tmp_path):
    nodes = """
        s, o = If (c) <
            then_branch = t () => (seq(float[4, 5]) p, optional(float[4, 5]) q) {
                p = SequenceConstruct (x, x)
                e = Exp (x)
                q = Optional (e) },
            else_branch = f () => (seq(float[4, 5]) u, optional(float[4, 5]) v) {
                u = SequenceEmpty ()
                v = Optional <type = float[4, 5]> () }>
        has = OptionalHasElement (o)
        z = If (has) <then_branch = t2 () => (float[4, 5] k) { k = OptionalGetElement (o) },
                      else_branch = f2 () => (float[4, 5] l) { l = Neg (x) }>
        longer = SequenceInsert (s, z)
        y = ConcatFromSequence <axis = 0> (longer)"""
    check_graph(tmp_path, "(float[4, 5] x, bool c) => (float[?, 5] y, bool has)", nodes, [X, True], [X, False])


APPENDING_LOOP = """
    initial = SequenceConstruct (x)
    s, h = Loop (COUNT, yes, initial, x) <body = b (int64 i, bool c, seq(float[4, 5]) s0, float[4, 5] h0)
                                                 => (bool c1, seq(float[4, 5]) s2, float[4, 5] h1) {
        c1 = Identity (c)
        h1 = Sin (h0)
        s1 = SequenceInsert (s0, h1)
        s2 = SequenceInsert (s1, h0) }>
    y = ConcatFromSequence <axis = 1> (s)"""


def test_loop_appends_a_runtime_number_of_times(tmp_path):
    nodes = APPENDING_LOOP.replace("COUNT", "n")
    check_graph(tmp_path, "(float[4, 5] x, int64 n) => (float[4, ?] y)", nodes, [X, 3], [X, 0])


def test_loop_appends_past_the_unrolling_limit_with_a_static_shape(tmp_path):
    nodes = "n = Constant <value = int64 {2000}> ()" + APPENDING_LOOP.replace("COUNT", "n")
    path = check_graph(tmp_path, "(float[4, 5] x) => (float[4, ?] y)", nodes, [X])
    assert "output0_shape" not in compile_header(path)


def test_loop_changes_element_shapes(tmp_path):
    nodes = """
        empty = SequenceEmpty ()
        parts = SplitToSequence <axis = 1> (x, two)
        n = SequenceLength (parts)
        s = Loop (n, yes, empty) <body = b (int64 i, bool c, seq(float[4, ?]) s0) => (bool c1, seq(float[4, ?]) s1) {
            c1 = Identity (c)
            part = SequenceAt (parts, i)
            s1 = SequenceInsert (s0, part, zero) }>
        y = ConcatFromSequence <axis = 1> (s)"""
    check_graph(tmp_path, "(float[4, 5] x) => (float[4, 5] y)", nodes, [X])


def test_loop_reads_its_sequence_until_the_data_stops_it(tmp_path):
    nodes = """
        initial = SequenceConstruct (x)
        s = Loop (unlimited, yes, initial) <body = b (int64 i, bool c, seq(float[2]) s0)
                                                   => (bool c1, seq(float[2]) s1) {
            previous = SequenceAt (s0, last)
            doubled = Add (previous, previous)
            s1 = SequenceInsert (s0, doubled)
            largest = ReduceMax <keepdims = 0> (doubled)
            c1 = Less (largest, limit) }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (s)"""
    runs = [[np.float32([1, -3]), np.float32(limit)] for limit in (100, 0)]
    check_graph(tmp_path, "(float[2] x, float limit) => (float[?, 2] y)", nodes, *runs)


def test_loop_carries_an_optional_and_an_empty_sequence(tmp_path):
    nodes = """
        found = NonZero (mask)
        n = Size (found)
        none = Optional <type = float[4, 5]> ()
        empty = SequenceEmpty ()
        o, s = Loop (n, yes, none, empty) <body = b (int64 i, bool c, optional(float[4, 5]) o0, seq(float[4, 5]) s0)
                                                  => (bool c1, optional(float[4, 5]) o1, seq(float[4, 5]) s1) {
            c1 = Identity (c)
            has = OptionalHasElement (o0)
            h = If (has) <then_branch = t () => (float[4, 5] p) { e = OptionalGetElement (o0) p = Add (e, x) },
                          else_branch = f () => (float[4, 5] q) { q = Neg (x) }>
            o1 = Optional (h)
            s1 = SequenceInsert (s0, h, zero) }>
        y = OptionalGetElement (o)
        z = ConcatFromSequence <axis = 0> (s)"""
    signature = "(float[4, 5] x, bool[6] mask) => (float[4, 5] y, float[?, 5] z)"
    runs = [[X, np.arange(6) < count] for count in (4, 1, 6)]
    path = check_graph(tmp_path, signature, nodes, *runs)
    with pytest.raises(AssertionError, match="(?s)exited with 1.*index"):
        run_model(path, [X, np.zeros(6, bool)], "-backend=Interpreter")


@pytest.mark.parametrize(
    "condition, row_count, is_exact",
    [
        ("c1 = Less (t1, limit)", 4, True),
        ("c1 = Less (i, limit)", 11, True),
        ("below = Less (t1, limit) c1 = And (below, flag)", 4, False),
    ],
)
def test_trip_count_is_proved(condition, row_count, is_exact, tmp_path):
    nodes = f"""
        limit = Constant <value = int64 {{10}}> ()
        t, h, y = Loop (unlimited, yes, zero, x) <body = b (int64 i, bool c, int64 t0, float[4, 5] h0)
                                                         => (bool c1, int64 t1, float[4, 5] h1, float[4, 5] row) {{
            t1 = Add (t0, three)
            {condition}
            h1 = Sin (h0)
            row = Identity (h1) }}>"""
    path = check_graph(tmp_path, "(float[4, 5] x, bool flag) => (float[?, 4, 5] y)", nodes, [X, True], [X, False])
    header = compile_header(path)
    assert f"NET_OUTPUT0_COUNT {row_count * X.size}\n" in header
    assert ("output0_shape" not in header) == is_exact


@pytest.mark.parametrize(
    "nodes, message",
    [
        ("y = SequenceConstruct (x)", "output 'y' is a sequence"),
        ("s = SequenceConstruct (x) y = Relu (s)", "input 's' must be a tensor, not a sequence"),
        ("y = SequenceAt (x, zero)", "input 0 must be a sequence, not a tensor"),
        ("s = SequenceConstruct (x) y = SequenceAt (s, one)", "position 1 is outside a sequence of length 1"),
        ("s = SequenceEmpty () y = ConcatFromSequence <axis = 0> (s)", "the sequence is always empty"),
        ("s = SplitToSequence (x, three) y = SequenceAt (s, i)", "holds both f32[3, 5] and f32[1, 5]"),
        ("s = SplitToSequence (x, zero) y = SequenceAt (s, i)", "split must be positive"),
        (
            """found = NonZero (x)
            y = Loop (i, yes, found) <body = b (int64 j, bool c, int64[2, ?] p) => (bool d, int64[2, ?] q) {
                d = Identity (c)
                q = Concat <axis = 1> (p, p) }>""",
            "its body changes the shape of a carried tensor",
        ),
        ("o = Optional () y = OptionalGetElement (o)", "the optional is always empty"),
    ],
)
def test_invalid_use_is_rejected(nodes, message, tmp_path):
    path = save_graph(tmp_path, "(float[4, 5] x, int64 i) => (float[?, ?] y)", nodes)
    assert message in run_tool("model-compiler", "-m", path, f"-emit-bundle={tmp_path}", status=1).stderr
