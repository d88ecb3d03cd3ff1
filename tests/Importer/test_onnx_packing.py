"""Packed integers against ONNX's reference evaluator, in the layouts that the conformance tests lack."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from one_node import save_node
from onnx_builder import ModelBuilder
from support import run_model, run_tool

CODEBOOK_FORMATS = [name for name in GGUF_FORMATS if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))]


@pytest.mark.parametrize("word_type", [TensorProto.UINT8, TensorProto.UINT32])
def test_pack_and_unpack(word_type, tmp_path):
    b = ModelBuilder(29)
    groupings = [{"radix": radix, "group_size": size} for radix, size in [(3, 5), (3, 39), (5, 1), (256, 7), (2, 62)]]
    for encoding in [*({"bits": bits} for bits in (1, 3, 4, 7, 8)), *groupings]:
        axis, radix = b.integers(-3, 2), encoding.get("radix") or 2 ** encoding["bits"]
        shape = [2, 2, 2]
        shape[axis] = b.integers(70, 90)
        codes = b.input(np.uint8(b.integers(0, radix - 1, shape)))
        words = b.output("Pack", codes, axis=axis, output_type=word_type, **encoding)
        b.output("Unpack", words, shape[axis], axis=axis, **encoding)
    b.check(tmp_path, reference=True)


@pytest.mark.parametrize("is_constant", [False, True])
def test_dequantize_packed(is_constant, tmp_path):
    b = ModelBuilder(29)
    for name in sorted(GGUF_FORMATS.keys() - CODEBOOK_FORMATS):
        block_size, block_bytes = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
        shape = [3, 2 * block_size]
        blocks = b.array([math.prod(shape) // block_size * block_bytes], np.uint8)
        b.output("DequantizePacked", blocks if is_constant else b.input(blocks), format=name, shape=shape)
    onnx.save(b.model(), tmp_path / "model.onnx")
    with np.errstate(all="ignore"):  # Random bytes include infinite and NaN scales.
        expected_outputs = ReferenceEvaluator(b.model()).run(None, b.inputs)
    outputs = run_model(tmp_path / "model.onnx", list(b.inputs.values()))
    for node, actual, expected in zip(b.nodes, outputs, expected_outputs, strict=True):
        np.testing.assert_array_equal(actual, expected, onnx.helper.printable_node(node))


def test_codebook_format_is_rejected(tmp_path):
    model, _ = save_node(tmp_path, "DequantizePacked", [np.uint8([])], opset=29, format="gguf:iq2_xs", shape=[0])
    message = run_tool("model-compiler", "-m", model, "-dump-graph", status=1).stderr
    assert "'gguf:iq2_xs', but must be one of gguf:q4_0" in message
