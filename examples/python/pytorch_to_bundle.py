"""Trains a small PyTorch network, quantizes it to int8, calls it from Python, and writes it for a C program."""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ingot

output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
output_directory.mkdir(exist_ok=True)

# The task: which colour of a noisy image has been brightened?
torch.manual_seed(0)
labels = torch.randint(3, (1024,))
images = torch.randn(1024, 3, 16, 16) + 0.5 * nn.functional.one_hot(labels)[..., None, None]
loader = DataLoader(TensorDataset(images[:768], labels[:768]), batch_size=32)

network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3))
optimizer = torch.optim.Adam(network.parameters(), 0.02)
for batch, batch_labels in loader:
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(batch), batch_labels).backward()
    optimizer.step()

model = ingot.Model(network, images[:1])
profile = model.profile(loader, output_directory / "profile.yaml")
classify = model.compile(profile=profile)

hits = [classify(image[None]).argmax() == label for image, label in zip(images[768:], labels[768:], strict=True)]
print(f"int8 accuracy: {sum(map(bool, hits)) / len(hits):.1%}")

model.emit(output_directory, profile=profile, network_name="colours")
print(f"link {output_directory}/colours.o and include {output_directory}/colours.h")
