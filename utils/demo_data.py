#!/usr/bin/env python3
"""Writes the samples that utils/demo.sh calibrates on and that its C program reads."""

import argparse
import shutil
from importlib import resources
from pathlib import Path

import numpy as np

from zoo import fashion_mnist
from zoo.samples import list_image_files
from zoo.table import IMAGENET

CALIBRATION_IMAGES = 1000
COMPARED_IMAGES = 200
SAMPLE_IMAGES = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]


def write_fashion(directory: Path) -> None:
    np.save(directory / "calibration.npy", fashion_mnist.load("train")[0][:CALIBRATION_IMAGES])
    images, labels = fashion_mnist.load("t10k")
    images.tofile(directory / "samples.bin")
    labels.astype(np.uint8).tofile(directory / "labels.bin")


def write_firmware(directory: Path) -> None:
    np.save(directory / "calibration.npy", fashion_mnist.load("train")[0][:CALIBRATION_IMAGES])
    pixels = np.rint(255 * fashion_mnist.load("t10k")[0][0]).astype(np.uint8)
    (directory / "pixels.inc").write_text(",".join(map(str, pixels.flat)) + "\n")


def copy_sample_images(directory: Path) -> None:
    for name in SAMPLE_IMAGES:
        shutil.copy(str(resources.files("skimage.data") / name), directory)


def write_images(directory: Path, images: Path) -> None:
    with (directory / "samples.bin").open("wb") as samples:
        for file in list_image_files(images)[:COMPARED_IMAGES]:
            IMAGENET.load(file, (1, 3, 224, 224)).tofile(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["fashion", "firmware", "sample-images", "images"])
    parser.add_argument("directory", type=Path, help="where to write")
    parser.add_argument("images", type=Path, nargs="?", help="the directory that `images` reads")
    args = parser.parse_args()

    args.directory.mkdir(parents=True, exist_ok=True)
    match args.command:
        case "fashion":
            write_fashion(args.directory)
        case "firmware":
            write_firmware(args.directory)
        case "sample-images":
            copy_sample_images(args.directory)
        case "images":
            write_images(args.directory, args.images)


if __name__ == "__main__":
    main()
