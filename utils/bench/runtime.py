"""The runtimes that are benchmarked, and the interface of a module under bench.engines."""

import importlib
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.workload import Workload
from zoo.samples import Array, Feed


@dataclass(frozen=True)
class Settings:
    threads: int
    avx2: bool
    tools: Path
    compiler_flags: tuple[str, ...]


@dataclass(frozen=True)
class Runner:
    """A loaded model. Only `invoke` is timed, which excludes copies and layout conversions."""

    bind: Callable[[Feed], object]
    invoke: Callable[[], object]
    get_outputs: Callable[[], list[Array]]
    close: Callable[[], object] = lambda: None

    def __call__(self, feed: Feed) -> list[Array]:
        self.bind({name: array.copy() for name, array in feed.items()})
        self.invoke()
        return [output.copy() for output in self.get_outputs()]


class Engine(Protocol):
    def convert(self, workload: Workload, variant: str, settings: Settings) -> Path:
        """The model in the engine's own format, from the cache if it is there."""

    def load(self, path: Path, workload: Workload, settings: Settings) -> Runner: ...


@dataclass(frozen=True)
class Runtime:
    label: str
    module: str
    variant: str
    # The package that holds the engine, or None for Ingot.
    package: str | None
    can_limit_to_avx2: bool = False

    @property
    def precision(self) -> str:
        return "float" if self.variant == "float" else "int8"

    @property
    def engine(self) -> Engine:
        return importlib.import_module(f"bench.engines.{self.module}")


RUNTIMES = [
    Runtime("Ingot", "ingot", "int8", None, can_limit_to_avx2=True),
    Runtime("ORT u8u8", "onnxruntime", "u8u8", "onnxruntime"),
    Runtime("ORT u8s8", "onnxruntime", "u8s8", "onnxruntime"),
    Runtime("OpenVINO", "openvino", "int8", "openvino", can_limit_to_avx2=True),
    Runtime("LiteRT", "litert", "int8", "ai-edge-litert"),
    Runtime("ncnn", "ncnn", "int8", "ncnn"),
    Runtime("MNN", "mnn", "int8", "mnn"),
    Runtime("Ingot", "ingot", "float", None, can_limit_to_avx2=True),
    Runtime("ORT", "onnxruntime", "float", "onnxruntime"),
    Runtime("OpenVINO", "openvino", "float", "openvino", can_limit_to_avx2=True),
    Runtime("LiteRT", "litert", "float", "ai-edge-litert"),
    Runtime("ncnn", "ncnn", "float", "ncnn"),
    Runtime("MNN", "mnn", "float", "mnn"),
]


def run_converter(*command: str | Path, cwd: Path | None = None) -> None:
    """Runs a program, and raises RuntimeError with its error line if it fails."""
    result = subprocess.run(command, cwd=cwd, text=True, errors="replace", capture_output=True)
    output = (result.stdout + result.stderr).strip()
    print(output)
    if result.returncode:
        lines = output.splitlines() or [f"exit status {result.returncode}"]
        reason = next((line for line in lines if "error:" in line), lines[-1])
        raise RuntimeError(f"{Path(command[0]).name} failed: {reason}")
