"""Writes the ONNX files of this directory, which are committed so that the tests need neither PyTorch nor NNCF.

Run it with utils/ on PYTHONPATH and with torchao and the packages of utils/requirements/benchmark.txt.
"""

from pathlib import Path

import nncf
import torch
from torch import nn
from torch.ao import quantization

from zoo.torch_export import export_onnx

OUTPUT_DIRECTORY = Path(__file__).parent


class Network(nn.Module):
    """The stubs and `joint` tell PyTorch's quantizer where to work, and do nothing otherwise."""

    def __init__(self):
        super().__init__()
        self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
        self.joint = nn.quantized.FloatFunctional()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU())
        self.depthwise = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU())
        self.project = nn.Sequential(nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8))
        self.head = nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(3), nn.Flatten(), nn.Linear(32, 10))

    def forward(self, x):
        x = self.stem(self.enter(x))
        return self.leave(self.head(self.joint.add(x, self.project(self.depthwise(x)))))


def make_images():
    return torch.randn(8, 3, 12, 12)


def train(model):
    optimizer = torch.optim.SGD(model.train().parameters(), 0.01)
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(make_images()), torch.randint(10, [8])).backward()
        optimizer.step()
    return model.eval()


def save(model, name):
    export_onnx(model, {"input": make_images()[:1]}, ["output"], OUTPUT_DIRECTORY / f"{name}.onnx")


def export_pytorch(backend):
    model = Network()
    groups = [["stem.0", "stem.1", "stem.2"], ["depthwise.0", "depthwise.1"], ["project.0", "project.1"]]
    quantization.fuse_modules_qat(model, groups, inplace=True)
    # Later versions use a fused operator that has no ONNX form.
    model.qconfig = quantization.get_default_qat_qconfig(backend, version=0)
    if backend == "x86":
        # The exporter rejects this backend's 7-bit activations.
        activation = quantization.FakeQuantize.with_args(quant_min=0, quant_max=255)
        model.qconfig = model.qconfig._replace(activation=activation)
    model = train(quantization.prepare_qat(model))
    model.apply(quantization.disable_observer)
    save(model, f"pytorch-{backend}-simulated")
    save(quantization.convert(model), f"pytorch-{backend}-converted")


def export_nncf(preset):
    calibration = nncf.Dataset([make_images() for _ in range(4)])
    model = train(nncf.quantize(train(Network()), calibration, preset=preset, subset_size=4))
    save(nncf.strip(model, example_input=make_images()), f"nncf-{preset.value}")


if __name__ == "__main__":
    torch.manual_seed(0)
    for name in "x86", "qnnpack":
        export_pytorch(name)
    for choice in nncf.QuantizationPreset:
        export_nncf(choice)
