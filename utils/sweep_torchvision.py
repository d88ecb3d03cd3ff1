#!/usr/bin/env python3
"""Exports torchvision's architectures with both of PyTorch's exporters, and checks each against ONNX Runtime.

The weights are seeded random ones. Prints a Markdown table of the worst output's SQNR.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import nn

from zoo.metrics import sqnr_db
from zoo.torch_export import export_onnx

# The smallest member of each family.
CLASSIFIERS = [
    *("alexnet", "convnext_tiny", "densenet121", "efficientnet_b0", "efficientnet_v2_s", "googlenet", "inception_v3"),
    *("maxvit_t", "mnasnet0_5", "mobilenet_v2", "mobilenet_v3_small", "regnet_x_400mf", "regnet_y_400mf", "resnet18"),
    *("resnext50_32x4d", "shufflenet_v2_x0_5", "squeezenet1_0", "swin_t", "swin_v2_t", "vgg11_bn", "vit_b_32"),
    "wide_resnet50_2",
]
SEGMENTERS = ["deeplabv3_mobilenet_v3_large", "fcn_resnet50", "lraspp_mobilenet_v3_large"]
DETECTORS = ["fcos_resnet50_fpn", "retinanet_resnet50_fpn_v2", "ssd300_vgg16", "ssdlite320_mobilenet_v3_large"]
EXPORTERS = ["torchscript", "dynamo"]
MIN_SQNR_DB = 80


class DetectorHeads(nn.Module):
    """A detector up to its raw scores and boxes. With random weights, what follows ranks near-ties."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.backbone, self.head = detector.backbone, detector.head

    def forward(self, images: torch.Tensor) -> Any:
        return self.head(list(self.backbone(images).values()))


@torch.no_grad()
def build_model(name: str) -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, **({} if name in CLASSIFIERS else {"weights_backbone": None}))
    model = DetectorHeads(model) if name in DETECTORS else model
    size = 320 if name in DETECTORS else 299 if name == "inception_v3" else 224
    images = torch.randn(4, 3, size, size)
    # Zeroed layers and untrained statistics would hide whole branches from the comparison.
    for parameter in model.parameters():
        if parameter.abs().max() < 1e-5:
            nn.init.normal_(parameter, std=0.05)
    for layer in model.eval().modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1
    model(images)
    return model.eval(), images[:1]


def export(name: str, exporter: str, directory: Path) -> None:
    model, image = build_model(name)
    np.save(directory / f"{name}.npy", image.numpy())
    with contextlib.redirect_stdout(sys.stderr):
        export_onnx(model, {"input": image}, [], directory / f"{name}-{exporter}.onnx", dynamo=exporter == "dynamo")


def check_model(name: str, exporter: str, directory: Path, runner: Path) -> tuple[bool, str]:
    import onnxruntime  # After zoo, which turns its usage reports off.

    model, image = directory / f"{name}-{exporter}.onnx", directory / f"{name}.npy"
    expected = onnxruntime.InferenceSession(model).run(None, {"input": np.load(image)})
    with tempfile.TemporaryDirectory() as outputs:
        start = time.monotonic()
        command = [str(runner), f"-m={model}", f"-input={image}", f"-output-dir={outputs}"]
        result = subprocess.run(command, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if result.returncode:
            return False, " ".join(result.stderr.split())[-300:]
        worst = np.min([sqnr_db(np.load(f"{outputs}/{k}.npy"), output) for k, output in enumerate(expected)])
    return worst >= MIN_SQNR_DB, f"{worst:.0f} dB, {seconds:.0f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*CLASSIFIERS, *SEGMENTERS, *DETECTORS])
    parser.add_argument("--models-dir", type=Path, default=Path("build/models/torchvision"))
    parser.add_argument("--tools", type=Path, default=Path("build/bin"))
    parser.add_argument("--prepare", action="store_true", help="only export")
    args = parser.parse_args()

    args.models_dir.mkdir(parents=True, exist_ok=True)
    print(f"| Architecture | {' | '.join(EXPORTERS)} |\n|---|---|---|")
    failures = 0
    for name in args.models:
        cells = []
        for exporter in EXPORTERS:
            if not (args.models_dir / f"{name}-{exporter}.onnx").exists():
                export(name, exporter, args.models_dir)
            if not args.prepare:
                passed, text = check_model(name, exporter, args.models_dir, args.tools / "model-runner")
                cells.append(text if passed else f"**failed**: {text}")
                failures += not passed
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
