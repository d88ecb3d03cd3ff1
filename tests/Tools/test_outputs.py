"""Outputs are replaced atomically, at whichever step a write is interrupted."""

import itertools
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from bundles import compile_bundle, make_normal_array, save_model
from support import BIN, ROOT, run

GRAPH = "g (float[1, 8] x) => (float[1, 8] y) { y = MatMul(x, w) }"

COMMANDS = {
    "bundle": (["model-compiler", "-emit-bundle=out"], ["net.o", "net.h"]),
    "glow": (["model-compiler", "-emit-bundle=out", "-bundle-api=dynamic"], ["net.o", "net.h", "net.weights.bin"]),
    "profile": (["model-profiler", "-input-dataset=x.npy", "-dump-profile=out/p.yaml"], ["p.yaml"]),
}


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "x.npy", make_normal_array(3, 8))
    return save_model(tmp_path / "net.onnx", GRAPH, w=make_normal_array(8, 8))


def generate_interrupted_runs(kind, model, **settings):
    """Yields each failed run, with "old", "new" or "missing" for each of its files."""
    (tool, *flags), names = COMMANDS[kind]
    directory, out = model.parent, model.parent / "out"
    out.mkdir()
    run("cc", "-shared", "-fPIC", ROOT / "tests/Tools/failing_disk.c", "-o", directory / "disk.so")
    command = [BIN / tool, "-m", model, *flags]
    run(*command, cwd=directory)
    versions = {(out / name).read_bytes(): "new" for name in names}
    (directory / "old").mkdir()
    old_model = save_model(directory / "old/net.onnx", GRAPH.replace("x", "input"), w=make_normal_array(8, 8, seed=1))
    shutil.rmtree(out)
    out.mkdir()
    run(BIN / tool, "-m", old_model, *flags, cwd=directory)
    old_contents = {name: (out / name).read_bytes() for name in names}
    versions |= dict.fromkeys(old_contents.values(), "old")
    for step in itertools.count(1):
        for name in names:
            (out / name).write_bytes(old_contents[name])
        environment = {**os.environ, **settings, "LD_PRELOAD": str(directory / "disk.so"), "FAIL_AT": str(step)}
        result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
        states = [versions[(out / name).read_bytes()] if (out / name).exists() else "missing" for name in names]
        if result.returncode == 0:
            assert set(states) == {"new"} and step > 2 * len(names)
            return
        yield result, states


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_full_disk_changes_nothing(kind, model):
    for result, states in generate_interrupted_runs(kind, model, DISK_FULL="1"):
        assert result.returncode == 1 and "No space left" in result.stderr
        assert set(states) == {"old"}
        assert len(os.listdir(model.parent / "out")) == len(states)


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_kill_never_mixes_old_and_new(kind, model):
    changed_count = 0
    for result, states in generate_interrupted_runs(kind, model):
        assert result.returncode == -signal.SIGKILL
        assert states[0] != "missing" and not {"old", "new"} <= set(states)
        run(BIN / COMMANDS[kind][0][0], "-m", model, *COMMANDS[kind][0][1:], cwd=model.parent)
        changed_count += set(states) != {"old"}
    # Only the last steps touch the earlier files: a removal and a rename for each but the first.
    assert changed_count == 2 * (len(states) - 1)


def test_a_bundle_replaces_every_part_of_the_earlier_one(model, tmp_path):
    out = tmp_path / "out"
    compile_bundle(model, out, "-emit-shared")
    compile_bundle(model, out, "-bundle-api=static")
    assert sorted(os.listdir(out)) == ["net.h", "net.o", "net.weights.bin", "net.weights.txt"]
    (out / "net.so").write_text("the user's own")
    compile_bundle(model, out)
    assert sorted(os.listdir(out)) == ["net.h", "net.o", "net.so"]
