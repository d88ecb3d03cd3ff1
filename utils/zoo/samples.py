"""Inputs for calibrating and evaluating a network."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[Any]
Feed = dict[str, Array]
Split = Literal["calibration", "evaluation"]

SEQUENCE_LENGTH = 128


class Samples(Protocol):
    def read(self, like: Feed, split: Split) -> Iterator[Feed]:
        """Yields single samples with the names, types and shapes of `like`."""


def get_test_data_path(path: str) -> Path:
    directory = os.environ.get("INGOT_TEST_DATA")
    if not directory:
        raise SystemExit(f"error: set INGOT_TEST_DATA to the directory that holds {path}; see docs/benchmark.md")
    return Path(directory, path)


def list_image_files(directory: Path) -> list[Path]:
    return sorted(file for file in directory.iterdir() if file.suffix.lower() in (".jpg", ".jpeg", ".png"))


def _select_split(items: list[Any], split: Split) -> list[Any]:
    return items[split == "evaluation" :: 2]


@dataclass(frozen=True)
class Images:
    """Images cropped to the central `crop` of their shorter side, scaled to 0..1 and normalized."""

    mean: tuple[float, ...] = (0.0,)
    stddev: tuple[float, ...] = (1.0,)
    crop: float = 1.0

    def load(self, file: Path, shape: tuple[int, ...]) -> Array:
        _, channels, height, width = shape
        image = Image.open(file).convert("RGB" if channels == 3 else "L")
        image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR, bleed=(1 - self.crop) / 2)
        pixels = (np.atleast_3d(np.asarray(image)) / 255 - self.mean) / self.stddev
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)

    def read(self, like: Feed, split: Split) -> Iterator[Feed]:
        for file in list_image_files(get_test_data_path(f"imagenet/{split}")):
            yield {name: self.load(file, array.shape) for name, array in like.items()}


@dataclass(frozen=True)
class Arrays:
    """A directory of .npy files, divided between the splits."""

    directory: str

    def read(self, like: Feed, split: Split) -> Iterator[Feed]:
        for file in _select_split(sorted(get_test_data_path(self.directory).glob("*.npy")), split):
            yield dict.fromkeys(like, np.load(file))


@dataclass(frozen=True)
class Sentences:
    """The paragraphs of this project's licence, repeated to fill the sequence."""

    tokenizer: str

    def read(self, like: Feed, split: Split) -> Iterator[Feed]:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_pretrained(self.tokenizer)
        tokenizer.no_padding()
        paragraphs = (Path(__file__).parents[2] / "LICENSE").read_text().split("\n\n")
        for paragraph in _select_split(paragraphs, split):
            tokens = islice(cycle(tokenizer.encode(paragraph).ids), like["input_ids"].size)
            ids = np.array([list(tokens)], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            yield {name: feed[name] for name in like}


@dataclass(frozen=True)
class Noise:
    """Seeded normal values, and ones for integers: for networks that are only timed in float."""

    def read(self, like: Feed, split: Split) -> Iterator[Feed]:
        random = np.random.default_rng(int(split == "evaluation"))
        for _ in range(4):
            yield {
                name: random.standard_normal(array.shape, np.float32)
                if array.dtype.kind == "f"
                else np.ones_like(array)
                for name, array in like.items()
            }
