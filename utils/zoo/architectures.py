"""Networks without published weights, and how to give them plausible random ones."""

import torch
import torchvision
from torch import nn


def squeezenet() -> nn.Module:
    model: nn.Module = torchvision.models.squeezenet1_1()
    return model


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=int(kernel == 3), groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


def _activated(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Module:
    return _convolution(inputs, outputs, kernel, stride, groups).append(nn.PReLU(outputs))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.residual = stride == 1 and inputs == outputs
        self.body = nn.Sequential(
            _activated(inputs, wide), _activated(wide, wide, 3, stride, wide), _convolution(wide, outputs)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.body(x)
        return x + y if self.residual else y


def mobilefacenet() -> nn.Module:
    """In the style of MobileFaceNet, with a grouped second layer and a global depthwise convolution."""
    model = nn.Sequential(_activated(3, 64, 3, 2), _activated(64, 64, 3, groups=16))
    channels = 64
    stages = [(2, 64, 5, 2), (4, 128, 1, 2), (2, 128, 6, 1), (4, 128, 1, 2), (2, 128, 2, 1)]
    for expansion, outputs, repeats, stride in stages:
        for index in range(repeats):
            model.append(_Bottleneck(channels, outputs, expansion, stride if index == 0 else 1))
            channels = outputs
    head = [_activated(128, 512), _convolution(512, 512, 7, groups=512), _convolution(512, 128), nn.Flatten()]
    return model.extend(head)


def _make_pink_noise(size: int) -> torch.Tensor:
    """Noise with equal energy in each octave, as natural images have."""
    octaves = [nn.functional.interpolate(torch.randn(4, 3, 2**k, 2**k), size, mode="bilinear") for k in range(8)]
    images = torch.stack(octaves).sum(0)
    return images / images.std()


@torch.no_grad()
def standardize(model: nn.Module, shape: tuple[int, ...]) -> None:
    """Rescales each convolution to outputs of unit variance, so that activations neither vanish nor explode."""

    def rescale(layer: nn.Module, _: object, output: torch.Tensor) -> torch.Tensor:
        deviation = output.std()
        for parameter in layer.parameters():
            parameter /= deviation
        return output / deviation

    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.bias, std=0.1)
    kinds = nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d, nn.ConvTranspose2d
    hooks = [layer.register_forward_hook(rescale) for layer in model.modules() if isinstance(layer, kinds)]
    model.eval()(_make_pink_noise(shape[-1]) if len(shape) == 3 else torch.randn(4, *shape))
    for hook in hooks:
        hook.remove()
