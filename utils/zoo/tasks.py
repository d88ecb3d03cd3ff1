"""Small networks for tasks other than image classification, each with its data, loss and metric.

The tabular data sets are those that scikit-learn ships. The others are synthetic.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn import datasets, metrics
from torch import nn

Array = NDArray[np.float32]
RANDOM = np.random.default_rng(0)


@dataclass
class Task:
    network: nn.Module
    inputs: Array
    targets: Array
    metric_name: str
    # Of the targets and the outputs.
    compute_metric: Callable[[Array, Array], float]
    compute_loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = nn.functional.mse_loss


class Apply(nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor], *modules: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, *self.parts)


def _make_mlp(*widths: int) -> nn.Module:
    layers = [layer for a, b in zip(widths, widths[1:], strict=False) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _standardize(x: Array) -> nn.Module:
    mean, deviation = torch.tensor(x.mean(0)), torch.tensor(x.std(0))
    return Apply(lambda v: (v - mean) / deviation)


def _to_floats(values: object) -> Array:
    return np.asarray(values, np.float32)


def _compute_accuracy(targets: Array, scores: Array) -> float:
    return float(np.mean(scores.argmax(1) == targets))


def _compute_cross_entropy(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(scores, targets.long())


def _compute_auc(targets: Array, scores: Array) -> float:
    return float(metrics.roc_auc_score(targets.ravel(), scores.ravel()))


def _make_sines(count: int, length: int, low: float, high: float) -> tuple[Array, Array]:
    frequencies = RANDOM.uniform(low, high, (count, 1))
    return _to_floats(np.sin(frequencies * np.arange(length) + RANDOM.uniform(0, 7, (count, 1)))), _to_floats(
        frequencies
    )


def make_diabetes_regression() -> Task:
    x, y = map(_to_floats, datasets.load_diabetes(return_X_y=True, scaled=False))
    network = nn.Sequential(_standardize(x), _make_mlp(10, 8, 1), Apply(lambda v: 150 + 10 * v))
    return Task(network, x, y[:, None], "R2", metrics.r2_score)


def make_cancer_probability() -> Task:
    x, y = map(_to_floats, datasets.load_breast_cancer(return_X_y=True))
    network = nn.Sequential(nn.BatchNorm1d(30), _make_mlp(30, 32, 1), nn.Sigmoid())
    return Task(network, x, y[:, None], "AUC", _compute_auc, nn.functional.binary_cross_entropy)


def make_wine_classifier() -> Task:
    x, y = map(_to_floats, datasets.load_wine(return_X_y=True))
    network = nn.Sequential(nn.Linear(13, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 3))
    return Task(network, x, y, "accuracy", _compute_accuracy, _compute_cross_entropy)


def make_mixed_unit_regression() -> Task:
    x = _to_floats(RANDOM.normal(size=(3000, 6)))
    units = _to_floats([1e5, 20, 0.01])
    y = _to_floats(np.stack([np.tanh(x[:, 0] + x[:, 1]), x[:, 2] * x[:, 3], np.abs(x[:, 4]) - x[:, 5]], 1)) * units
    scale = torch.tensor(units)
    network = nn.Sequential(_make_mlp(6, 64, 64, 3), Apply(lambda v: v * scale))
    return Task(network, x, y, "mean R2", metrics.r2_score, lambda a, b: (((a - b) / scale) ** 2).mean())


def make_gru_forecast() -> Task:
    series = _make_sines(3000, 25, 0.2, 0.6)[0] + _to_floats(RANDOM.normal(0, 3, (3000, 1)))
    gru, head = nn.GRU(1, 24, batch_first=True), nn.Linear(24, 1)
    network = Apply(lambda x, gru, head: x[:, -1] + head(gru(x - x[:, -1:])[0][:, -1]), gru, head)
    return Task(network, series[:, :20, None], series[:, 24:], "RMSE", metrics.root_mean_squared_error)


def make_pressure_forecast() -> Task:
    series = 1013 + _to_floats(RANDOM.normal(0, 12, (3000, 1))) + 0.5 * _make_sines(3000, 56, 0.2, 0.4)[0]
    body = nn.Sequential(nn.Conv1d(1, 16, 5, 2), nn.ReLU(), nn.Flatten(), _make_mlp(16 * 22, 64, 8))
    network = Apply(lambda x, body: x.mean(2) + body(x - x.mean(2, keepdim=True)), body)
    return Task(network, series[:, None, :48], series[:, 48:], "RMSE", metrics.root_mean_squared_error)


def make_pitch_classifier() -> Task:
    tones, frequencies = _make_sines(3000, 512, 0.3, 2.7)
    audio = (tones + RANDOM.normal(0, 0.3, tones.shape)) * 10 ** RANDOM.uniform(-3, 0, (3000, 1))
    phases = torch.outer(torch.arange(32.0), torch.arange(64.0)) * (2 * np.pi / 64)
    basis = (torch.cat([phases.cos(), phases.sin()]) * torch.hann_window(64))[:, None]

    def compute_log_spectrum(x: torch.Tensor) -> torch.Tensor:
        squares = nn.functional.conv1d(x, basis, stride=32) ** 2
        return (squares[:, :32] + squares[:, 32:] + 1e-9).log() / 8

    network = nn.Sequential(
        Apply(compute_log_spectrum), nn.Conv1d(32, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(208, 8)
    )
    labels = _to_floats((frequencies[:, 0] - 0.3) // 0.3).clip(0, 7)
    return Task(network, _to_floats(audio[:, None]), labels, "accuracy", _compute_accuracy, _compute_cross_entropy)


def make_waveform_denoiser() -> Task:
    clean = _make_sines(2000, 128, 0.05, 0.4)[0][:, None] * _to_floats(10 ** RANDOM.uniform(-2, 0, (2000, 1, 1)))
    noisy = clean + clean.std(2, keepdims=True) * _to_floats(RANDOM.normal(0, 0.3, clean.shape))
    network = nn.Sequential(
        nn.Conv1d(1, 12, 9, padding=4, bias=False), nn.ReLU(), nn.Conv1d(12, 1, 9, padding=4, bias=False)
    )

    def compute_snr(targets: Array, outputs: Array) -> float:
        return float(np.mean(10 * np.log10((targets**2).sum(2) / ((targets - outputs) ** 2).sum(2))))

    return Task(network, noisy, clean, "mean SNR, dB", compute_snr)


def make_keypoint_regression() -> Task:
    points = _to_floats(RANDOM.uniform(3, 13, (2000, 2)))
    grid = _to_floats(np.mgrid[:16, :16])
    images = np.exp(-((grid - points[:, :, None, None]) ** 2).sum(1, keepdims=True) / 4)
    coordinates = torch.tensor(grid.reshape(2, -1).T)
    heatmap = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1), nn.Flatten())
    network = nn.Sequential(heatmap, nn.Softmax(1), Apply(lambda p: p @ coordinates))
    noisy = _to_floats(images + RANDOM.normal(0, 0.02, images.shape))
    return Task(network, noisy, points, "error, pixels", metrics.mean_absolute_error)


def make_anomaly_score() -> Task:
    is_anomaly = _to_floats(RANDOM.random((3000, 1)) < 0.2)
    x = RANDOM.normal(size=(3000, 3)) @ RANDOM.normal(size=(3, 24))
    x += RANDOM.normal(0, 0.02, x.shape) * (1 + 2 * is_anomaly)
    autoencoder = nn.Sequential(nn.Linear(24, 3), nn.Linear(3, 24))
    network = Apply(lambda v, autoencoder: ((autoencoder(v) - v) ** 2).mean(1, keepdim=True), autoencoder)
    return Task(network, _to_floats(x), is_anomaly, "AUC", _compute_auc, lambda scores, _: scores.mean())


TASKS = {
    make.__name__.removeprefix("make_"): make
    for make in (
        make_diabetes_regression,
        make_cancer_probability,
        make_wine_classifier,
        make_mixed_unit_regression,
        make_gru_forecast,
        make_pressure_forecast,
        make_pitch_classifier,
        make_waveform_denoiser,
        make_keypoint_regression,
        make_anomaly_score,
    )
}
