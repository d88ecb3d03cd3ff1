#!/usr/bin/env python3
"""Times Ingot's linked bundles and baseline runtimes in interleaved runs in one process, and prints Markdown tables."""

import argparse
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from bench.conversion import ConvertedModel, Failure, convert_and_validate
from bench.report import PRECISIONS, Row, draw_chart, format_markdown
from bench.runtime import RUNTIMES, Runtime, Settings
from bench.timing import measure_min_seconds
from bench.workload import Workload
from zoo.table import GROUPS, NETWORKS, select

BUILD = Path(__file__).resolve().parents[1] / "build"
ENGINES = list(dict.fromkeys(runtime.module for runtime in RUNTIMES))

Outcomes = dict[Runtime, ConvertedModel | Failure]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", choices=[*GROUPS, *NETWORKS], metavar="MODEL", help="%(choices)s")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--precision", choices=PRECISIONS, help="default: both")
    add("--batch", type=int, default=1, help="default: %(default)s")
    add("--threads", type=int, default=1, help="default: %(default)s")
    add("--size", type=int, help="height and width of images, or tokens of texts; default: each network's own")
    add("--mcpu", help="Ingot's -mcpu; default: the host, or haswell under --avx2")
    add("--avx2", action="store_true", help="limit runtimes to AVX2, and skip those without such a limit")
    add("--flags", type=shlex.split, default=[], help="extra flags for model-compiler, as in --flags='-optimize=size'")
    add("--seconds", type=float, default=5, help="time to measure each model for; default: %(default)s")
    add("--chart", type=Path, help="draw the speed-ups into this .svg or .png file")
    add("--models-dir", type=Path, default=BUILD / "models", help="holds models and the cache; default: build/models")
    add("--tools", type=Path, default=BUILD / "bin", help="default: build/bin")
    add("--jobs", type=int, default=os.cpu_count(), help="concurrent conversions; default: %(default)s")
    add("--retry", action="store_true", help="retry the conversions that failed in an earlier run")
    add("--prepare", action="store_true", help="only fill the cache")
    return parser.parse_args()


def prepare_workload(workload: Workload, runtimes: list[Runtime], settings: Settings, retry: bool) -> Outcomes:
    workload.prepare()
    outcomes = {runtime: convert_and_validate(workload, runtime, settings, retry) for runtime in runtimes}
    print(f"prepared {workload.name}", file=sys.stderr)
    return outcomes


def time_workload(workload: Workload, outcomes: Outcomes, settings: Settings, seconds: float) -> Row:
    print(f"timing {workload.name}", file=sys.stderr)
    runners = {
        runtime: runtime.engine.load(Path(outcome.path), workload, settings)
        for runtime, outcome in outcomes.items()
        if isinstance(outcome, ConvertedModel)
    }
    for runner in runners.values():
        runner(workload.load_samples("evaluation")[0])
    times = measure_min_seconds({r: runner.invoke for r, runner in runners.items()}, seconds, settings.threads > 1)
    for runner in runners.values():
        runner.close()
    return Row(workload.name, outcomes, times)


def main() -> int:
    args = parse_arguments()
    # The baselines' libraries print to stdout, which is reserved for the tables.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if args.avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    mcpu = args.mcpu or ("haswell" if args.avx2 else None)
    flags = (*args.flags, *([f"-mcpu={mcpu}"] if mcpu else []))
    settings = Settings(args.threads, args.avx2, args.tools.resolve(), flags)
    runtimes = [r for r in RUNTIMES if r.module in args.engines and args.precision in (None, r.precision)]
    workloads = [Workload(name, args.models_dir.resolve(), args.batch, args.size) for name in select(args.models)]

    with ThreadPoolExecutor(args.jobs) as pool:
        prepared = list(
            pool.map(lambda workload: prepare_workload(workload, runtimes, settings, args.retry), workloads)
        )
    if args.prepare:
        return 0
    rows = [time_workload(w, outcomes, settings, args.seconds) for w, outcomes in zip(workloads, prepared, strict=True)]

    packages = sorted({r.package for row in rows for r in row.seconds if r.package})
    conditions = [f"batch {args.batch}", f"threads {args.threads}", *([f"size {args.size}"] if args.size else [])]
    conditions += [*flags, *(f"{package} {metadata.version(package)}" for package in packages)]
    print(f"Minimum time per call: {', '.join(conditions)}.\n\n{format_markdown(rows)}", file=results, flush=True)
    if args.chart:
        draw_chart(rows, args.chart)
    return int(any(not r.package and r not in row.seconds for row in rows for r in row.outcomes))


if __name__ == "__main__":
    sys.exit(main())
