"""Attention's masks against ONNX's reference evaluator, in combinations that the conformance tests lack."""

import itertools

import numpy as np
import onnx
import pytest

from onnx_builder import ModelBuilder
from support import run_model


@pytest.mark.parametrize("cache", ["none", "past", "padded"])
def test_masks_windows_and_causal_offset(cache, tmp_path):
    b = ModelBuilder(25)
    query_count, key_count = 4, 6
    total_count = key_count + 3 * (cache == "past")
    visible = b.array([2, 1, query_count, total_count]) > 0
    visible[0, 0, 1] = False
    masks = [None, b.input(visible), b.input(np.where(visible, b.array(visible.shape), np.float32(-np.inf)))]
    operands = [b.floats(2, 4, query_count, 8), b.floats(2, 2, key_count, 8), b.floats(2, 2, key_count, 5)]
    cache_operands = {
        "none": [],
        "past": [b.floats(2, 2, 3, 8), b.floats(2, 2, 3, 5)],
        "padded": [None, None, b.input(np.int64([2, 6]))],
    }[cache]
    windows = [{}, {"is_causal": 1}, {"is_causal": 1, "left_window_size": 1}, {"right_window_size": 1}]
    for mask, window in itertools.product(masks, windows):
        b.output("Attention", *operands, mask, *cache_operands, **window)
    b.check(tmp_path, reference=True)


def test_window_past_the_last_key_gives_zeros(tmp_path):
    b = ModelBuilder(25)
    b.output("Attention", b.floats(1, 2, 6, 4), b.floats(1, 2, 2, 4), b.floats(1, 2, 2, 4), left_window_size=1)
    b.check(tmp_path, reference=True)


def test_nan_input_propagates_in_visible_rows(tmp_path):
    b = ModelBuilder(23)
    queries = np.full((1, 1, 2, 4), np.nan, np.float32)
    mask = np.array([[True, True], [False, False]])
    b.output("Attention", b.input(queries), b.floats(1, 1, 2, 4), b.floats(1, 1, 2, 4), b.input(mask))
    onnx.save(b.model(), tmp_path / "model.onnx")
    [y] = run_model(tmp_path / "model.onnx", list(b.inputs.values()))
    np.testing.assert_array_equal(y[0, 0], [[np.nan] * 4, [0] * 4])
