"""The com.microsoft operators of ONNX Runtime's optimizer, quantizer and GenAI builder, against ONNX Runtime."""

import itertools
import re

import numpy as np
import onnx
import pytest

from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_model, run_onnxruntime, run_tool


class ContribBuilder(ModelBuilder):
    def __init__(self):
        super().__init__(21)

    def add_output(self, op_type, *operands, **attributes):
        return self.output(op_type, *operands, domain="com.microsoft", **attributes)

    def add_int32_input(self, values):
        return self.input(np.int32(values))


@pytest.fixture
def b():
    return ContribBuilder()


def test_gelu_family(b, tmp_path):
    x, bias = b.floats(2, 3, 20), b.array([20])
    b.add_output("Gelu", x)
    b.add_output("BiasGelu", x, bias)
    b.add_output("FastGelu", x)
    b.add_output("FastGelu", x, bias)
    b.add_output("QuickGelu", x)
    b.add_output("QuickGelu", x, alpha=0.7)
    b.check(tmp_path)


def test_fused_conv(b, tmp_path):
    operands = [b.floats(2, 4, 6, 5), b.array([6, 2, 3, 3]) / 4, b.array([6])]
    activations = {"Relu": [], "Tanh": [], "Sigmoid": [], "LeakyRelu": [0.2], "Clip": [-0.5, 1.0]}
    for name, values in (activations | {"HardSigmoid": [0.3, 0.4]}).items():
        parameters = {"activation_params": values} if values else {}
        b.add_output("FusedConv", *operands, group=2, pads=[1, 0, 1, 2], activation=name, **parameters)
    b.add_output("FusedConv", *operands, b.floats(2, 6, 4, 3), group=2, activation="Relu")
    b.check(tmp_path)


