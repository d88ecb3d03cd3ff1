"""A network at fixed shapes, with its samples and float reference outputs, cached on disk."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from zoo.samples import SEQUENCE_LENGTH, Array, Feed, Split
from zoo.table import NETWORKS, Network

CALIBRATION_SAMPLES = 100
# Top-1 agreement needs many samples, and SQNR few.
CLASSIFIER_SAMPLES = 400
SQNR_SAMPLES = 8
# Transformers are slow to calibrate, and one sample holds many tokens.
TRANSFORMER_SAMPLES = 16


def get_or_create(path: Path, write: Callable[[Path], object]) -> Path:
    """Calls `write` to create the file or directory, unless an earlier run completed it."""
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        shutil.rmtree(partial, ignore_errors=True)
        write(partial)
        partial.rename(path)
    return path


def _save(directory: Path, batches: list[Feed]) -> None:
    directory.mkdir()
    for k, name in enumerate(batches[0]):
        np.save(directory / f"{k}.npy", np.stack([batch[name] for batch in batches]))
    (directory / "names.txt").write_text("\n".join(batches[0]))


def _load_names(directory: Path) -> list[str]:
    return (directory / "names.txt").read_text().splitlines()


@cache
def _load(directory: Path) -> list[Feed]:
    names = _load_names(directory)
    stacks = [np.load(directory / f"{k}.npy", mmap_mode="r") for k in range(len(names))]
    return [dict(zip(names, batch, strict=True)) for batch in zip(*stacks, strict=True)]


@dataclass(frozen=True)
class Workload:
    name: str
    models: Path
    batch: int
    # The height and width of an image, or the tokens of a text, if not the usual ones.
    size: int | None

    @property
    def network(self) -> Network:
        return NETWORKS[self.name]

    @property
    def is_transformer(self) -> bool:
        return self.network.is_transformer

    @property
    def directory(self) -> Path:
        return self.models / "cache" / f"{self.name}-batch{self.batch}{f'-size{self.size}' if self.size else ''}"

    @property
    def model(self) -> Path:
        return self.directory / "model.onnx"

    def load_samples(self, split: Split) -> list[Feed]:
        return _load(self.directory / split)

    def load_output_names(self) -> list[str]:
        return _load_names(self.directory / "reference")

    def load_reference(self) -> list[list[Array]]:
        """ONNX Runtime's float outputs for each evaluation batch."""
        return [list(outputs.values()) for outputs in _load(self.directory / "reference")]

    def prepare(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        evaluation_count = CLASSIFIER_SAMPLES if self.network.classifier else SQNR_SAMPLES
        calibration_count = TRANSFORMER_SAMPLES if self.is_transformer else CALIBRATION_SAMPLES
        get_or_create(self.model, self._fix_shapes)
        get_or_create(
            self.directory / "calibration",
            lambda path: _save(path, self._make_batches("calibration", calibration_count)),
        )
        get_or_create(
            self.directory / "evaluation", lambda path: _save(path, self._make_batches("evaluation", evaluation_count))
        )
        get_or_create(self.directory / "reference", lambda path: _save(path, list(self._run_float())))

    def _fix_shapes(self, path: Path) -> None:
        source = self.models / f"{self.name}.onnx"
        if not source.exists():
            from zoo.export import export

            export(self.name, self.models)
        model = onnx.load(source)
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value_info for value_info in model.graph.input if value_info.name not in weights]
        for value_info in inputs:
            dims = value_info.type.tensor_type.shape.dim
            sizes = [self.batch, *(dim.dim_value or self.size or SEQUENCE_LENGTH for dim in dims[1:])]
            if self.size and len(dims) == 4:
                sizes[2:] = self.size, self.size
            for dim, size in zip(dims, sizes, strict=True):
                dim.dim_value = size
        # Weights that are listed as inputs too would keep the baselines from folding them.
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        model.ir_version = max(model.ir_version, 4)
        del model.graph.value_info[:]
        for value_info in model.graph.output:
            for dim in value_info.type.tensor_type.shape.dim:
                dim.Clear()
        onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), path)

    def _make_batches(self, split: Split, count: int) -> list[Feed]:
        like = {}
        for value_info in onnx.load(self.model).graph.input:
            tensor = value_info.type.tensor_type
            shape = [1, *(dim.dim_value for dim in tensor.shape.dim[1:])]
            like[value_info.name] = np.empty(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        samples = list(islice(self.network.samples.read(like, split), count))
        repeated = cycle(samples)
        groups = [list(islice(repeated, self.batch)) for _ in range(0, len(samples), self.batch)]
        return [{name: np.concatenate([sample[name] for sample in group]) for name in like} for group in groups]

    def _run_float(self) -> Iterator[Feed]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.model, options)
        names = [value_info.name for value_info in session.get_outputs()]
        for feed in self.load_samples("evaluation"):
            yield dict(zip(names, session.run(names, feed), strict=True))
