"""Prints the innermost loop of an assembly listing that has the most of one instruction, or its fraction of peak."""

import argparse
import re
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("instruction")
parser.add_argument("listing", type=Path)
parser.add_argument("--mca", help="the core to model")
parser.add_argument("--per-cycle", type=int, help="how many of the instruction that core can issue per cycle")
args = parser.parse_args()

loops = [match[2] for match in re.finditer(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1\n", args.listing.read_text(), re.M)]
loop = max(loops, key=lambda body: body.count(args.instruction))
if args.mca:
    command = ["llvm-mca", "-mtriple=x86_64", f"-mcpu={args.mca}", "-iterations=1000"]
    report = subprocess.run(command, input=loop, text=True, capture_output=True, check=True).stdout
    cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / 1000
    print(f"{100 * loop.count(args.instruction) / args.per_cycle / cycles:.0f}% of peak")
else:
    print(loop)
