#!/usr/bin/env python3
"""Compares the accuracy of Ingot's quantizer, under any flags, with ONNX Runtime's and NNCF's on the same data."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from bench.conversion import ConvertedModel, Failure, convert_and_validate
from bench.runtime import Runtime, Settings
from bench.workload import Workload
from zoo.table import GROUPS, NETWORKS, select

BUILD = Path(__file__).resolve().parents[1] / "build"

INGOT = Runtime("Ingot", "ingot", "int8", None)
BASELINES = [
    # Min/max, or dynamic for transformers.
    Runtime("ORT default", "onnxruntime", "u8u8", "onnxruntime"),
    Runtime("ORT percentile", "onnxruntime", "u8u8-Percentile", "onnxruntime"),
    Runtime("ORT entropy", "onnxruntime", "u8u8-Entropy", "onnxruntime"),
    Runtime("NNCF", "openvino", "int8", "openvino"),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", choices=[*GROUPS, *NETWORKS], metavar="MODEL", help="%(choices)s")
    add("--flags", action="append", default=[], help="adds a column for Ingot, as in --flags=-equalization=false")
    add("--no-peers", action="store_true", help="measure only Ingot")
    add("--models-dir", type=Path, default=BUILD / "models", help="holds models and the cache; default: build/models")
    add("--tools", type=Path, default=BUILD / "bin", help="default: build/bin")
    return parser.parse_args()


def format_cell(outcome: ConvertedModel | Failure) -> str:
    if isinstance(outcome, Failure):
        return outcome.reason
    return f"{outcome.sqnr_db:.1f} dB" + ("" if outcome.top1 is None else f", {outcome.top1:.1%}")


def main() -> None:
    args = parse_arguments()
    # The baselines' libraries print to stdout, which is reserved for the table.
    table = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    columns = [(f"`{flags}`" if flags else INGOT.label, INGOT, flags) for flags in ["", *args.flags]]
    columns += [(baseline.label, baseline, "") for baseline in BASELINES if not args.no_peers]
    print("| Model |", " | ".join(label for label, _, _ in columns), "|\n|---|" + "--:|" * len(columns), file=table)
    for name in select(args.models):
        workload = Workload(name, args.models_dir.resolve(), batch=1, size=None)
        workload.prepare()
        outcomes = [
            convert_and_validate(
                workload, runtime, Settings(1, False, args.tools.resolve(), tuple(shlex.split(flags))), retry=True
            )
            for _, runtime, flags in columns
        ]
        print(f"| {name} |", " | ".join(map(format_cell, outcomes)), "|", file=table)
        print(f"measured {name}", file=sys.stderr)


if __name__ == "__main__":
    main()
