#!/usr/bin/env python3
"""Trains small networks, and prints their task metrics in float, in int8 and under ONNX Runtime's quantizer."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

from bench.engines.onnxruntime import CalibrationReader
from zoo.tasks import TASKS, Array, Task
from zoo.torch_export import export_onnx

ROOT = Path(__file__).resolve().parents[1]
CALIBRATION_SAMPLE_COUNT = 100
STEP_COUNT = 1000


def train_and_save(task: Task, directory: Path) -> None:
    """Trains on 70% of the samples, and keeps the rest for the test."""
    order = np.random.default_rng(0).permutation(len(task.inputs))
    training, test = np.split(order, [len(order) * 7 // 10])
    inputs, targets = torch.tensor(task.inputs[training]), torch.tensor(task.targets[training])
    optimizer = torch.optim.Adam(task.network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=STEP_COUNT)
    for _ in range(STEP_COUNT):
        batch = torch.randint(len(inputs), (32,))
        optimizer.zero_grad()
        task.compute_loss(task.network(inputs[batch]), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    directory.mkdir(parents=True, exist_ok=True)
    np.save(directory / "calibration.npy", task.inputs[training[:CALIBRATION_SAMPLE_COUNT]])
    np.savez(directory / "test.npz", inputs=task.inputs[test], targets=task.targets[test])
    export_onnx(task.network.eval(), {"input": inputs[:1]}, ["output"], directory / "net.onnx")


def run_onnxruntime(model: Path, inputs: Array) -> Array:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"input": x[None]})[0] for x in inputs])


def run_onnxruntime_int8(directory: Path, inputs: Array) -> Array:
    """Per-channel weights on the exact u8u8 path, with min/max calibration."""
    path = directory / "onnxruntime.onnx"
    samples = [{"input": x[None]} for x in np.load(directory / "calibration.npy")]
    quantization.quant_pre_process(directory / "net.onnx", path, skip_symbolic_shape=True)
    uint8 = quantization.QuantType.QUInt8
    quantization.quantize_static(
        path, path, CalibrationReader(samples), per_channel=True, activation_type=uint8, weight_type=uint8
    )
    return run_onnxruntime(path, inputs)


def run_ingot(tools: Path, directory: Path, inputs: Array) -> tuple[Array, str]:
    """Returns the outputs, and the fraction of multiply-adds in int8."""
    from ingot import Bundle

    def run_tool(name: str, *flags: str) -> str:
        command = [str(tools / name), "-m", "net.onnx", *flags]
        return subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout

    run_tool("model-profiler", "-input-dataset=calibration.npy", "-dump-profile=profile.yaml")
    summary = run_tool("model-compiler", "-load-profile=profile.yaml", "-emit-bundle=.", "-emit-shared")
    bundle = Bundle(directory / "net.so")
    return np.concatenate([bundle(x[None]) for x in inputs]), re.findall(r"int8 +(\S+%)", summary)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models-dir", type=Path, default=ROOT / "build/models", help="default: build/models")
    parser.add_argument("--tools", type=Path, default=ROOT / "build/bin", help="default: build/bin")
    args = parser.parse_args()
    sys.path.append(str(ROOT / "python"))
    torch.set_num_threads(1)
    print("| Task | Metric | Float | Ingot | In int8 | ORT |\n|---|---|--:|--:|--:|--:|")
    for name, make_task in TASKS.items():
        torch.manual_seed(0)
        task, directory = make_task(), args.models_dir.resolve() / "tasks" / name
        if not (directory / "net.onnx").exists():
            train_and_save(task, directory)
        test = np.load(directory / "test.npz")
        outputs, int8_fraction = run_ingot(args.tools.resolve(), directory, test["inputs"])
        expected, baseline = (
            run_onnxruntime(directory / "net.onnx", test["inputs"]),
            run_onnxruntime_int8(directory, test["inputs"]),
        )
        scores = [f"{task.compute_metric(test['targets'], y):.4g}" for y in (expected, outputs, baseline)]
        print("|", " | ".join([name, task.metric_name, *scores[:2], int8_fraction, scores[2]]), "|", flush=True)


if __name__ == "__main__":
    main()
