"""Runs the built tools and compares their results with ONNX Runtime's."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from zoo.metrics import sqnr_db

ROOT = Path(__file__).parents[1]
BUILD = Path(os.environ.get("INGOT_BUILD_DIR", ROOT / "build")).absolute()
BIN = BUILD / "bin"
SANITIZED = any("INGOT_FUZZ:BOOL=ON" in cache.read_text() for cache in BUILD.glob("CMakeCache.txt"))
CASES = ROOT / "tests/cases"
#: net.onnxtxt, and the files that release 0.1.0 wrote for it.
RELEASED_OUTPUTS = ROOT / "tests/Tools/release-0.1"
FASHION = ROOT / "examples/fashion/fashion.onnx"


def run(*command, status=0, timeout=600, **options):
    """Runs a command, checks its exit status and returns it with its stdout and stderr as text."""
    arguments = [str(word) for word in command]
    result = subprocess.run(arguments, capture_output=True, text=True, errors="replace", timeout=timeout, **options)
    assert result.returncode == status, (
        f"{' '.join(arguments)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result


def run_tool(name, *flags, **options):
    return run(BIN / name, *flags, **options)


def load_numbered_arrays(directory):
    """The arrays in 0.npy, 1.npy, ..."""
    return [np.load(file) for file in sorted(Path(directory).glob("*.npy"), key=lambda file: int(file.stem))]


def run_model(model, inputs, *flags, **options):
    """The outputs of model-runner for arrays in graph order."""
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, f"input{k}.npy") for k in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        input_flags = [f"-input={file}" for file in files]
        run_tool("model-runner", "-m", model, *input_flags, f"-output-dir={directory}/outputs", *flags, **options)
        return load_numbered_arrays(f"{directory}/outputs")


def create_onnxruntime_session(model, log_severity=3):
    """`model` is a path or a serialized model. ONNX Runtime runs it as written, without rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = log_severity
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_onnxruntime(model, inputs):
    session = create_onnxruntime_session(model)
    return session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)})


def assert_outputs_match(actual, expected, min_sqnr_db=80):
    """Types and shapes are equal, floats reach `min_sqnr_db`, and other values are equal."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for k, (a, e) in enumerate(zip(actual, expected, strict=True)):
        if e.dtype.kind == "f":
            assert sqnr_db(a, e) >= min_sqnr_db, f"output {k}"
        else:
            np.testing.assert_array_equal(a, e, f"output {k}")
