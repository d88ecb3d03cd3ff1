#!/usr/bin/env python3
"""Checks that networks are bit-exact with this machine under QEMU, and models their hot loops with llvm-mca."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from devices import DEVICES, run_tool
from devices.loops import MCA_TRIPLES, Loop, estimate_cycles, estimate_peak_fraction, find_hot_loops
from devices.networks import Int8Network


def format_range(values: Iterable[float], style: str) -> str:
    ordered = sorted(values)
    return " / ".join(format(value, style) for value in (ordered[0], median(ordered), ordered[-1]))


def format_row(loops: list[Loop], cpu: str) -> str:
    multiplies = ", ".join(sorted({f"`{loop.multiplies[0].split()[0]}`" for loop in loops}))
    row = f"{multiplies} | {len(loops)} | {max(loop.stack_accesses for loop in loops)}"
    if cpu not in MCA_TRIPLES:
        return f"{row} | |"
    fractions = format_range((estimate_peak_fraction(loop, cpu) for loop in loops), ".0%")
    cpi = format_range((estimate_cycles(loop, cpu) / len(loop.instructions) for loop in loops), ".2f")
    return f"{row} | {fractions} | {cpi}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="ONNX files from export_models.py")
    parser.add_argument("--cpu", action="append", choices=[*MCA_TRIPLES, "rv64gcv"], help="by default the 64-bit ones")
    args = parser.parse_args()

    print("Modelled figures are the minimum, median and maximum.\n")
    print("| CPU | Loops | Multiply | Kernels | Max stack accesses | Fraction of peak | Cycles per instruction |")
    print("|---|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        networks = [Int8Network(model, Path(scratch, model.stem)) for model in args.models]
        for cpu in args.cpu or ["cortex-a76", "neoverse-v1", "rv64gcv"]:
            kinds = defaultdict(list)
            for network in networks:
                network.run_on(cpu)
                flags = [*network.flags, *DEVICES[cpu].ingot_flags, "-dump-llvm-asm"]
                for loop in find_hot_loops(run_tool("model-compiler", network.model, *flags)):
                    kinds[loop.kind].append(loop)
            for kind, loops in sorted(kinds.items(), reverse=True):
                print(f"| {cpu} | {kind} | {format_row(loops, cpu)} |", flush=True)


if __name__ == "__main__":
    main()
