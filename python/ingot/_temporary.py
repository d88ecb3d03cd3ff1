"""Temporary directories that are safe to share between copies of an object and across a fork."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self


def _remove_directory(path: Path, owner_pid: int) -> None:
    # A forked child runs its parent's finalizers when it exits.
    if os.getpid() == owner_pid:
        shutil.rmtree(path, ignore_errors=True)


class TemporaryDirectory:
    """Removed at the end of a `with` block or with its last reference, and only by the process that created it."""

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="ingot-")).absolute()
        self._remove = weakref.finalize(self, _remove_directory, self.path, os.getpid())
        for name, contents in (files or {}).items():
            (self.path / name).write_bytes(contents)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        self._remove()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[dict[str, bytes]]]:
        """A pickle holds the files, because it may outlive the directory."""
        return type(self), ({file.name: file.read_bytes() for file in self.path.iterdir()},)
