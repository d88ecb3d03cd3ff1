"""No tool writes or removes a file that it reads, or a file that it cannot recognize as its own output."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from bundles import make_normal_array, save_model
from support import BIN, RELEASED_OUTPUTS, run, run_tool

MODEL = ["-m", "model", "-constant-input=c,c.npy"]
DATASET = ["-input-dataset=list.txt", "-image-mode=0to1"]
EVALUATION = [*DATASET, "-load-profile=p.yaml", "-dataset-labels=labels.txt"]
MODEL_FILES = ["model/net.onnx", "model/net.weights.bin", "c.npy"]
DATASET_FILES = [*MODEL_FILES, "list.txt", "images/1.png"]
EVALUATION_FILES = [*DATASET_FILES, "p.yaml", "labels.txt"]

#: The flags of a valid command, the flags that name an output file, and the files that it reads.
COMMANDS = {
    "model-compiler": (
        [*MODEL, *EVALUATION, "-emit-bundle=out", "-report=r.json"],
        ["report", "export-onnx", "dump-graph-DAG", "log-file"],
        EVALUATION_FILES,
    ),
    "model-profiler": (
        [*MODEL, *DATASET, "-dump-profile=new.yaml"],
        ["dump-profile", "dump-graph-DAG", "log-file"],
        DATASET_FILES,
    ),
    "model-tuner": (
        [*MODEL, *EVALUATION, "-dump-tuned-profile=new.yaml"],
        ["dump-tuned-profile", "history", "report", "export-onnx", "log-file"],
        EVALUATION_FILES,
    ),
    "model-runner": (
        [*MODEL, "-load-profile=p.yaml", "-input=data/0.npy"],
        ["dump-graph-DAG", "log-file"],
        [*MODEL_FILES, "p.yaml", "data/0.npy"],
    ),
    "image-classifier": (
        [*MODEL, *DATASET, "-load-profile=p.yaml", "-labels=labels.txt"],
        ["dump-graph-DAG", "log-file"],
        EVALUATION_FILES,
    ),
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    for name in ["model", "images", "data"]:
        (directory / name).mkdir()
    graph = "g (float[1, 1, 8, 8] x, float[2] c) => (float[1, 2] y) { f = Flatten(x) y = Gemm(f, w, c) }"
    path = save_model(directory / "model/net.onnx", graph, w=make_normal_array(64, 2))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="net.weights.bin", size_threshold=0)
    for index in range(2):
        Image.fromarray(np.arange(64, dtype=np.uint8).reshape(8, 8) << index).save(directory / f"images/{index}.png")
    (directory / "list.txt").write_text("images/0.png\nimages/1.png\n")
    (directory / "labels.txt").write_text("0\n1\n")
    np.save(directory / "c.npy", make_normal_array(2))
    np.save(directory / "data/0.npy", make_normal_array(1, 1, 8, 8))
    run_tool("model-profiler", *MODEL, *DATASET, "-dump-profile=p.yaml", cwd=directory)
    return directory


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    """The working directory, with a model that has external data, and every other kind of input."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "project"))
    return Path.cwd()


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def run_expecting_rejection(tool, *flags):
    """Returns the error of a command that must fail without changing the working directory."""
    before = read_tree(Path.cwd())
    result = run_tool(tool, *flags, status=1)
    assert read_tree(Path.cwd()) == before
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("tool", COMMANDS)
def test_no_output_replaces_an_input(tool, project):
    flags, output_flags, input_files = COMMANDS[tool]
    for index, input_file in enumerate(input_files):
        os.symlink(input_file, f"symbolic{index}")
        os.link(input_file, f"hard{index}")
        for offset, output_flag in enumerate(output_flags):
            output = [input_file, f"symbolic{index}", f"hard{index}"][(index + offset) % 3]
            error = run_expecting_rejection(tool, *flags, f"-{output_flag}={output}")
            assert f"cannot write '{output}' (-{output_flag}): it is the same file as '{input_file}'" in error
    run_tool(tool, *flags)


