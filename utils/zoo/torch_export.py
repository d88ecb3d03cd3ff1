"""Writes a PyTorch module as one ONNX file."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch


def export_onnx(
    model: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    output_names: Sequence[str],
    path: Path,
    *,
    dynamo: bool = False,
    free_axes: Mapping[int, str] | None = None,
) -> None:
    """Exports through torch.export if `dynamo`, else TorchScript. Only the `free_axes` are dynamic."""
    io_names: list[str] = [*inputs, *output_names]
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            partial,
            input_names=list(inputs),
            output_names=list(output_names),
            opset_version=None if dynamo else 17,
            dynamo=dynamo,
            dynamic_axes=dict.fromkeys(io_names, free_axes) if free_axes else None,
            external_data=False,
            verbose=False,
        )
    partial.replace(path)
