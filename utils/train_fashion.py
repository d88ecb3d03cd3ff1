#!/usr/bin/env python3
"""Trains the demo's small CNN on Fashion-MNIST and writes it as ONNX."""

import argparse
from pathlib import Path

import torch
from torch import nn

from zoo import fashion_mnist
from zoo.torch_export import export_onnx

BATCH = 128


def make_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def make_network() -> nn.Module:
    return nn.Sequential(
        make_convolution(1, 16),
        nn.MaxPool2d(2),
        make_convolution(16, 32),
        make_convolution(32, 32),
        nn.MaxPool2d(2),
        make_convolution(32, 64),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(64 * 3 * 3, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


def train(model: nn.Module, epochs: int) -> None:
    images, labels = map(torch.from_numpy, fashion_mnist.load("train"))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for epoch in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def measure_accuracy(model: nn.Module) -> float:
    images, labels = map(torch.from_numpy, fashion_mnist.load("t10k"))
    predicted = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH)])
    return float((predicted == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = make_network().to(memory_format=torch.channels_last)
    train(model, args.epochs)
    print(f"test accuracy {measure_accuracy(model.eval()):.2%}")
    export_onnx(model, {"image": torch.zeros(1, 1, 28, 28)}, ["logits"], args.output)


if __name__ == "__main__":
    main()
