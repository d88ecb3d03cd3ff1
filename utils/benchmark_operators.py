#!/usr/bin/env python3
"""Times single operators of each family, small and large, against ONNX Runtime. Prints a Markdown table."""

import argparse
import ctypes
import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import DTypeLike

from bench.operators import Array, Case, make_cases, make_model
from bench.timing import measure_min_seconds


def allocate_aligned(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Aligned to a cache line, as ONNX Runtime's own tensors are."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)


def load_ingot(case: Case, model: Path, tools: Path) -> Callable[[], object]:
    command: list[str | Path] = [tools / "model-compiler", "-m", model, f"-emit-bundle={model.parent}", "-emit-shared"]
    subprocess.run(command, check=True, capture_output=True)
    library = ctypes.CDLL(str(model.with_suffix(".so")))
    text = ctypes.c_char.in_dll(library, f"{model.stem}_description")
    description = json.loads(ctypes.string_at(ctypes.addressof(text)))
    outputs = description["outputs"]
    buffers = {
        "input": [np.ascontiguousarray(x) for x in case.inputs],
        "output": [allocate_aligned(output["shape"], output["type"]) for output in outputs],
        "output_shape": [np.empty(len(output["shape"]), np.int64) for output in outputs],
        "workspace": [allocate_aligned([description["workspace_size"]], np.uint8)],
    }
    arrays = [buffers[argument["role"]][argument.get("index", 0)] for argument in description["arguments"]]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    run = library[f"{model.stem}_run"]
    if status := run(*pointers):
        raise RuntimeError(f"{case.op_type} returned {status}")
    return lambda: run(*pointers)


def load_onnxruntime(case: Case, model: Path) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    feed = {f"x{k}": np.ascontiguousarray(x) for k, x in enumerate(case.inputs)}
    return lambda: session.run(None, feed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="time only the operators whose names begin with these")
    parser.add_argument("--tools", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "bin")
    parser.add_argument("--sizes", type=int, nargs=2, default=[2, 16], help="scale the shapes; default: %(default)s")
    args = parser.parse_args()
    sizes = [make_cases(n) for n in args.sizes]
    print("| Operator | Small, us | Speed-up | Large, us | Speed-up |\n| --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory:
        for index, name in enumerate(sizes[0]):
            if args.names and not name.startswith(tuple(args.names)):
                continue
            cells = [name]
            for size, table in enumerate(sizes):
                model = Path(directory) / f"operator{index}_{size}.onnx"
                onnx.save(make_model(table[name]), model)
                calls = {
                    "ingot": load_ingot(table[name], model, args.tools),
                    "ort": load_onnxruntime(table[name], model),
                }
                seconds = measure_min_seconds(calls, 0.1, threaded=False)
                cells += [f"{seconds['ingot'] * 1e6:.1f}", f"{seconds['ort'] / seconds['ingot']:.2f}x"]
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
