"""The inputs and outputs of a model, and the conversion of a caller's values to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Port:
    name: str
    dtype: np.dtype[Any]
    #: A symbolic dimension is its name. None if the model declares no shape, as in Caffe2.
    shape: tuple[int | str, ...] | None
    #: Whether the size of this output depends on the data. `shape` is then its upper bound.
    dynamic: bool = False

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Port":
        shape = None if fields["shape"] is None else tuple(fields["shape"])
        return cls(fields["name"], np.dtype(fields["type"]), shape, fields.get("dynamic", False))

    def convert(self, value: Any) -> Array:
        """A contiguous array of this port's type. Floats may be rounded; other values must be represented exactly."""
        source = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        if source.dtype == self.dtype and source.flags.c_contiguous and source.flags.aligned:
            return source
        # Integers for a float input are most often pixels that were never scaled.
        if (source.dtype.kind == "f") != (self.dtype.kind == "f"):
            raise TypeError(f"input '{self.name}' takes {self.dtype}, not {source.dtype}")
        array = np.array(source, self.dtype, order="C")
        if self.dtype.kind != "f" and not np.array_equal(array, source):
            raise ValueError(f"input '{self.name}' takes {self.dtype}, which cannot hold the given values")
        return array
