"""The demo and the benchmark, run as their pages show."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from support import BIN, BUILD, ROOT, run


def test_demo_keeps_the_accuracy_of_float(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"INGOT_BUILD_DIR": str(BUILD), "PATH": path}
    stdout = run(ROOT / "utils/demo/run.sh", "fashion", tmp_path, env=environment).stdout
    rows = [line.split() for line in stdout.splitlines() if line.startswith(("float ", "int8 "))]
    accuracy = {row[0]: float(row[1].rstrip("%")) for row in rows[-2:]}
    # PyTorch's figure for the trained network.
    assert abs(accuracy["float"] - 92.67) <= 0.02
    assert accuracy["int8"] >= accuracy["float"] - 0.3


def test_benchmark_times_a_linked_bundle_beside_a_baseline(tmp_path):
    random = np.random.default_rng(0)
    for split in "calibration", "evaluation":
        (directory := tmp_path / "imagenet" / split).mkdir(parents=True)
        for k in range(8):
            Image.fromarray(random.integers(256, size=(40, 50), dtype=np.uint8)).save(directory / f"{k}.png")
    # Any classifier of images can replace the table's network.
    shutil.copy(ROOT / "examples/fashion/fashion.onnx", tmp_path / "vww.onnx")
    options = ["--engines", "ingot", "onnxruntime", "--batch=2", "--threads=2", "--seconds=0", "--tools", BIN]
    command = [sys.executable, ROOT / "utils/benchmark.py", "vww", "--models-dir", tmp_path, *options]
    stdout = run(*command, env=os.environ | {"INGOT_TEST_DATA": str(tmp_path)}).stdout

    table = [line.replace("*", "").strip("| ").split(" | ") for line in stdout.splitlines() if line.startswith("|")]
    int8, floats = (dict(zip(table[k], table[k + 2], strict=True)) for k in (0, 3))
    assert float(floats["Ingot dB"]) > 80
    assert float(int8["Ingot dB / top-1"].split()[0]) > 20
    fastest_baseline = min(float(int8["ORT u8u8 ms"]), float(int8["ORT u8s8 ms"]))
    speedup = fastest_baseline / float(int8["Ingot ms"])
    assert abs(float(int8["Speed-up"].rstrip("x")) - speedup) <= 0.01 + 0.02 * speedup
