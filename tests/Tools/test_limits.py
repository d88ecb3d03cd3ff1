"""Input past a limit of docs/limits.md is rejected, within a 2 GB limit on memory."""

import os
import resource
import struct
import zlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from caffe2_nets import NetDef, add_op, write_pair
from support import FASHION, SANITIZED, run_tool

OPSETS = 'opset_import: ["" : 19, "local" : 1]'


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_expecting_rejection(tool, *flags):
    if SANITIZED:  # ASan reserves terabytes of addresses.
        return run_tool(tool, *flags, status=1).stderr

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2_000_000_000, 2_000_000_000))

    start = get_child_cpu_seconds()
    message = run_tool(tool, *flags, status=1, preexec_fn=limit_memory).stderr
    # For utils/benchmark_overheads.py.
    if times_path := os.environ.get("INGOT_REJECTION_TIMES"):
        with open(times_path, "a") as times:
            print(get_child_cpu_seconds() - start, os.environ["PYTEST_CURRENT_TEST"], file=times)
    return message


def compile_expecting_rejection(model, directory):
    (directory / "m.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return run_expecting_rejection("model-compiler", "-m", directory / "m.onnx", f"-emit-bundle={directory}")


def parse_model(body, shape="1, 1, 4, 4", functions=""):
    return parser.parse_model(f"<ir_version: 10, {OPSETS}> g (float[{shape}] x) => (y) {{ {body} }} {functions}")


def define_ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>()\n"


def create_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_file_size(tmp_path):
    huge = create_sparse_file(tmp_path / "huge.onnx", 1 << 31)
    assert "limit of 2 GB" in run_expecting_rejection("model-compiler", "-m", huge, "-describe")
    assert "limit of 2 GB" in run_expecting_rejection("model-compiler", "-m", huge, "-m", huge, "-describe")


@pytest.mark.parametrize("count", [1_000_001, 20_000_000])
def test_node_count(count, tmp_path):
    # Serialized messages that follow each other are merged into one.
    nodes = onnx.GraphProto(node=[helper.make_node("Relu", ["x"], ["y"])] * 1000)
    thousand = onnx.ModelProto(graph=nodes).SerializeToString()
    model = parse_model("y = Relu(x)").SerializeToString() + thousand * (count // 1000)
    assert "limit of 1000000 nodes" in compile_expecting_rejection(model, tmp_path)

    net = NetDef()
    add_op(net, "Relu", ["x"], ["x"])
    write_pair(tmp_path, net, NetDef())
    (tmp_path / "m.onnx").unlink()
    (tmp_path / "predict_net.pb").write_bytes(net.SerializeToString() * count)
    assert "limit of 1000000 nodes" in run_expecting_rejection("model-compiler", "-m", tmp_path, "-describe")


def test_functions(tmp_path):
    def build_call_tree(levels, width):
        def define_function(level, body):
            return f'<domain: "local", {OPSETS}> F{level} (v0) => (r) {{ {body} }}\n'

        steps = "".join(f"v{k + 1} = local.F{{0}}(v{k})\n" for k in range(width)) + f"r = Neg(v{width})"
        text = "".join(define_function(level, steps.format(level + 1)) for level in range(levels))
        return parse_model("y = local.F0(x)", functions=text + define_function(levels, "r = Neg(v0)"))

    assert "limit of 1000000 nodes" in compile_expecting_rejection(build_call_tree(levels=20, width=10), tmp_path)
    assert "limit of 24 levels" in compile_expecting_rejection(build_call_tree(levels=2000, width=1), tmp_path)


@pytest.mark.parametrize("levels", [24, 25, 200])
def test_nested_subgraphs(levels, tmp_path):
    model = parse_model("c = Constant<value = bool {1}>()")
    graph = model.graph
    for level in range(levels):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        for name in ["else_branch", "then_branch"]:
            graph = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            graph.output.add(name=f"y{level}")
            graph.node.add(op_type="Neg", input=["x"], output=[f"y{level}"])
        if level < levels - 1:
            del graph.node[:]
    if levels > 24:
        assert "limit of 24 levels" in compile_expecting_rejection(model, tmp_path)
    else:
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        run_tool("model-compiler", "-m", tmp_path / "m.onnx", "-dump-graph")


@pytest.mark.parametrize("shape, cause", [("131072, 131073", "limit of 17179869184"), ("1, " * 16 + "1", "of 16")])
def test_input_size(shape, cause, tmp_path):
    assert cause in compile_expecting_rejection(parse_model("y = Relu(x)", shape), tmp_path)


def test_sparse_tensor(tmp_path):
    model = parse_model("y = Add(x, w)")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [1 << 29, 1]))
    assert "limit of 2 GB" in compile_expecting_rejection(model, tmp_path)


