import pytest
from PIL import Image

from support import FASHION, run_tool
from zoo import fashion_mnist


@pytest.fixture(scope="session")
def fashion_mnist_samples():
    """Forty Fashion-MNIST test images, as Nx1x28x28 floats, and their labels."""
    images, labels = fashion_mnist.load("t10k")
    return images[:40], labels[:40]


@pytest.fixture(scope="session")
def image_directory(fashion_mnist_samples, tmp_path_factory):
    """A directory with those images as 00.png, 01.png, ..."""
    directory = tmp_path_factory.mktemp("images")
    for k, image in enumerate(fashion_mnist_samples[0]):
        Image.fromarray((image[0] * 255).round().astype("uint8")).save(directory / f"{k:02}.png")
    return directory


@pytest.fixture(scope="session")
def profile(image_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "fashion.yaml"
    run_tool(
        "model-profiler",
        "-m",
        FASHION,
        f"-input-dataset={image_directory}",
        "-image-mode=0to1",
        f"-dump-profile={path}",
    )
    return path
