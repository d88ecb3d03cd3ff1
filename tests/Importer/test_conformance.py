"""ONNX's node tests, through generated code. Those in out_of_scope.txt must be rejected, and the rest must pass."""

import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from node_tests import get_expected_arrays, get_input_arrays, load_node_tests, save_node_test
from support import BIN, ROOT, load_numbered_arrays, run_onnxruntime

NODE_TESTS = load_node_tests()
OUT_OF_SCOPE = set(Path(__file__).with_name("out_of_scope.txt").read_text().split())
BACKEND = os.environ.get("INGOT_CONFORMANCE_BACKEND", "CPU")
# pytest changes the live environment for every test, which makes an exec on another thread fail.
ENVIRONMENT = os.environ.copy()


def compute_exact_inverse_dft(test):
    """The test expects a rounding error of 1.9e-7 where the exact result is 0, and allows 1e-7."""
    signal = get_input_arrays(test)[0].astype(np.float64)
    z = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    exact = np.stack([z.real, z.imag], -1).astype(np.float32)
    np.testing.assert_allclose(exact, get_expected_arrays(test)[0], rtol=1e-6, atol=2e-7)
    return [exact]


def compute_average_without_overhang(test):
    """The node has no pads, so count_include_pad has no effect. The test counts the overhang of ceil_mode as pads."""
    name = test.name.removeprefix("test_").replace("count_include_pad_is_1", "count_include_pad_is_0")
    model, inputs = NODE_TESTS[name].model, get_input_arrays(test)
    expected = run_onnxruntime(model.SerializeToString(), inputs)
    np.testing.assert_allclose(run_onnxruntime(test.model.SerializeToString(), inputs), expected, atol=1e-7)
    return expected


def evaluate_naive_log_softmax(test):
    """The expansion before opset 29 computes log(1 + 3e-8) as 0, but the test expects the accurate result."""
    inputs = {info.name: x for info, x in zip(test.model.graph.input, get_input_arrays(test), strict=True)}
    expected = ReferenceEvaluator(test.model).run(None, inputs)
    assert not np.allclose(expected, get_expected_arrays(test), test.rtol, test.atol)
    return expected


def evaluate_attention_in_double(test):
    """The expected values round each step of Softmax to float16, which is outside the tolerance of the exact ones."""
    model = NODE_TESTS[test.name.removeprefix("test_").removesuffix("_expanded")].model
    inputs = {info.name: np.float64(x) for info, x in zip(model.graph.input, get_input_arrays(test), strict=True)}
    return [np.float16(y) for y in ReferenceEvaluator(model).run(None, inputs)]


# Tests whose expected values are wrong, and how to compute the right ones. They do not count as passed.
CORRECTIONS = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": compute_average_without_overhang,
    "dft_inverse": compute_exact_inverse_dft,
    "dft_inverse_opset19": compute_exact_inverse_dft,
    "attention_4d_causal_fp16_expanded": evaluate_attention_in_double,
} | {
    name: evaluate_naive_log_softmax
    for name in NODE_TESTS
    if re.fullmatch(r"logsoftmax_small_log_probability_.*_expanded(_ver18)?", name)
}


def assert_conforms(actual, expected, test):
    """With the tolerances of ONNX's own test runner."""
    rtol = test.rtol
    if expected.dtype.name == "bfloat16":  # NumPy files have no such type, so it is saved as float.
        expected, rtol = expected.astype(np.float32), max(rtol, 2**-6)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=test.atol)
    else:
        np.testing.assert_array_equal(actual, expected)


#: These tests expect the values of NumPy's generator, which ONNX does not specify.
RANDOM_TESTS = {name for name in NODE_TESTS if re.fullmatch(r"bernoulli.*|training_dropout(_default)?(_mask)?", name)}


def assert_valid_sample(outputs, test):
    """Types and shapes are as expected, and each element is one that the operator can produce."""
    assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in get_expected_arrays(test)]
    if "bernoulli" in test.name:
        assert np.isin(outputs[0], [0, 1]).all()
    else:
        x, ratio, _ = get_input_arrays(test)
        mask = outputs[1] if len(outputs) > 1 else outputs[0] != 0
        np.testing.assert_allclose(outputs[0], x * mask / (1 - ratio), rtol=test.rtol, atol=test.atol)


def run_node_test(name, directory):
    """Returns "Pass", "Corrected", "Random" or "Rejected", or raises AssertionError."""
    test = NODE_TESTS[name]
    model, input_paths = save_node_test(test, directory)
    flags = [*(f"-input={path}" for path in input_paths), f"-output-dir={directory}/outputs", f"-backend={BACKEND}"]
    command = [BIN / "model-runner", "-m", model, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=ENVIRONMENT)
    if result.returncode == 1 and re.search(r"error:.*out of scope", result.stderr, re.DOTALL):
        return "Rejected"
    assert result.returncode == 0, result.stderr
    if name in RANDOM_TESTS:
        assert_valid_sample(load_numbered_arrays(directory / "outputs"), test)
        return "Random"
    expected_outputs = CORRECTIONS.get(name, get_expected_arrays)(test)
    for actual, expected in zip(load_numbered_arrays(directory / "outputs"), expected_outputs, strict=True):
        assert_conforms(actual, expected, test)
    return "Corrected" if name in CORRECTIONS else "Pass"


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    """A future for each node test that the selected tests need. Each runs a process, so they use every core."""
    root, items = tmp_path_factory.mktemp("conformance"), request.session.items
    names = [item.callspec.params["name"] for item in items if item.function is test_node]
    if any(item.function is test_conformance_pass_count for item in items):
        names = sorted(NODE_TESTS)
    pool = ThreadPoolExecutor(os.cpu_count())
    yield {name: pool.submit(run_node_test, name, root / name) for name in names}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", sorted(NODE_TESTS))
def test_node(name, outcomes):
    assert (outcomes[name].result() == "Rejected") == (name in OUT_OF_SCOPE)


def test_conformance_pass_count(outcomes):
    """The measured outcomes are those that the documentation states."""
    actual = Counter("Fail" if future.exception() else future.result() for future in outcomes.values())
    rows = re.findall(
        r"^\| ([\d,]+) \| (Pass|Rejected|Corrected|Random)", (ROOT / "docs/onnx.md").read_text(), re.MULTILINE
    )
    assert actual == {outcome: int(count.replace(",", "")) for count, outcome in rows}
    assert actual["Rejected"] == len(OUT_OF_SCOPE)
