#!/usr/bin/env python3
"""Times a Python call of a bundle and the rejection of oversized inputs. Fails if either is over its budget."""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
MAX_CALL_MICROSECONDS = 20
MAX_REJECTION_SECONDS = 1


def measure_call_microseconds(build_directory: Path, directory: Path) -> float:
    """The minimum time of a call to a bundle that negates two floats."""
    sys.path.insert(0, str(ROOT / "python"))
    import ingot

    model = directory / "net.onnxtxt"
    model.write_text('<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }')
    command = [f"{build_directory}/bin/model-compiler", f"-m={model}", f"-emit-bundle={directory}", "-emit-shared"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    bundle = ingot.Bundle(directory / "net.so")
    array = np.ones(2, np.float32)
    return min(timeit.repeat(lambda: bundle(array), number=10, repeat=500)) / 10 * 1e6


def measure_slowest_rejection(build_directory: Path, directory: Path) -> tuple[float, str]:
    """The CPU seconds and the test of the slowest command in tests/Tools/test_limits.py."""
    times_path = directory / "times"
    environment = os.environ | {"INGOT_BUILD_DIR": str(build_directory), "INGOT_REJECTION_TIMES": str(times_path)}
    command = [sys.executable, "-m", "pytest", "-q", "tests/Tools/test_limits.py"]
    subprocess.run(command, check=True, cwd=ROOT, env=environment, stdout=sys.stderr)
    rows = (line.partition(" ") for line in times_path.read_text().splitlines())
    return max((float(seconds), test) for seconds, _, test in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build", help="default: build")
    build_directory = parser.parse_args().build_dir.absolute()
    with tempfile.TemporaryDirectory() as directory:
        microseconds = measure_call_microseconds(build_directory, Path(directory))
        seconds, test = measure_slowest_rejection(build_directory, Path(directory))
    print(f"Python call: {microseconds:.1f} us (budget: {MAX_CALL_MICROSECONDS} us)")
    print(f"slowest rejection: {seconds:.2f} s of CPU time (budget: {MAX_REJECTION_SECONDS} s), in {test}")
    return int(microseconds > MAX_CALL_MICROSECONDS or seconds > MAX_REJECTION_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