@pytest.mark.parametrize("tool", COMMANDS)
def test_no_output_replaces_a_file_of_another_kind(tool, project):
    flags, output_flags, _ = COMMANDS[tool]
    Path("settings.json").write_text('{"epochs": 3}')
    for output_flag in output_flags:
        error = run_expecting_rejection(tool, *flags, f"-{output_flag}=settings.json")
        assert f"-{output_flag}: cannot replace 'settings.json'" in error


def test_outputs_of_the_same_kind_as_an_input(project):
    for tool, flags in [
        ("model-runner", [*MODEL, "-input=data/0.npy", "-output-dir=data"]),
        ("model-profiler", ["-merge", "p.yaml", "-dump-profile=p.yaml"]),
    ]:
        assert "which this command reads" in run_expecting_rejection(tool, *flags)


def test_the_runner_replaces_only_its_own_arrays(project):
    shutil.copy("data/0.npy", "input.npy")
    command = ["model-runner", *MODEL, "-input=input.npy"]
    assert "cannot replace 'data/0.npy'" in run_expecting_rejection(*command, "-output-dir=data")
    for _ in range(2):
        run_tool(*command, "-output-dir=results")


def test_a_glob_after_dump_profile_destroys_no_image(project):
    flags = [*MODEL, "-image-mode=0to1", "-dump-profile", "images/0.png", "images/1.png"]
    assert "cannot replace 'images/0.png'" in run_expecting_rejection("image-classifier", *flags)


def test_two_outputs_at_one_path(project):
    for tool, flags in [
        ("model-compiler", ["-emit-bundle=.", "-log-file=./model.h"]),
        ("model-compiler", ["-export-onnx=new", "-dump-graph-DAG=images/../new"]),
        ("model-compiler", ["-emit-bundle=new", "-export-onnx=new"]),
        ("model-tuner", [*EVALUATION, "-dump-tuned-profile=t.yaml", "-report=t.yaml.history.json"]),
    ]:
        assert "would overwrite each other" in run_expecting_rejection(tool, *MODEL, *flags)


def test_a_bundle_keeps_external_data_with_the_name_of_its_weights(project):
    flags = ["-m", "model/net.onnx", "-emit-bundle=model"]
    external_data = Path("model/net.weights.bin").read_bytes()
    run_tool("model-compiler", *flags)
    assert Path("model/net.weights.bin").read_bytes() == external_data
    assert "which this command reads" in run_expecting_rejection("model-compiler", *flags, "-bundle-api=static")


@pytest.mark.parametrize("suffix", [".h", ".o", ".s", ".so", ".weights.bin", ".weights.txt"])
def test_a_bundle_keeps_a_users_file(suffix, project):
    """The user's file is real, and stands beside the other files of an earlier bundle."""
    flags = [*MODEL, "-emit-bundle=.", "-network-name=net"]
    all_files = ["-bundle-api=static", "-emit-shared", "-llvm-save-asm"]
    run_tool("model-compiler", *flags, *all_files)
    path = Path(f"net{suffix}")
    Path("net.c").write_text("const char net_weights[] = {1};\nint net_run(void) { return 0; }\n")
    if compiler_flag := {".o": "-c", ".s": "-S", ".so": "-shared"}.get(suffix):
        run("cc", compiler_flag, "-fPIC", "net.c", "-o", path)
    else:
        path.write_text("int net_run(void);\n")
    contents = path.read_bytes()
    assert f"cannot replace './{path}'" in run_expecting_rejection("model-compiler", *flags, *all_files)
    if suffix not in [".h", ".o"]:
        run_tool("model-compiler", *flags)
        assert [file.name for file in sorted(project.glob("net.*"))] == sorted(["net.c", "net.h", "net.o", path.name])
        assert path.read_bytes() == contents


@pytest.mark.parametrize("api", [[], ["-bundle-api=dynamic"]])
@pytest.mark.parametrize(
    "target", ["aarch64-apple-macos", "x86_64-pc-windows-msvc", "i686-pc-windows-msvc", "wasm32", "riscv32"]
)
def test_rebuilding_in_every_object_format(target, api, project):
    flags = [*MODEL, "-emit-bundle=out", f"-target={target}", *api]
    for _ in range(2):
        run_tool("model-compiler", *flags, "-llvm-save-asm")
    run_tool("model-compiler", *MODEL, "-emit-bundle=out")
    assert sorted(os.listdir("out")) == ["model.h", "model.o"]


