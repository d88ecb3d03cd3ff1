"""A bundle from model-compiler, linked by cc."""

import ctypes
import hashlib
import shutil
from pathlib import Path

import numpy as np

from bench.runtime import Runner, Settings, run_converter
from bench.workload import Workload, get_or_create
from zoo.samples import Feed

HERE = Path(__file__).parent


def _get_cache_directory(workload: Workload, stem: str, tool: Path, flags: tuple[str, ...] = ()) -> Path:
    """A cache entry for this build of the tool. Those of other builds are removed."""
    build = f"{stem}-{tool.stat().st_mtime_ns:x}"
    for old in workload.directory.glob(f"{stem}-*"):
        if not old.name.startswith(build):
            shutil.rmtree(old)
    return workload.directory / f"{build}-{hashlib.sha256(repr(flags).encode()).hexdigest()[:8]}"


def _create_profile(workload: Workload, settings: Settings) -> Path:
    profiler = settings.tools / "model-profiler"

    def write(directory: Path) -> None:
        samples = workload.load_samples("calibration")
        datasets = []
        for k, name in enumerate(samples[0]):
            (files := directory / "samples" / str(k)).mkdir(parents=True)
            for index, feed in enumerate(samples):
                np.save(files / f"{index:04}.npy", feed[name])
            datasets.append(f"-input-dataset={name},npy,dir,{files}")
        run_converter(profiler, "-m", workload.model, *datasets, f"-dump-profile={directory}/profile.yaml")
        shutil.rmtree(directory / "samples")

    return get_or_create(_get_cache_directory(workload, "ingot-profile", profiler), write) / "profile.yaml"


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    compiler = settings.tools / "model-compiler"

    def write(directory: Path) -> None:
        flags = [*settings.compiler_flags, "-network-name=net", f"-emit-bundle={directory}"]
        if variant == "int8":
            flags.append(f"-load-profile={_create_profile(workload, settings)}")
        run_converter(compiler, "-m", workload.model, *flags)
        count = len(workload.load_samples("evaluation")[0]) + len(workload.load_reference()[0])
        arguments = ",".join(f"buffers[{k}]" for k in range(count))
        options = [
            "-O2",
            "-shared",
            "-fPIC",
            "-pthread",
            f"-DARGUMENTS={arguments}",
            f"-I{directory}",
            f"-I{HERE}/../../../runtime",
        ]
        run_converter("cc", *options, HERE / "harness.c", directory / "net.o", "-o", directory / "net.so")
        (directory / "net.o").unlink()

    return (
        get_or_create(_get_cache_directory(workload, f"ingot-{variant}", compiler, settings.compiler_flags), write)
        / "net.so"
    )


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    library = ctypes.CDLL(str(path))
    inputs = {name: np.array(array) for name, array in workload.load_samples("evaluation")[0].items()}
    outputs = [np.zeros(array.shape, array.dtype) for array in workload.load_reference()[0]]
    arrays = [*inputs.values(), *outputs]
    pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    library.start(pointers, settings.threads)

    def bind(feed: Feed) -> None:
        for name, array in feed.items():
            inputs[name][...] = array

    # The library reads `pointers` until it is stopped.
    return Runner(bind, library.run, lambda: outputs, close=lambda: (library.stop(), pointers))
