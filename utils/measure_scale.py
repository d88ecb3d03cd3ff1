#!/usr/bin/env python3
"""Measures the CPU time and peak memory of each tool as the nodes, weights and samples grow tenfold."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BIN = Path(__file__).parents[1] / "build/bin"
# Each is a chain of MatMul, Add, Relu and a residual Add: (blocks, width, samples).
SIZES = {
    "nodes": {"1,000 nodes": (250, 32, 8), "10,000 nodes": (2500, 32, 8)},
    "weights": {"100 MB": (6, 2048, 8), "1 GB": (60, 2048, 8)},
    "tensor": {"100 MB in one tensor": (1, 5000, 8), "1 GB in one tensor": (1, 15812, 8)},
    "samples": {"100 samples": (16, 512, 100), "1,000 samples": (16, 512, 1000)},
}
COMMANDS = {
    "Import": "model-compiler -describe",
    "Profile": "model-profiler -input-dataset=samples.npy -dump-profile=p.yaml -min-sqnr=0",
    "Compile float": "model-compiler -emit-bundle=out",
    "Compile int8": "model-compiler -load-profile=p.yaml -emit-bundle=out",
}
ROWS = 16


def write_chain(directory: Path, blocks: int, width: int, samples: int) -> None:
    random = np.random.default_rng(0)
    io_infos = [helper.make_tensor_value_info(f"x{k}", TensorProto.FLOAT, [1, ROWS, width]) for k in (0, blocks)]
    graph = helper.make_graph([], "chain", io_infos[:1], io_infos[1:])
    model = helper.make_model(graph, opset_imio_infos=[helper.make_opsetid("", 17)], ir_version=8)
    for k in range(blocks):
        for name, shape in [(f"w{k}", (width, width)), (f"b{k}", (width,))]:
            values = (random.random(shape, np.float32) - 0.5) / (blocks * width**0.5)
            model.graph.initializer.append(numpy_helper.from_array(values, name))
        model.graph.node.extend(
            [
                helper.make_node("MatMul", [f"x{k}", f"w{k}"], [f"product{k}"]),
                helper.make_node("Add", [f"product{k}", f"b{k}"], [f"sum{k}"]),
                helper.make_node("Relu", [f"sum{k}"], [f"positive{k}"]),
                helper.make_node("Add", [f"positive{k}", f"x{k}"], [f"x{k + 1}"]),
            ]
        )
    onnx.save(model, directory / "m.onnx")
    np.save(directory / "samples.npy", random.standard_normal((samples, ROWS, width), np.float32))


def measure(command: str, directory: Path) -> str:
    tool, *flags = command.split()
    # A child of this process would count the memory that made the model as its own.
    timed = ["/usr/bin/time", "-f", "%U %S %M", str(BIN / tool), "-m", "m.onnx", *flags]
    stderr = subprocess.run(timed, cwd=directory, capture_output=True, text=True, check=True).stderr
    user, system, kibibytes = map(float, stderr.split()[-3:])
    return f"{user + system:.2f} s, {kibibytes * 1024 / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=SIZES, help="what to grow; by default each one")
    print(f"| Model | File | {' | '.join(COMMANDS)} |\n|---|--:|{'--:|' * len(COMMANDS)}")
    for group in parser.parse_args().only or SIZES:
        for name, size in SIZES[group].items():
            with tempfile.TemporaryDirectory() as scratch:
                write_chain(Path(scratch), *size)
                cells = [measure(command, Path(scratch)) for command in COMMANDS.values()]
                megabytes = Path(scratch, "m.onnx").stat().st_size / 1e6
                print(f"| {name} | {megabytes:,.0f} MB | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