@pytest.mark.parametrize("missing", [None, "net.h", "net.o"])
@pytest.mark.parametrize("api", ["default", "static", "dynamic"])
def test_rebuilding_over_a_released_bundle(api, missing, tmp_path):
    directory = shutil.copytree(RELEASED_OUTPUTS / api, tmp_path / api)
    if missing:
        (directory / missing).unlink()
    run_tool("model-compiler", "-m", RELEASED_OUTPUTS / "net.onnxtxt", f"-emit-bundle={directory}")
    # Only the object of the dynamic API records the size of its weights.
    unrecognized = ["net.weights.bin"] if (api, missing) == ("dynamic", "net.o") else []
    assert sorted(os.listdir(directory)) == ["net.h", "net.o", *unrecognized]


def test_rewriting_the_other_outputs_of_the_release_and_of_this_build(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED_OUTPUTS, tmp_path / "outputs"))
    np.save("x.npy", make_normal_array(2, 2))
    flags = ["-m", "net.onnxtxt", "-input-dataset=x.npy", "-log-file=compile.log"]
    results = ["-dump-tuned-profile=t.yaml", "-report=r.html", "-report=r.json", "-export-onnx=q.onnx"]
    outputs = [Path(name) for name in ["p.yaml", "graph.dot", "t.yaml", "r.html", "r.json", "q.onnx", "compile.log"]]
    for _ in range(2):
        for path in outputs:
            os.utime(path, (0, 0))
        run_tool("model-profiler", *flags, "-dump-profile=p.yaml", "-dump-graph-DAG=graph.dot")
        run_tool("model-tuner", *flags, "-load-profile=p.yaml", "-metric=cosine", *results)
        assert all(path.stat().st_mtime > 0 for path in outputs)


def test_a_command_that_fails_early_writes_its_log(project):
    run_tool("model-compiler", "-m", "absent.onnx", "-log-file=log", status=1)
    assert "absent.onnx: cannot read" in Path("log").read_text()


def test_a_list_may_be_a_pipe(project):
    flags = [*MODEL, "-input-dataset=/dev/stdin", "-image-mode=0to1", "-dump-profile=new.yaml"]
    run_tool("model-profiler", *flags, input=Path("list.txt").read_text())
    assert Path("new.yaml").read_text() == Path("p.yaml").read_text()


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def hanging_program(project, monkeypatch):
    """A script that waits for a child that ignores SIGTERM, and writes that child's process ID to "pid"."""
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(project / "tmp"))
    script = project / "hang.sh"
    script.write_text("#!/bin/sh\n(trap '' TERM; exec sleep 600) &\necho $! > pid.new\nmv pid.new pid\nwait\n")
    script.chmod(0o755)
    return script


def assert_nothing_is_left():
    wait_until(lambda: not is_running(int(Path("pid").read_text())) and not os.listdir("tmp"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("tool", ["model-compiler", "model-tuner"])
def test_a_signal_leaves_no_process_or_temporary_file(tool, signal_number, hanging_program):
    flags = {
        "model-compiler": ["-emit-bundle=out", "-emit-shared", f"-linker={hanging_program}"],
        "model-tuner": [
            *DATASET,
            "-load-profile=p.yaml",
            "-dump-tuned-profile=t",
            f"-metric-command={hanging_program}",
        ],
    }[tool]
    with subprocess.Popen(
        [BIN / tool, *MODEL, *flags], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: Path("pid").exists() or process.poll() is not None)
        process.send_signal(signal_number)
    assert process.returncode != 0
    assert signal_number == signal.SIGKILL or not os.listdir("tmp")
    assert_nothing_is_left()


def test_a_timeout_terminates_the_metric_commands_children(hanging_program):
    flags = [*MODEL, *DATASET, "-load-profile=p.yaml", "-dump-tuned-profile=t", f"-metric-command={hanging_program}"]
    # On a loaded machine, a short timeout can expire before the command starts.
    for timeout_seconds in [1, 5, 60]:
        assert "-timeout" in run_tool("model-tuner", *flags, f"-timeout={timeout_seconds}", status=1).stderr
        if Path("pid").exists():
            break
    assert_nothing_is_left()
