"""Reads Fashion-MNIST (Zalando SE, MIT licence) from Debian's dataset-fashion-mnist."""

import gzip
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

DIR = Path("/usr/share/datasets/fashion-mnist")


def _read_payload(name: str, header_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress((DIR / name).read_bytes()), np.uint8, offset=header_bytes)


def load(split: Literal["train", "t10k"]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Returns Nx1x28x28 images scaled to 0..1, and their labels."""
    images = _read_payload(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    labels = _read_payload(f"{split}-labels-idx1-ubyte.gz", 8)
    return images.astype(np.float32) / np.float32(255), labels.astype(np.int64)
