"""Turns a row of the table into model files."""

import pkgutil
import shutil
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download

from zoo import architectures, caffe2
from zoo.samples import get_test_data_path
from zoo.table import NETWORKS, Published, Seeded, TestData, Timm, Transformer
from zoo.torch_export import export_onnx


def _export_network(model: torch.nn.Module, shape: tuple[int, ...], path: Path) -> None:
    export_onnx(model, {"input": torch.zeros(1, *shape)}, ["output"], path)


def export(name: str, directory: Path) -> None:
    """Writes NAME.onnx, and for ResNet-50 also the Caffe2 directory NAME and the class names."""
    path = directory / f"{name}.onnx"
    torch.manual_seed(0)
    match NETWORKS[name].source:
        case Timm(checkpoint):
            model = timm.create_model(checkpoint, pretrained=True, exportable=True)
            if name == "resnet50":
                caffe2.write_resnet(model, directory / name)
                classes = timm.data.ImageNetInfo()
                labels = (classes.index_to_description(k).split(",")[0] for k in range(classes.num_classes()))
                (directory / "imagenet-labels.txt").write_text("".join(f"{label}\n" for label in labels))
            _export_network(model, (3, 224, 224), path)
        case Seeded(function, shape):
            model = pkgutil.resolve_name(f"zoo.{function}")()
            architectures.standardize(model, shape)
            _export_network(model, shape, path)
        case Transformer(checkpoint, function):
            from zoo import transformer_parts

            part = getattr(transformer_parts, function)(checkpoint)
            export_onnx(part.module, part.inputs, part.outputs, path, free_axes=part.free_axes)
        case Published(repository, file):
            shutil.copyfile(hf_hub_download(repository, file), path)
        case TestData(file):
            shutil.copyfile(get_test_data_path(file), path)
