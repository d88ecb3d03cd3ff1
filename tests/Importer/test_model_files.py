"""Model files with functions and external data, in foreign formats, or malformed."""

import io
import json
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from support import FASHION, assert_outputs_match, run_model, run_onnxruntime, run_tool

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>\n'
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>\n'
X = np.float32([[-1, 2], [3, -4]])


def parse_model(body, functions=""):
    return parser.parse_model(f"{HEADER}g (float[2, 2] x) => (float[2, 2] y) {{ {body} }}\n{functions}")


def make_matmul_model():
    model = parse_model("y = MatMul(x, w)")
    model.graph.initializer.append(numpy_helper.from_array(np.float32([[1, 2], [3, 4]]), "w"))
    return model


def save_model(model, directory):
    (directory / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return directory / "model.onnx"


def run_expecting_error(path):
    message = run_tool("model-compiler", "-m", path, "-dump-graph", status=1, timeout=30).stderr
    assert "internal failure" not in message and str(path) in message
    return message


def assert_runs_as_onnxruntime(path):
    assert_outputs_match(run_model(path, [X], "-backend=Interpreter"), run_onnxruntime(path, [X]))


def make_zip(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "")
    return buffer.getvalue()


def make_safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


FOREIGN_FILES = [
    ("net.pth", make_zip("net/data.pkl"), "torch.onnx.export"),
    ("renamed.onnx", make_zip("archive/data.pkl"), "torch.onnx.export"),
    ("old.PT", pickle.dumps({}, protocol=2), "torch.onnx.export"),
    ("net.tflite", b"\x1c\0\0\0TFL3" + bytes(20), "truncated or corrupt"),
    ("text.tflite", b"some text", "not a TFLite model"),
    ("weights.bin", make_safetensors(), "safetensors"),
    ("net.h5", b"\x89HDF\r\n\x1a\n", "Keras"),
    ("lfs.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    ("page.onnx", b"\n\n<!DOCTYPE html><html>", "web page"),
    ("net.zip", make_zip("net.onnx"), "unpack"),
    ("empty.onnx", b"", "empty"),
    ("notes.onnx", b"some text", "not an ONNX model"),
    ("bad.onnxtxt", b"g (float x) => (", "text syntax"),
    ("deep.onnxtxt", HEADER.encode() + b"g (" + b"seq(" * 100_000, "nested past the limit"),
]


@pytest.mark.parametrize("name, content, remedy", FOREIGN_FILES, ids=[name for name, _, _ in FOREIGN_FILES])
def test_foreign_file_format(name, content, remedy, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert remedy in run_expecting_error(tmp_path / name)


def test_missing_truncated_and_huge_files(tmp_path):
    assert "No such file" in run_expecting_error(tmp_path / "absent.onnx")
    contents = FASHION.read_bytes()
    for size in [2, 40, len(contents) // 2, len(contents) - 1]:
        assert "truncated" in run_expecting_error(save_model(contents[:size], tmp_path))
    with open(tmp_path / "huge.onnx", "wb") as file:
        file.truncate(3 << 30)
    assert "save_as_external_data" in run_expecting_error(tmp_path / "huge.onnx")


def test_directories(tmp_path):
    assert "contains neither" in run_expecting_error(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(make_safetensors())
    assert "safetensors" in run_expecting_error(tmp_path)
    (tmp_path / "._model.onnx").write_bytes(b"stray")
    save_model(make_matmul_model(), tmp_path).rename(tmp_path / "My Model.ONNX")
    np.testing.assert_array_equal(run_model(tmp_path, [X])[0], X @ [[1, 2], [3, 4]])
    save_model(make_matmul_model(), tmp_path)
    assert "several models" in run_expecting_error(tmp_path)


def test_text_with_a_byte_order_mark_and_windows_line_ends(tmp_path):
    text = HEADER + "g (float[2, 2] x) => (float[2, 2] y) {\n  y = Neg(x)\n}\n"
    (tmp_path / "model.onnxtxt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(run_model(tmp_path / "model.onnxtxt", [X])[0], -X)


@pytest.mark.parametrize(
    "body, cause",
    [
        ("a = Relu(y)\n y = Relu(a)", "cycle"),
        ("y = Add(x, ghost)", "'ghost' is used"),
        ("z = Relu(x)", "'y' is used"),
        ("y = Relu(x)\n y = Neg(x)", "already defined"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Softmax<axis = 2>(x)", "axis 2 is outside"),
        ("y = Softmax<axis = 1.0>(x)", "must be an integer"),
        ("s = Constant<value_ints = [3, -1]>()\n y = Reshape(x, s)", "cannot be reshaped"),
        ("s = Constant<value_ints = [4611686018427387904, 4]>()\n y = ConstantOfShape(s)", "past the limit"),
        ("i = Constant<value_int = 2>()\n y = Gather(x, i)", "index 2 is outside"),
        ('i = NonZero(x)\n y = Einsum<equation = "ab">(i)', "-output-name=i"),
        (
            "s = Constant<value_ints = [100000, 100000]>()\n z = ConstantOfShape<value = int64[1] {1}>(s)\n"
            "n = ReduceSum(z)\n y = Reshape(x, n)",
            "compile time is past the limit",
        ),
    ],
)
def test_malformed_graph(body, cause, tmp_path):
    assert cause in run_expecting_error(save_model(parse_model(body), tmp_path))


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"dims": [2, 2], "raw_data": bytes(15)}, "needs 16 bytes"),
        ({"dims": [2, 2], "float_data": [1, 2, 3]}, "needs 4 elements"),
        ({"dims": [1 << 17, 1 << 17]}, "but the file holds 0"),
        ({"dims": [2, -2]}, "negative dimension"),
        ({"dims": [1 << 62, 4]}, "past the limit"),
        ({"dims": [1] * 17, "float_data": [1]}, "17 dimensions"),
    ],
)
def test_malformed_tensor(fields, cause, tmp_path):
    model = make_matmul_model()
    model.graph.initializer[0].CopyFrom(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    message = run_expecting_error(save_model(model, tmp_path))
    assert cause in message and "tensor 'w'" in message


def test_nodes_out_of_order_and_sparse_weights(tmp_path):
    model = parse_model("y = MatMul(a, w)\n a = Relu(x)")
    values, indices = numpy_helper.from_array(np.float32([5, 7]), "w"), numpy_helper.from_array(np.int64([1, 2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    assert_runs_as_onnxruntime(save_model(model, tmp_path))


def test_functions(tmp_path):
    functions = f"""
        {FUNCTION} Leaky <slope: float = 0.25> (v, top) => (r) {{
            t = LeakyRelu<alpha: float = @slope>(v)
            r = Clip(t, , top)
        }}
        {FUNCTION} Twice <first> (v) => (r) {{
            t = local.Leaky<slope: float = @first>(v)
            top = Constant<value_float = 2.5>()
            r = local.Leaky(t, top)
        }}
        <domain: "local", overload: "negated", opset_import: ["" : 18]> Twice (v) => (r) {{ r = Neg(v) }}"""
    model = parse_model("t = local.Twice<first = 0.5>(x)\n y = local.Twice:negated(t)", functions)
    np.testing.assert_array_equal(run_model(save_model(model, tmp_path), [X])[0], [[0.125, -2], [-2.5, 0.5]])


def test_recursive_function_is_rejected(tmp_path):
    recursive = parse_model("y = local.F(x)", f"{FUNCTION} F (v) => (r) {{ r = local.F(v) }}")
    assert "calls itself" in run_expecting_error(save_model(recursive, tmp_path))


@pytest.fixture
def save_external_model(tmp_path):
    """Saves a model whose weights are at a location, with valid weights both in its directory and above it."""
    directory = tmp_path / "model"
    (directory / "weights").mkdir(parents=True)
    model = make_matmul_model()
    weights = model.graph.initializer[0]
    for file in [directory / "weights/w.bin", tmp_path / "w.bin"]:
        file.write_bytes(bytes(8) + weights.raw_data)

    def save(location, offset=8):
        stored = onnx.ModelProto.FromString(model.SerializeToString())
        stored.graph.initializer[0].CopyFrom(
            TensorProto(
                name="w",
                data_type=weights.data_type,
                dims=weights.dims,
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": "location", "value": str(location)}, {"key": "offset", "value": str(offset)}],
            )
        )
        return save_model(stored, directory)

    return save


def test_external_data(save_external_model):
    assert_runs_as_onnxruntime(save_external_model("weights/w.bin"))
    assert "belongs beside the model" in run_expecting_error(save_external_model("absent.bin"))
    assert "truncated" in run_expecting_error(save_external_model("weights/w.bin", offset=12))
    assert "truncated" in run_expecting_error(save_external_model("weights/w.bin", offset=2**64 - 4))


def test_external_data_stays_in_the_directory(save_external_model, tmp_path):
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "w.bin")
    for location in ["../w.bin", "weights/../../w.bin", tmp_path / "w.bin", "link.bin"]:
        assert "outside the model's directory" in run_expecting_error(save_external_model(location))


def test_model_and_data_linked_into_one_cache(save_external_model, tmp_path):
    path = save_external_model("data")
    (tmp_path / "blobs").mkdir()
    path.symlink_to(path.rename(tmp_path / "blobs/1"))
    (path.parent / "data").symlink_to((tmp_path / "w.bin").rename(tmp_path / "blobs/2"))
    np.testing.assert_array_equal(run_model(path, [X])[0], X @ [[1, 2], [3, 4]])
