"""Profiles, tunes and compiles a trained model."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ingot._bundle import Bundle
from ingot._ports import Port
from ingot._samples import write_datasets
from ingot._temporary import TemporaryDirectory
from ingot._tools import Flag, MetricCallback, PathLike, Record, format_flags, run_tool

Samples = Iterable[Any] | PathLike

_EXPORTED_MODEL_NAME = "model.onnx"


def _export_module(module: Any, example: Any, path: Path) -> None:
    import torch

    if example is None:
        raise TypeError("a torch.nn.Module needs example inputs: ingot.Model(module, example)")
    inputs = tuple(map(torch.as_tensor, example if isinstance(example, tuple) else (example,)))
    modes = {layer: layer.training for layer in module.modules()}
    try:
        torch.onnx.export(module.eval(), inputs, path, verbose=False)
    finally:
        for layer, training in modes.items():
            layer.training = training


def _score_outputs(metric: Callable[..., float], output_directory: Path) -> float:
    files = sorted(output_directory.glob("*.npy"), key=lambda file: int(file.stem))
    score = float(metric(*map(np.load, files)))
    if not math.isfinite(score):
        raise ValueError(f"'metric' returned {score}; it must return a finite number")
    return score


class Model:
    """A trained model. In every method, further keywords are the tool's flags: mcpu="haswell" is -mcpu=haswell."""

    def __init__(
        self, source: PathLike | Any, example: Any = None, *, symbols: Mapping[str, int] | None = None, **flags: Flag
    ) -> None:
        """`source` is an ONNX or TFLite file, a Caffe2 directory, or a torch.nn.Module with `example` inputs.

        `symbols` gives values to symbolic dimensions, and `flags` go to every tool.
        """
        self._source: Path | TemporaryDirectory
        if isinstance(source, str | os.PathLike):
            self._source = Path(source).absolute()
        else:
            self._source = TemporaryDirectory()
            _export_module(source, example, self._source.path / _EXPORTED_MODEL_NAME)
        definitions = [f"{name},{value}" for name, value in (symbols or {}).items()]
        self._flags = format_flags({"onnx_define_symbol": definitions, **flags})
        [description] = self._run_tool("model-compiler", {"describe": True, "json": True})
        self.inputs = tuple(map(Port.from_json, description["inputs"]))

    def profile(self, samples: Samples, path: PathLike, **flags: Flag) -> Path:
        """Runs the float model on `samples`, and writes the ranges of its tensors to the YAML file `path`."""
        with self._stage_samples(samples) as datasets:
            self._run_tool("model-profiler", {"dump_profile": path, **flags}, datasets)
        return Path(path)

    def tune(
        self,
        samples: Samples,
        profile: PathLike,
        path: PathLike,
        *,
        max_accuracy_drop: float,
        metric: Callable[..., float] | str | None = None,
        **flags: Flag,
    ) -> Path:
        """Writes to `path` a profile with the fastest precisions that lose at most `max_accuracy_drop`.

        `metric` gets each output with a row for every sample, and returns a score in which higher is better. It can
        also be the name of one of the tuner's own metrics.
        """
        options: dict[str, Flag] = {
            "load_profile": profile,
            "dump_tuned_profile": path,
            "max_accuracy_drop": max_accuracy_drop,
        }
        callback = None
        if callable(metric):
            options["metric_callback"] = True
            callback = partial(_score_outputs, metric)
        else:
            options["metric"] = metric
        with self._stage_samples(samples) as datasets:
            self._run_tool("model-tuner", options | flags, datasets, callback)
        return Path(path)

    def emit(self, folder: PathLike, *, profile: PathLike | None = None, **flags: Flag) -> None:
        """Writes NAME.o and NAME.h, for any target: in int8 if there is a `profile`, and otherwise in float."""
        self._run_tool("model-compiler", {"emit_bundle": folder, "load_profile": profile, **flags})

    def compile(self, *, profile: PathLike | None = None, **flags: Flag) -> Bundle:
        """Compiles for this machine, and loads the result."""
        with TemporaryDirectory() as directory:
            options: dict[str, Flag] = {"emit_bundle": directory, "emit_shared": True, "load_profile": profile}
            results = self._run_tool("model-compiler", options | flags)
            [name] = [result["bundle"] for result in results if "bundle" in result]
            return Bundle(directory / f"{name}.so")

    def _run_tool(
        self,
        tool: str,
        options: Mapping[str, Flag],
        datasets: Flag = None,
        metric: MetricCallback | None = None,
    ) -> list[Record]:
        model = self._source if isinstance(self._source, Path) else self._source.path / _EXPORTED_MODEL_NAME
        inputs = format_flags({"model": model, "input_dataset": datasets})
        return run_tool(tool, inputs + self._flags + format_flags(options), metric)

    @contextmanager
    def _stage_samples(self, samples: Samples) -> Iterator[Flag]:
        """Yields the values of -input-dataset, after writing an iterable to temporary files."""
        if isinstance(samples, str | os.PathLike):
            yield samples
            return
        with TemporaryDirectory() as directory:
            yield write_datasets(samples, self.inputs, directory)
