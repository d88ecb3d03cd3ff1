"""Loads a bundle's shared library and calls it."""

import _ctypes
import ctypes
import json
import mmap
import operator
import shutil
import threading
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from ingot._ports import Array, Port
from ingot._temporary import TemporaryDirectory
from ingot._tools import Error, PathLike

_STATUS_MESSAGES = {1: "an index is outside its tensor", 2: "a loop ran for more iterations than its bound"}


class _Library:
    """A private copy of a shared library, which is unloaded with its last reference."""

    def __init__(self, path: Path) -> None:
        # The loader caches a library by its path, and would return the old code after a recompilation.
        with TemporaryDirectory() as directory:
            copy = shutil.copyfile(path, directory / "bundle.so")
            try:
                self.handle = ctypes.CDLL(str(copy))
            except OSError as error:
                raise Error(f"'{path}' is not a shared library for this machine; compile the model here") from error
            weakref.finalize(self, _ctypes.dlclose, self.handle._handle).atexit = False
            with copy.open("rb") as file:
                #: The file's contents, for pickling. The mapping outlives the file, and shares the loader's pages.
                self.contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class _Workspace(threading.local):
    """Scratch memory, allocated once for each thread."""

    def __init__(self, size: int, alignment: int) -> None:
        self.memory = np.empty(size + alignment, np.uint8)
        self.address = -(-self.memory.ctypes.data // alignment) * alignment


def _list_arguments(description: Mapping[str, Any]) -> list[tuple[str, int]]:
    """The role and index of each parameter of NAME_run."""
    if "arguments" in description:
        return [(argument["role"], argument.get("index", 0)) for argument in description["arguments"]]
    # Libraries of the first release do not describe their parameters.
    arguments = [("input", index) for index in range(len(description["inputs"]))]
    for index, output in enumerate(description["outputs"]):
        arguments += [("output", index)] + [("output_shape", index)] * output.get("dynamic", False)
    return [*arguments, ("workspace", 0)]


def _order_inputs(names: list[str], positional: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
    """The value of each input in `names`, of which `positional` holds the first."""
    if len(positional) > len(names):
        raise TypeError(f"the bundle takes {names}, but got {len(positional)} inputs")
    remaining = names[len(positional) :]
    for name in named:
        if name not in names:
            raise TypeError(f"the bundle has no input '{name}'; it takes {names}")
        if name not in remaining:
            raise TypeError(f"input '{name}' was given both by position and by name")
    if missing := [name for name in remaining if name not in named]:
        raise TypeError(f"the bundle takes {names}, but got no value for {missing}")
    return (*positional, *(named[name] for name in remaining))


def _convert_random_seed(value: Any) -> int:
    try:
        seed = operator.index(value)
    except TypeError:
        raise TypeError(f"'random_seed' must be an integer, not {value!r}") from None
    if not 0 <= seed < 2**64:
        raise ValueError(f"'random_seed' must be from 0 to 2**64 - 1, not {seed}")
    return seed


class Bundle:
    """A compiled model as a function of arrays. Several threads may call it at once."""

    def __init__(self, path: PathLike) -> None:
        """`path` is the NAME.so that `Model.compile` or `model-compiler -emit-shared` wrote."""
        path = Path(path)
        self._name = path.stem
        self._library = _Library(path)
        handle = self._library.handle
        try:
            text = ctypes.c_char.in_dll(handle, f"{self._name}_description")
        except ValueError:
            raise Error(f"'{path}' holds no bundle named '{self._name}'; keep the name that it was given") from None
        description = json.loads(ctypes.string_at(ctypes.addressof(text)))
        if not getattr(handle, f"{self._name}_cpu_supported", lambda: True)():
            raise Error(f"'{path}' needs instructions that this CPU lacks; compile it here, or for an older 'mcpu'")

        self.inputs = tuple(map(Port.from_json, description["inputs"]))
        self.outputs = tuple(map(Port.from_json, description["outputs"]))
        self._workspace = _Workspace(description["workspace_size"], description["workspace_align"])
        self._output_types = [(tuple(output["shape"]), np.dtype(output["type"])) for output in description["outputs"]]
        self._arguments = _list_arguments(description)
        self._run = handle[f"{self._name}_run"]
        self._run.argtypes = [
            ctypes.c_uint64 if role == "random_seed" else ctypes.c_void_p for role, _ in self._arguments
        ]

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        """Takes the inputs in graph order or by name, and returns a new array, or a tuple of them if there are several.

        The keyword `random_seed`, 0 by default, determines the values of the model's random operators.
        """
        random_seed = 0
        if keywords or len(inputs) != len(self.inputs):
            names = [port.name for port in self.inputs]
            if "random_seed" not in names[len(inputs) :]:
                random_seed = _convert_random_seed(keywords.pop("random_seed", 0))
            inputs = _order_inputs(names, inputs, keywords)
        arrays = list(map(Port.convert, self.inputs, inputs))
        for port, array in zip(self.inputs, arrays, strict=True):
            if array.shape != port.shape:
                raise ValueError(f"input '{port.name}' has shape {port.shape}, not {array.shape}")
        outputs = [np.empty(shape, dtype) for shape, dtype in self._output_types]
        shapes = {k: np.empty(outputs[k].ndim, np.int64) for k, port in enumerate(self.outputs) if port.dynamic}
        buffers: dict[str, Any] = {"input": arrays, "output": outputs, "output_shape": shapes}
        scalars = {"workspace": self._workspace.address, "random_seed": random_seed}
        arguments = [
            scalars[role] if role in scalars else buffers[role][index].ctypes.data for role, index in self._arguments
        ]
        if status := self._run(*arguments):
            raise Error(_STATUS_MESSAGES.get(status, f"the bundle failed with status {status}"))
        for index, shape in shapes.items():
            outputs[index] = _trim_to_shape(outputs[index], shape)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def __copy__(self) -> Self:
        """A bundle is immutable, so it is its own copy."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., "Bundle"], tuple[str, bytes]]:
        """A pickle holds the whole library, because its file may be temporary."""
        return _load_pickled_bundle, (self._name, self._library.contents[:])


def _load_pickled_bundle(name: str, library: bytes) -> Bundle:
    with TemporaryDirectory({f"{name}.so": library}) as directory:
        return Bundle(directory / f"{name}.so")


def _trim_to_shape(array: Array, shape: Array) -> Array:
    return array.ravel()[: shape.prod()].reshape(shape)
