"""The commands that the docs show."""

import os
import re

import numpy as np
import pytest

from support import BIN, FASHION, ROOT, run


@pytest.mark.parametrize("page", ["tools.md", "bundle.md", "glow.md", "tuning.md", "report.md", "export.md"])
def test_shell_examples_run(page, fashion_mnist_samples, image_directory, tmp_path):
    for name, target in [
        ("net.onnx", FASHION),
        ("images", image_directory),
        ("examples", ROOT / "examples"),
    ]:
        (tmp_path / name).symlink_to(target)
    np.save(tmp_path / "a.npy", fashion_mnist_samples[0][:1])
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    run("sh", "-ec", "".join(blocks), cwd=tmp_path, env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"})