def test_stored_tensor(tmp_path):
    model = parse_model("y = Add(x, w)")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1 << 34, 2]))
    assert "limit of 17179869184" in compile_expecting_rejection(model, tmp_path)


def define_sum_of_ones(count):
    return define_ints("s", count) + "z = ConstantOfShape<value = int64[1] {1}>(s)\n n = ReduceSum(z)\n"


ONE_WEIGHT = "w = Constant<value = float[1, 1, 1, 1] {1}>()\n"
PAST_A_LIMIT = {
    "computed tensor": (define_ints("s", 1 << 17, 1 << 17, 1, 1) + "y = Expand(x, s)", "17179869184"),
    "computed rank": (define_ints("a", *range(13)) + "y = Unsqueeze(x, a)", "16"),
    "one large fold": (define_sum_of_ones(1 << 33) + "y = Reshape(x, n)", "16777216"),
    "folds that add up": (define_sum_of_ones((1 << 24) - 9) + "y = Reshape(x, n)", "16777216"),
    "stride": ("y = MaxPool<kernel_shape = [1, 1], strides = [2147483648, 1]>(x)", "2147483647"),
    "resized extent": (define_ints("s", 1, 1, 1, (1 << 24) + 1) + "y = Resize(x, , , s)", "16777216"),
    "padding": (define_ints("p", *[0] * 7, (1 << 24) + 1) + 'y = Pad<mode = "wrap">(x, p)', "16777216"),
    "padded size": (define_ints("p", *[0, 0, 1 << 24, 1 << 24] * 2) + 'y = Pad<mode = "edge">(x, p)', "17179869184"),
    "resized size": (define_ints("s", 1, 1, (1 << 24) - 1, (1 << 24) - 1) + "y = Resize(x, , , s)", "17179869184"),
    "dilated ConvTranspose": (
        ONE_WEIGHT + "y = ConvTranspose<strides = [65, 64], dilations = [2, 2]>(x, w)",
        "4096",
    ),
    "transform": ("n = Constant<value_int = 16777217>()\n v = Transpose(x)\n y = DFT(v, n)", "16777216"),
    "unrolled loop": (
        """n = Constant<value_int = 1025>()
        y = Loop<body = b (int64 i, bool c, v) => (d, r) { d = Identity(c) r = Concat<axis = 0>(v, x) }>(n, , x)""",
        "1024",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_operator(name, tmp_path):
    body, limit = PAST_A_LIMIT[name]
    assert limit in compile_expecting_rejection(parse_model(body), tmp_path)


def test_image(tmp_path):
    def encode_chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", 16385, 16384, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + encode_chunk(header) + encode_chunk(b"IDAT"))
    assert "268435456 pixels" in run_expecting_rejection(
        "image-classifier", tmp_path / "a.png", "-m", FASHION, "-image-mode=0to1"
    )


def test_a_large_file_of_the_wrong_kind(tmp_path):
    large = create_sparse_file(tmp_path / "large", 1 << 30)
    assert "not a profile" in run_expecting_rejection(
        "model-compiler", "-m", FASHION, f"-load-profile={large}", "-dump-graph"
    )
    flags = ["-m", FASHION, f"-input-dataset={large}", f"-dump-profile={tmp_path}/p.yaml"]
    assert "not a text file" in run_expecting_rejection("model-profiler", *flags)


def test_more_heads_than_features(tmp_path):
    node = f'y = LinearAttention<q_num_heads = {2**63 - 1}, kv_num_heads = 1, update_rule = "linear">(x, x, x)'
    model = parse_model(node, "1, 2, 8")
    model.opset_import[0].version = 27
    assert "cannot be split by q_num_heads" in compile_expecting_rejection(model, tmp_path)


def test_upsample_stops_at_the_first_axis_past_the_limit(tmp_path):
    model = parse_model("s = Constant<value = float[4] {1, 1, 2, 1e7}>()\n y = Upsample(x, s)")
    model.opset_import[0].version = 9
    assert "limit of 16777216" in compile_expecting_rejection(model, tmp_path)


def test_size_of_the_older_resizes(tmp_path):
    scale = float((1 << 22) - 1)
    model = parse_model(f"s = Constant<value = float[4] {{1, 1, {scale}, {scale}}}>()\n y = Upsample(x, s)")
    model.opset_import[0].version = 9
    assert "limit of 17179869184" in compile_expecting_rejection(model, tmp_path)

    net = NetDef()
    add_op(net, "ResizeNearest", ["x"], ["y"], height_scale=scale, width_scale=scale)
    (tmp_path / "m.onnx").unlink()
    flags = ["-m", write_pair(tmp_path, net, NetDef()), "-model-input=x,float,[1,1,4,4]", "-dump-graph"]
    assert "limit of 17179869184" in run_expecting_rejection("model-compiler", *flags)
