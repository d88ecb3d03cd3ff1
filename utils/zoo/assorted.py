"""Networks of kinds other than the image classifier, at their usual sizes."""

import torch
import torchvision
from torch import Tensor, nn


def convnext() -> nn.Module:
    # Its layer scales start near zero, which would hide every block.
    model: nn.Module = torchvision.models.convnext_tiny(layer_scale=0.5)
    return model


def swin() -> nn.Module:
    model: nn.Module = torchvision.models.swin_t()
    return model


def _double_convolution(inputs: int, outputs: int) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class _UNetLevel(nn.Module):
    def __init__(self, inputs: int, width: int, levels: int) -> None:
        super().__init__()
        self.down = _double_convolution(inputs, width)
        inner = _UNetLevel(width, 2 * width, levels - 1) if levels > 1 else _double_convolution(width, 2 * width)
        self.below = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, 2))
        self.up = _double_convolution(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        skipped = self.down(x)
        y: Tensor = self.up(torch.cat([skipped, self.below(skipped)], 1))
        return y


def unet() -> nn.Module:
    return nn.Sequential(_UNetLevel(3, 16, 4), nn.Conv2d(16, 4, 1))


def _silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.SiLU())


class _CrossStage(nn.Module):
    """Splits the channels, runs one half through bottlenecks, and concatenates all intermediate results."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.first, self.last = _silu(inputs, outputs), _silu((2 + depth) * half, outputs)
        self.steps = nn.ModuleList(nn.Sequential(_silu(half, half, 3), _silu(half, half, 3)) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.residual else step(parts[-1]))
        y: Tensor = self.last(torch.cat(parts, 1))
        return y


class _Detector(nn.Module):
    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Sequential:
            return nn.Sequential(_silu(width // 2, width, 3, 2), _CrossStage(width, width, depth, residual=True))

        def heads(width: int, outputs: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(_silu(inputs, width, 3), _silu(width, width, 3), nn.Conv2d(width, outputs, 1))
                for inputs in (64, 128, 256)
            )

        self.fine = nn.Sequential(_silu(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.middle, self.coarse = stage(128, 2), stage(256, 1).append(_silu(256, 128))
        self.pyramid = _silu(512, 256)
        self.upward = nn.ModuleList([_CrossStage(384, 128), _CrossStage(192, 64)])
        self.shrink = nn.ModuleList([_silu(64, 64, 3, 2), _silu(128, 128, 3, 2)])
        self.downward = nn.ModuleList([_CrossStage(192, 128), _CrossStage(384, 256)])
        self.sides, self.classes = heads(64, 4 * self.BINS), heads(self.CLASSES, self.CLASSES)

    def features(self, image: Tensor) -> list[Tensor]:
        fine = self.fine(image)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.pyramid(torch.cat(pools, 1))
        middle = self.upward[0](torch.cat([nn.functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.upward[1](torch.cat([nn.functional.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.downward[0](torch.cat([self.shrink[0](fine), middle], 1))
        return [fine, middle, self.downward[1](torch.cat([self.shrink[1](middle), coarse], 1))]

    def forward(self, image: Tensor) -> Tensor:
        """For each cell, the distance to each side of its box as a fraction of the maximum, and the class scores."""
        features = self.features(image)

        def cells(heads: nn.ModuleList) -> Tensor:
            return torch.cat([head(level).flatten(2) for head, level in zip(heads, features, strict=True)], 2)

        probabilities = cells(self.sides).unflatten(1, (4, self.BINS)).softmax(2)
        distances = (probabilities * torch.linspace(0, 1, self.BINS)[:, None]).sum(2)
        return torch.cat([distances, cells(self.classes).sigmoid()], 1)


def detector() -> nn.Module:
    """In the style of YOLOv8n."""
    return _Detector()


class _Recognizer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(80, 256, 5, 2, 2), nn.ReLU())
        self.lstm = nn.LSTM(256, 256, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(512, 256, batch_first=True)
        self.letters = nn.Sequential(nn.Linear(256, 32), nn.LogSoftmax(2))

    def forward(self, spectrogram: Tensor) -> Tensor:
        y: Tensor = self.letters(self.gru(self.lstm(self.front(spectrogram).transpose(1, 2))[0])[0])
        return y


def recognizer() -> nn.Module:
    """In the style of Deep Speech 2, with both kinds of recurrent layer."""
    return _Recognizer()


class _Separator(nn.Module):
    def __init__(self, filters: int = 256, narrow: int = 128) -> None:
        super().__init__()

        def block(dilation: int) -> nn.Sequential:
            depthwise = nn.Conv1d(filters, filters, 3, padding=dilation, dilation=dilation, groups=filters)
            layers: list[nn.Module] = []
            for layer in nn.Conv1d(narrow, filters, 1), depthwise:
                layers += [layer, nn.PReLU(), nn.GroupNorm(1, filters)]
            return nn.Sequential(*layers, nn.Conv1d(filters, narrow, 1))

        self.encoder = nn.Sequential(nn.Conv1d(1, filters, 32, 16), nn.ReLU())
        self.entry = nn.Sequential(nn.GroupNorm(1, filters), nn.Conv1d(filters, narrow, 1))
        self.blocks = nn.ModuleList(block(2 ** (k % 6)) for k in range(12))
        self.mask = nn.Sequential(nn.PReLU(), nn.Conv1d(narrow, filters, 1), nn.Sigmoid())
        self.decoder = nn.ConvTranspose1d(filters, 1, 32, 16)

    def forward(self, sound: Tensor) -> Tensor:
        encoded = self.encoder(sound)
        x = self.entry(encoded)
        for block in self.blocks:
            x = x + block(x)
        y: Tensor = self.decoder(encoded * self.mask(x))
        return y


def separator() -> nn.Module:
    """In the style of Conv-TasNet."""
    return _Separator()
