"""Installs the package as its wheel lays it out, but with the tools of the existing build."""

import importlib
import sys

import pytest

from support import BUILD, ROOT, run


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--config-settings=wheel.cmake=false"]
    run(sys.executable, "-m", "pip", "install", *options, "--target", directory, ROOT)
    run("cmake", "--install", BUILD, "--component", "tools", "--prefix", directory / "ingot")
    return directory


@pytest.fixture(scope="session")
def ingot(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("ingot")
