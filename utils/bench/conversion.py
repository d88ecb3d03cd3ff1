"""Converts a model for one runtime and measures its accuracy.

This runs in a subprocess, so that a crash in a converter or runtime costs only its cell of the table.
"""

import json
import multiprocessing
import os
import traceback
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from bench.runtime import Runner, Runtime, Settings
from bench.workload import SQNR_SAMPLES, Workload
from zoo.metrics import sqnr_db, top1_agreement

TIMEOUT_SECONDS = 1800
# A float result below this is a different function, not rounding.
MIN_FLOAT_SQNR_DB = 50


@dataclass(frozen=True)
class ConvertedModel:
    """The path of a converted model, and the accuracy of its worst output against float."""

    path: str
    sqnr_db: float
    top1: float | None


@dataclass(frozen=True)
class Failure:
    reason: str


def _measure_accuracy(runner: Runner, workload: Workload, precision: str) -> tuple[float, float | None]:
    count = SQNR_SAMPLES if precision == "float" else None
    expected = [np.stack(outputs) for outputs in zip(*workload.load_reference()[:count], strict=True)]
    results = zip(*map(runner, workload.load_samples("evaluation")[:count]), strict=True)
    actual = [np.stack(outputs).reshape(like.shape) for outputs, like in zip(results, expected, strict=True)]
    sqnr = float(np.min(list(map(sqnr_db, actual, expected))))
    if precision == "float" and not sqnr >= MIN_FLOAT_SQNR_DB:
        raise RuntimeError(f"its float output has an SQNR of {sqnr:.1f} dB (minimum: {MIN_FLOAT_SQNR_DB} dB)")
    return sqnr, top1_agreement(actual[0], expected[0]) if workload.network.classifier else None


def _convert_in_subprocess(workload: Workload, runtime: Runtime, settings: Settings, record: Path) -> None:
    with record.with_suffix(".log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    outcome: ConvertedModel | Failure
    try:
        path = runtime.engine.convert(workload, runtime.variant, settings)
        runner = runtime.engine.load(path, workload, settings)
        outcome = ConvertedModel(str(path), *_measure_accuracy(runner, workload, runtime.precision))
        runner.close()
    except Exception as error:
        traceback.print_exc()
        outcome = Failure(f"{error}\n".splitlines()[0][:200] or type(error).__name__)
    record.write_text(json.dumps(asdict(outcome)))


def convert_and_validate(
    workload: Workload, runtime: Runtime, settings: Settings, retry: bool
) -> ConvertedModel | Failure:
    """A baseline's outcome is cached, unless it failed and `retry` is set. Ingot's never is."""
    if settings.avx2 and not runtime.can_limit_to_avx2:
        return Failure("it cannot be limited to AVX2")
    try:
        version = metadata.version(runtime.package) if runtime.package else "current"
    except metadata.PackageNotFoundError:
        return Failure(f"the package {runtime.package} is not installed")
    isa = "avx2" if settings.avx2 else "host"
    record = workload.directory / f"conversion-{runtime.module}-{version}-{runtime.variant}-{isa}.json"
    if record.exists() and (not runtime.package or retry and "reason" in json.loads(record.read_text())):
        record.unlink()
    if not record.exists():
        context = multiprocessing.get_context("spawn")
        process = context.Process(target=_convert_in_subprocess, args=(workload, runtime, settings, record))
        process.start()
        process.join(TIMEOUT_SECONDS)
        reason = "it timed out" if process.is_alive() else f"it crashed with status {process.exitcode}"
        process.kill()
        if not record.exists():
            record.write_text(json.dumps(asdict(Failure(reason))))
    fields = json.loads(record.read_text())
    return Failure(**fields) if "reason" in fields else ConvertedModel(**fields)