def test_fused_gemm(b, tmp_path):
    operands = [b.floats(5, 7), b.array([6, 7]) / 2, b.array([6])]
    activations = {name: {} for name in ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"]}
    activations |= {name: {"activation_alpha": 0.3} for name in ["Elu", "LeakyRelu", "ThresholdedRelu"]}
    for name in ["HardSigmoid", "ScaledTanh", "ParametricSoftplus"]:
        activations[name] = {"activation_alpha": 0.3, "activation_beta": 0.6}
    activations["Selu"] = {"activation_alpha": 1.5, "activation_gamma": 1.2}
    for name, parameters in activations.items():
        b.add_output("FusedGemm", *operands, transB=1, alpha=0.8, beta=2.0, activation=name, **parameters)
    b.check(tmp_path)


def test_fused_matmul(b, tmp_path):
    x, y = b.floats(3, 3, 3, 3), b.floats(3, 3, 3, 3)
    for flags in itertools.product([0, 1], repeat=4):
        attributes = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
        b.add_output("FusedMatMul", x, y, alpha=0.5, **attributes)
    b.add_output("FusedMatMul", b.floats(2, 4, 3), b.floats(3), transB=1)
    b.check(tmp_path)


def test_layer_normalizations(b, tmp_path):
    x, scale, shift, bias = b.floats(2, 5, 24), b.array([24]), b.array([24]), b.array([24])
    for op_type, parameters in [
        ("SkipLayerNormalization", [scale, shift, bias]),
        ("SkipLayerNormalization", [scale]),
        ("SkipSimplifiedLayerNormalization", [scale, bias]),
    ]:
        b.add_output(op_type, x, b.floats(1, 5, 24), *parameters)
        output, _, _, total = b.op(op_type, x, x, *parameters, results=4, epsilon=0.1, domain="com.microsoft")
        b.nodes[-1].output[1:3] = ["", ""]
        b.outputs += [output, total]
    b.output("SimplifiedLayerNormalization", x, scale, epsilon=0.1, axis=-1)
    b.check(tmp_path)


def test_embed_layer_normalization(b, tmp_path):
    ids, segment_ids = b.add_int32_input(b.integers(0, 10, (2, 5))), b.add_int32_input(b.integers(0, 1, (2, 5)))
    words, positions, segments, scale, shift = (b.array(shape) for shape in [(11, 16), (8, 16), (2, 16), 16, 16])
    mask, position_ids = b.add_int32_input([[1, 1, 1, 0, 0], [1] * 5]), b.add_int32_input([[4, 1, 0, 7, 2]])
    b.add_output("EmbedLayerNormalization", ids, segment_ids, words, positions, segments, scale, shift, mask, results=3)
    b.add_output(
        "EmbedLayerNormalization", ids, None, words, positions, None, scale, shift, None, position_ids, results=2
    )
    b.check(tmp_path)


def make_padding_masks(b, query_count, key_count):
    keys = np.int32(b.integers(0, 1, (2, key_count)))
    pairs = np.int32(b.integers(0, 1, (2, query_count, key_count)))
    keys[:, 0] = pairs[..., 0] = 1
    return [None, *map(b.add_int32_input, [[key_count - 2, key_count], keys, pairs])]


@pytest.mark.parametrize("past_length", [0, 3])
def test_attention(b, past_length, tmp_path):
    x, weights, bias = b.floats(2, 4, 10), b.array([10, 36]) / 3, b.array([36])
    key_count, past = 4 + past_length, b.floats(2, 2, 3, past_length, 4) if past_length else None
    for mask, unidirectional in itertools.product(make_padding_masks(b, 4, key_count), [0, 1]):
        b.add_output("Attention", x, weights, bias, mask, past, num_heads=3, unidirectional=unidirectional, results=2)
    if not past:
        operands = [x, weights, bias, b.add_int32_input([3, 4, 1, 2]), None, b.floats(1, 3, 4, 4)]
        b.add_output("Attention", *operands, num_heads=3, qkv_hidden_sizes=[9, 9, 18], scale=0.3)
    b.check(tmp_path)


@pytest.mark.parametrize("query_count, past_length", [(4, 0), (4, 3), (1, 3)])
def test_multi_head_attention(b, query_count, past_length, tmp_path):
    operands = [*(b.floats(2, query_count, 12) for _ in range(3)), b.array([36])]
    key_count = query_count + past_length
    past = [b.floats(2, 3, past_length, 4) for _ in range(2)] if past_length else []
    for mask, unidirectional in itertools.product(make_padding_masks(b, query_count, key_count), [0, 1]):
        bias = b.pick(None, b.floats(2, 1, query_count, key_count))
        attributes = {"num_heads": 3, "unidirectional": unidirectional}
        b.add_output("MultiHeadAttention", *operands, mask, bias, *past, results=3, **attributes)
    b.check(tmp_path)


def test_cross_attention(b, tmp_path):
    queries = b.floats(2, 4, 12)
    b.add_output("MultiHeadAttention", queries, b.floats(2, 7, 12), b.floats(2, 7, 6), b.array([30]), num_heads=3)
    cached = [b.floats(2, 3, 7, 4), b.floats(2, 3, 7, 4)]
    b.add_output("MultiHeadAttention", queries, *cached, b.array([36]), num_heads=3, scale=0.2)
    b.check(tmp_path)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(b, interleaved, tmp_path):
    for positions in [b.input(np.int64([3])), b.input(np.int64(b.integers(0, 9, (2, 5))))]:
        for x, pair_count, attributes in [
            (b.floats(2, 5, 24), 4, {}),
            (b.floats(2, 3, 5, 8), 4, {}),
            (b.floats(2, 5, 24), 2, {"num_heads": 3, "rotary_embedding_dim": 4}),
        ]:
            tables = b.array([10, pair_count]), b.array([10, pair_count])
            b.add_output("RotaryEmbedding", x, positions, *tables, interleaved=interleaved, **attributes)
    b.check(tmp_path)


@pytest.mark.parametrize(
    "step_count, past_capacity, total_lengths",
    [(5, 0, [5, 5]), (5, 9, [5, 5]), (1, 6, [7, 7]), (1, 9, [4, 7]), (3, 4, [7]), (3, 9, [7])],
    ids=["prompt", "prompt in a static cache", "token", "token in a static cache", "chunk", "chunk in a static cache"],
)
def test_group_query_attention(b, step_count, past_capacity, total_lengths, tmp_path):
    batch, total_length = len(total_lengths), max(total_lengths)
    separate = [b.floats(batch, step_count, head_count * 16) for head_count in (4, 2, 2)]
    packed = [b.floats(batch, step_count, 8 * 16), None, None]
    past = [b.floats(batch, 2, past_capacity, 16) if past_capacity else None for _ in range(2)]
    cache = [*past, b.add_int32_input(np.array(total_lengths) - 1), np.int32(total_length)]
    tables = [b.array([12, 8]), b.array([12, 8])]
    position_ids = b.input(np.int64(b.integers(0, 6, (batch, step_count))))
    for heads, operands, attributes in [
        (separate, [], {}),
        (separate, [], {"causal": 0}),
        (packed, tables, {"do_rotary": 1, "scale": 0.1}),
        (separate, [*tables, position_ids], {"do_rotary": 1, "rotary_interleaved": 1}),
        (separate, [], {"local_window_size": 2, "softcap": 1.5}),
        (separate, [None, None, None, b.floats(1, 4, step_count, total_length)], {"smooth_softmax": 1}),
        (separate, [None, None, None, None, b.array([4])], {}),
    ]:
        attributes |= {"num_heads": 4, "kv_num_heads": 2}
        b.add_output("GroupQueryAttention", *heads, *cache, *operands, results=3, **attributes)
    b.check(tmp_path)


def test_group_query_attention_of_padded_chunks(b, tmp_path):
    """Only the valid rows of the output are specified."""
    heads = [b.floats(2, 3, head_count * 16) for head_count in (4, 2, 2)]
    cache = [b.floats(2, 2, 9, 16), b.floats(2, 2, 9, 16), b.add_int32_input([5, 3]), np.int32(9)]
    operands = [*heads, *cache, b.array([12, 8]), b.array([12, 8]), *[None] * 7, b.add_int32_input([3, 2])]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "domain": "com.microsoft"}
    b.output("Slice", b.op("GroupQueryAttention", *operands, results=3, **attributes)[0], [0], [2], [1])
    b.check(tmp_path)


