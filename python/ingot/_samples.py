"""Streams an iterable of samples into the stacked .npy files that the tools read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ingot._ports import Port


class _Stack:
    """A .npy file that grows along its first axis."""

    def __init__(self, port: Port, file: BinaryIO) -> None:
        self.port = port
        self.file = file
        self.row_count = 0
        self.row_shape: tuple[int, ...] | None = None

    def write_header(self) -> None:
        # numpy pads a header so that its length does not depend on the number of rows.
        shape = (self.row_count, *(self.row_shape or ()))
        self.file.seek(0)
        np.lib.format.write_array_header_1_0(
            self.file, {"descr": self.port.dtype.str, "fortran_order": False, "shape": shape}
        )

    def append(self, value: Any) -> None:
        batch = self.port.convert(value)
        if batch.ndim == 0 and self.port.shape and any(extent != 1 for extent in self.port.shape[1:]):
            raise ValueError(f"input '{self.port.name}' has shape {self.port.shape}, but a sample is one number")
        if batch.ndim == 0 or self.port.shape is not None and batch.ndim < len(self.port.shape):
            batch = batch[None]
        if self.row_shape is None:
            self.row_shape = batch.shape[1:]
            self.write_header()
        if batch.shape[1:] != self.row_shape:
            raise ValueError(f"samples of input '{self.port.name}' have shapes {self.row_shape} and {batch.shape[1:]}")
        self.file.write(batch.data)
        self.row_count += len(batch)


def _fits_input(shape: tuple[int, ...], port: Port) -> bool:
    """Whether an array of this shape can be one sample of the input, or a batch of them."""
    if port.shape is None:
        return len(shape) > 0
    row_shape = port.shape[1:]
    if len(shape) == len(row_shape) + 1:
        shape = shape[1:]
    return len(shape) == len(row_shape) and all(
        isinstance(expected, str) or expected == actual for expected, actual in zip(row_shape, shape, strict=True)
    )


def _get_nested_shape(value: Any) -> tuple[int, ...] | None:
    """The shape of nested sequences of arrays or numbers. None if they are ragged."""
    if not isinstance(value, tuple | list):
        return tuple(getattr(value, "shape", ()))
    shapes = set(map(_get_nested_shape, value))
    shape = shapes.pop() if len(shapes) == 1 else None
    return None if shape is None else (len(value), *shape)


def _holds_only_numbers(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_holds_only_numbers, value))
    return isinstance(value, int | float | np.generic)


def _is_one_value(sample: Sequence[Any], port: Port) -> bool:
    """Whether a tuple or list is itself the value of the only input, and not that value followed by labels."""
    shape = _get_nested_shape(sample)
    if shape is None:
        return False
    # A number alone is a valid sample only for an input with one element in each row.
    if len(shape) == 1 and (port.shape is None or any(extent != 1 for extent in port.shape[1:])):
        return True
    if not _fits_input(shape, port):
        return False
    return not _fits_input(shape[1:], port) or (isinstance(sample, list) and _holds_only_numbers(sample))


def _get_input_values(sample: Any, ports: Sequence[Port]) -> Sequence[Any]:
    if isinstance(sample, Mapping):
        values = [sample[port.name] for port in ports if port.name in sample]
    elif not isinstance(sample, tuple | list) or (len(ports) == 1 and _is_one_value(sample, ports[0])):
        values = [sample]
    else:
        # Whatever follows the inputs, such as a DataLoader's labels, is ignored.
        values = list(sample[: len(ports)])
    if len(values) != len(ports):
        raise ValueError(f"each sample must hold the inputs {', '.join(repr(port.name) for port in ports)}")
    return values


def write_datasets(samples: Iterable[Any], ports: Sequence[Port], directory: Path) -> list[str]:
    """Returns the values of -input-dataset."""
    paths = [directory / f"samples{k}.npy" for k in range(len(ports))]
    with ExitStack() as files:
        stacks = [_Stack(port, files.enter_context(path.open("wb"))) for port, path in zip(ports, paths, strict=True)]
        for sample in samples:
            for stack, value in zip(stacks, _get_input_values(sample, ports), strict=True):
                stack.append(value)
        for stack in stacks:
            if not stack.row_count:
                raise ValueError("there are no samples; an iterator that was already consumed yields none")
            stack.write_header()
    return [f"{port.name},{path}" for port, path in zip(ports, paths, strict=True)]
