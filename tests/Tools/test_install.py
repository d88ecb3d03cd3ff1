"""The installed package, and the examples that use it."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from bundles import STRICT, compile_bundle
from support import BUILD, FASHION, ROOT, run, run_model, run_onnxruntime


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The unpacked Debian package, whose path is not the one that it was made for."""
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd")
    [package] = directory.glob("ingot_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ["libllvm22", "libonnx", "libpng", "libjpeg", "libyaml-cpp"])
    run("dpkg-deb", "--extract", package, directory / "root dir")
    return directory / "root dir/usr"


def build_project(source, directory, prefix, *flags):
    run("cmake", "-S", source, "-B", directory, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    return run("cmake", "--build", directory).stdout


def test_c_example(fashion_mnist_samples, image_directory, tmp_path):
    compile_bundle(FASHION, tmp_path, name="fashion")
    run("cc", *STRICT, "-I.", ROOT / "examples/c/classify.c", "fashion.o", "-o", "classify", cwd=tmp_path)
    Image.open(image_directory / "00.png").save(tmp_path / "image.pgm")
    [scores] = run_onnxruntime(FASHION, [fashion_mnist_samples[0][:1]])
    assert run("./classify", "image.pgm", cwd=tmp_path).stdout.split()[0] == str(scores.argmax())


def test_cmake_example_rebuilds_when_the_profile_changes(prefix, fashion_mnist_samples, profile, tmp_path):
    copy = shutil.copy(profile, tmp_path / "my profile.yaml")
    app = tmp_path / "app"
    assert "100.0% of multiply-adds" in build_project(
        prefix / "share/doc/ingot/examples/cmake", app, prefix, f"-DPROFILE={copy}"
    )
    images = fashion_mnist_samples[0][:3]
    pixels = (images * 255).round().astype(np.uint8).tobytes()
    stdout = subprocess.run([app / "classify-stream"], input=pixels, stdout=subprocess.PIPE, check=True).stdout
    expected = [run_model(FASHION, [image], f"-load-profile={profile}")[0].argmax() for image in images]
    assert [int(word) for word in stdout.split()] == expected

    assert "Compiling the model" not in run("cmake", "--build", app).stdout
    os.utime(copy)
    assert "Compiling the model" in run("cmake", "--build", app).stdout


def test_the_toolchain_file_chooses_the_target(prefix, tmp_path):
    (tmp_path / "toolchain.cmake").write_text("""
        set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_C_COMPILER clang-22)
        set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
        set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-a76+crypto")
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)""")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(Cross C)
        find_package(Ingot 0.1 REQUIRED)
        ingot_add_bundle(net MODEL "{FASHION}")""")
    stdout = build_project(tmp_path, tmp_path / "build", prefix, "--toolchain", tmp_path / "toolchain.cmake")
    assert "aarch64-unknown-linux-gnu, cortex-a76" in stdout
    assert "AArch64" in run("readelf", "-h", tmp_path / "build/libnet.a").stdout


def test_driver_example(prefix, fashion_mnist_samples, tmp_path):
    build_project(ROOT / "examples/driver", tmp_path, prefix)
    np.save(tmp_path / "samples.npy", fashion_mnist_samples[0])
    assert (
        "100.0% of multiply-adds" in run("./quantize-and-compile", FASHION, "samples.npy", "out", cwd=tmp_path).stdout
    )
    assert "net_run" in run("nm", tmp_path / "out/net.o").stdout