def test_group_query_attention_normalizes_queries_and_keys(b, tmp_path):
    """ONNX Runtime's CPU kernel lacks this, so it is compared with a separate normalization."""
    heads, scales = [b.floats(1, 3, count * 16) for count in (4, 2, 2)], [b.array([16]), b.array([16])]
    normalized = [
        b.op("SimplifiedLayerNormalization", b.op("Reshape", x, [1, 3, -1, 16]), scale, epsilon=0.1)
        for x, scale in zip(heads, scales, strict=False)
    ]
    normalized = [b.op("Reshape", x, [1, 3, -1]) for x in normalized]
    operands = [heads[2], None, None, np.int32([2]), np.int32(3), b.array([4, 8]), b.array([4, 8])]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "results": 3}
    b.add_output("GroupQueryAttention", *normalized, *operands, **attributes)
    expected = run_onnxruntime(b.model().SerializeToString(), b.inputs.values())
    b.outputs.clear()
    b.add_output("GroupQueryAttention", *heads[:2], *operands, *[None] * 5, *scales, qk_norm_epsilon=0.1, **attributes)
    onnx.save(b.model(), tmp_path / "model.onnx")
    assert_outputs_match(run_model(tmp_path / "model.onnx", list(b.inputs.values())), expected, 100)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(b, bits, tmp_path):
    depth, column_count, block_count = 80, 6, 3
    x, weights = b.floats(2, 3, depth), b.array([column_count, block_count, 32 * bits // 8], np.uint8)
    scales, packed_zero_points = b.array([column_count, block_count]), b.array([column_count, -(-3 * bits // 8)], "u1")
    float_zero_points = [b.array([column_count, block_count])] if bits == 4 else []
    for zero_points in [None, packed_zero_points, *float_zero_points]:
        attributes = {"K": depth, "N": column_count, "bits": bits, "block_size": 32}
        b.add_output("MatMulNBits", x, weights, scales, zero_points, None, b.array([column_count]), **attributes)
    b.check(tmp_path)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_block_quantized(b, bits, tmp_path):
    data, scales = b.array([7, 48 * bits // 8], np.uint8), b.array([7, 3])
    indices = b.input(np.int64([[0, 6, -1], [7, -7, -8]]))
    for zero_points in [None, b.array([7, -(-3 * bits // 8)], np.uint8)]:
        b.add_output("GatherBlockQuantized", data, indices, scales, zero_points, bits=bits, block_size=16)
    b.check(tmp_path)


@pytest.mark.parametrize("parameter_shape", [[2], [2, 32]], ids=["per direction", "per column"])
def test_dynamic_quantize_lstm(b, parameter_shape, tmp_path):
    """ONNX Runtime rounds the activations to 8 bits, which limits the agreement."""
    weights = [np.int8(b.integers(-63, 63, (2, depth, 32))) for depth in (6, 8)]
    parameters = [np.float32(b.random.uniform(0.005, 0.01, parameter_shape)), np.zeros(parameter_shape, np.int8)]
    operands = [b.floats(5, 3, 6), *weights, b.array([2, 64]), None, None, None, None, *parameters, *parameters]
    b.add_output("DynamicQuantizeLSTM", *operands, results=3, hidden_size=8, direction="bidirectional")
    b.check(tmp_path, min_sqnr_db=40)


def test_unsupported_feature_is_named(b, tmp_path):
    operands = [b.floats(1, 1, 48), None, None, None, None, np.int32([0]), np.int32(1)]
    b.add_output("GroupQueryAttention", *operands, num_heads=1, kv_num_heads=1, sliding_window_cache=1)
    onnx.save(b.model(), tmp_path / "model.onnx")
    message = run_tool("model-compiler", "-m", tmp_path / "model.onnx", "-dump-graph", status=1).stderr
    assert "attribute 'sliding_window_cache' is not supported" in message


def test_large_n_bit_weights_are_dequantized_at_compile_time(b, tmp_path):
    weights, scales, zero_points = b.array([1024, 32, 16], np.uint8), b.array([1024, 32]), b.array([1024, 16], np.uint8)
    b.add_output("MatMulNBits", b.floats(1, 1024), weights, scales, zero_points, K=1024, N=1024, bits=4, block_size=32)
    onnx.save(b.model(), tmp_path / "model.onnx")
    graph = run_tool("model-compiler", "-m", tmp_path / "model.onnx", "-dump-graph").stdout
    assert re.findall(r"^%\d+ = (\w+)", graph, re.MULTILINE) == ["input", "constant", "matmul", "output"]
