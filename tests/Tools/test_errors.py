"""Each mistake gets one clear error, and leaves earlier outputs as they were."""

import resource
import shutil
import signal
import subprocess
import zipfile

import numpy as np
import pytest

from bundles import compile_bundle, save_model
from support import BIN, FASHION, RELEASED_OUTPUTS, run_tool


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


@pytest.fixture
def run_expecting_error(tmp_path):
    """Runs a tool in a directory whose out/ holds a bundle and a profile, and returns its error."""
    out = tmp_path / "out"
    out.mkdir()
    for name in ["default/net.o", "default/net.h", "p.yaml"]:
        shutil.copy(RELEASED_OUTPUTS / name, out)
    before = read_files(out)
    outputs = {
        "model-compiler": ["-emit-bundle=out", "-network-name=net"],
        "model-profiler": ["-dump-profile=out/p.yaml"],
        "model-runner": ["-output-dir=out"],
        "image-classifier": [],
    }

    def run_failing_tool(tool, *flags, **options):
        stderr = run_tool(tool, *outputs[tool], *flags, status=1, cwd=tmp_path, **options).stderr
        assert read_files(out) == before
        assert stderr.count("error: ") == 1
        return stderr[stderr.index("error: ") :]

    return run_failing_tool


def test_bad_models(run_expecting_error, tmp_path):
    (tmp_path / "truncated.onnx").write_bytes(FASHION.read_bytes()[:5000])
    with zipfile.ZipFile(tmp_path / "weights.pth", "w") as archive:
        archive.writestr("weights/data.pkl", b"\x80\x02")
    for name, cause in [
        ("none.onnx", "No such file"),
        ("truncated.onnx", "truncated"),
        ("weights.pth", "torch.onnx.export"),
    ]:
        error = run_expecting_error("model-compiler", "-m", name)
        assert name in error
        assert cause in error


def test_a_wrong_input_name_lists_the_valid_ones(run_expecting_error, image_directory):
    valid_name = run_tool("model-compiler", "-m", FASHION, "-describe").stdout.split("inputs:")[1].split()[0]
    for command in [
        ["model-compiler", "-model-input-name=wrong"],
        ["model-profiler", "-model-input-name=wrong", f"-input-dataset={image_directory}", "-image-mode=0to1"],
        ["model-profiler", f"-input-dataset=wrong,image,dir,{image_directory}", "-image-mode=0to1"],
        ["image-classifier", "-model-input-name=wrong", image_directory / "00.png", "-image-mode=0to1"],
    ]:
        error = run_expecting_error(*command, "-m", FASHION)
        assert "'wrong'" in error
        assert f"'{valid_name}'" in error


@pytest.mark.parametrize("kept_byte_count", [0, 4, 60])
def test_a_truncated_image(kept_byte_count, run_expecting_error, image_directory, tmp_path):
    copy = shutil.copytree(image_directory, tmp_path / "images")
    (copy / "07.png").write_bytes((copy / "07.png").read_bytes()[:kept_byte_count])
    assert "07.png" in run_expecting_error("model-profiler", "-m", FASHION, "-input-dataset=images", "-image-mode=0to1")


def test_images_need_a_pixel_scale_and_tensors_reject_one(
    run_expecting_error, fashion_mnist_samples, image_directory, tmp_path
):
    assert "-image-mode" in run_expecting_error("model-profiler", "-m", FASHION, f"-input-dataset={image_directory}")
    np.save(tmp_path / "floats.npy", fashion_mnist_samples[0])
    assert "drop -image-mode" in run_expecting_error(
        "model-profiler", "-m", FASHION, "-input-dataset=floats.npy", "-image-mode=0to1"
    )
    np.save(tmp_path / "pixels.npy", fashion_mnist_samples[0].astype(np.uint8))
    assert "-image-mode" in run_expecting_error("model-profiler", "-m", FASHION, "-input-dataset=pixels.npy")


def test_a_sample_with_nan_is_named(run_expecting_error, fashion_mnist_samples, tmp_path):
    samples = fashion_mnist_samples[0].copy()
    samples[5, 0, 3, 3] = np.nan
    np.save(tmp_path / "samples.npy", samples)
    assert "samples.npy[5]" in run_expecting_error("model-profiler", "-m", FASHION, "-input-dataset=samples.npy")


def test_an_unwritable_output_is_reported_before_the_model_is_read(run_expecting_error):
    assert "out/net.o/sub" in run_expecting_error("model-compiler", "-m", "none.onnx", "-emit-bundle=out/net.o/sub")
    assert "nowhere/p.yaml" in run_expecting_error("model-profiler", "-m", "none.onnx", "-dump-profile=nowhere/p.yaml")


def test_a_write_that_fails_midway(run_expecting_error, image_directory):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    assert "net.o" in run_expecting_error("model-compiler", "-m", FASHION, preexec_fn=limit_file_size)
    flags = ["-m", FASHION, f"-input-dataset={image_directory}", "-image-mode=0to1"]
    assert "p.yaml" in run_expecting_error("model-profiler", *flags, preexec_fn=limit_file_size)


def test_another_models_profile(run_expecting_error, profile, tmp_path):
    save_model(tmp_path / "other.onnx", "g (float[2] x) => (float[2] y) { y = Relu(x) }")
    error = run_expecting_error("model-compiler", "-m", "other.onnx", f"-load-profile={profile}")
    assert str(profile) in error
    assert "another model" in error


def test_quantization_flags_need_a_profile(run_expecting_error):
    assert "-load-profile" in run_expecting_error("model-compiler", "-m", FASHION, "-quantization-schema=symmetric")


def test_tensors_that_do_not_fit(run_expecting_error, tmp_path):
    save_model(tmp_path / "m.onnx", "g (int32[2] ids) => (int32[2] y) { y = Neg(ids) }")
    assert "'ids' i32[2]" in run_expecting_error("model-runner", "-m", "m.onnx")
    for array, cause in [
        (np.int32([1, 2, 3]), "shape [3]"),
        (np.float32([1, 2.5]), "2.5"),
        (np.int64([1, 2**40]), "fit"),
    ]:
        np.save(tmp_path / "x.npy", array)
        error = run_expecting_error("model-runner", "-m", "m.onnx", "-input=x.npy")
        assert "x.npy" in error
        assert cause in error


def test_the_log_has_the_stages_and_the_summary(tmp_path):
    compile_bundle(FASHION, tmp_path, f"-log-file={tmp_path}/log")
    log = (tmp_path / "log").read_text()
    for part in ["-emit-bundle=", "importing the model", "generating code", "workspace", "exit status 0"]:
        assert part in log


def test_a_crash_names_its_stage():
    command = [BIN / "model-runner", "-m", FASHION, "-iterations=100000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"LLVM_DISABLE_SYMBOLIZATION": "1"}) as tool:
        assert any(line.startswith("timing: ") for line in tool.stderr)
        tool.send_signal(signal.SIGABRT)
        report = tool.stderr.read()
    assert "error: internal failure" in report
    assert "while running the model" in report
