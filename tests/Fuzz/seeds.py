"""Makes a first corpus for each fuzzer, in CORPUS/onnx, CORPUS/caffe2 and so on.

Usage: PYTHONPATH=tests:utils python tests/Fuzz/seeds.py CORPUS PYTEST_BASETEMP
"""

import hashlib
import io
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from caffe2_nets import NetDef
from case_directories import CASE_DIRS, prepare_case_flags
from node_tests import get_input_tensors, load_node_tests
from support import CASES, ROOT

MAX_SEED_BYTES = 1 << 15


def vary_integer_attributes(model, seen):
    """The model once for each integer attribute that is new to `seen`, at each end of its range."""
    for node in model.graph.node:
        for attribute in node.attribute:
            key = (node.op_type, attribute.name)
            if attribute.type not in (attribute.INT, attribute.INTS) or key in seen:
                continue
            seen.add(key)
            original = attribute.SerializeToString()
            for value in (2**63 - 1, 2**62, -(2**63)):
                if attribute.type == attribute.INT:
                    attribute.i = value
                attribute.ints[:] = [value] * len(attribute.ints)
                yield model.SerializeToString()
            attribute.ParseFromString(original)


def generate_onnx_seeds(scratch):
    seen = set()
    for test in load_node_tests().values():
        model = test.model
        # An input that determines a shape would end the import early.
        for info, tensor in list(zip(model.graph.input, get_input_tensors(test), strict=False))[1:]:
            if info.type.HasField("tensor_type") and tensor.ByteSize() < 200:
                model.graph.initializer.append(tensor)
                model.graph.initializer[-1].name = info.name
        yield model.SerializeToString()
        yield from vary_integer_attributes(model, seen)
    for file in [*CASES.glob("*/model.onnx"), *scratch.rglob("*.onnx")]:
        if file.is_file() and file.stat().st_size <= MAX_SEED_BYTES:
            yield file.read_bytes()


def generate_caffe2_seeds(scratch):
    """Each operator of the tests' nets on its own, with the fills that it reads."""
    for file in scratch.rglob("predict_net.pb"):
        if not file.is_file() or file.stat().st_size > MAX_SEED_BYTES:
            continue
        with suppress(DecodeError, FileNotFoundError):
            predict, init = (NetDef.FromString(path.read_bytes()) for path in [file, file.with_name("init_net.pb")])
            for ops in [predict.op, *([op] for op in predict.op)]:
                read = {name for op in ops for name in op.input}
                fills = [fill for fill in init.op if read & set(fill.output)]
                yield NetDef(op=ops).SerializeToString() + b"INIT" + NetDef(op=fills).SerializeToString()


def generate_tflite_seeds(scratch):
    return (file.read_bytes() for file in scratch.rglob("*.tflite") if file.is_file())


def generate_profile_seeds(_):
    yield (ROOT / "tests/Quantization/format-1.yaml").read_bytes()
    for case in CASE_DIRS:
        with tempfile.TemporaryDirectory() as directory:
            prepare_case_flags(case, directory)
            yield from (file.read_bytes() for file in Path(directory).iterdir())


def generate_npy_seeds(_):
    for dtype in ["?", "u1", ">i2", "<f2", "<f4", ">f8", "i8"]:
        for shape, order, version in [((), "C", (1, 0)), ((2, 3, 2), "F", (2, 0)), ((0, 2), "C", (3, 0))]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
            yield file.getvalue()


def generate_list_seeds(_):
    lists = ["000.npy,1\n001.npy,2,\n", 'file;label\r\n# note\r\n"000.npy";7.0\r\n', "3\t.\\000.npy\n", "000.npy 4"]
    lists.append("file,width,label\n000.npy,28,5\n")
    for text in [*lists, '"tench, ""Tinca"""\ngoldfish\n', "a,b\n[1, -2]\n3.0 4e1\n"]:
        yield from (text.encode(encoding) for encoding in ["utf-8-sig", "utf-16"])


if __name__ == "__main__":
    corpus, scratch = map(Path, sys.argv[1:])
    for generate_seeds in [
        generate_onnx_seeds,
        generate_caffe2_seeds,
        generate_tflite_seeds,
        generate_profile_seeds,
        generate_npy_seeds,
        generate_list_seeds,
    ]:
        directory = corpus / generate_seeds.__name__.removeprefix("generate_").removesuffix("_seeds")
        directory.mkdir(parents=True, exist_ok=True)
        for seed in generate_seeds(scratch):
            if len(seed) <= MAX_SEED_BYTES:
                (directory / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
