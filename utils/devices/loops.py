"""Finds the hot loops of generated assembly, and asks llvm-mca for their cycles."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

_FUNCTION = re.compile(r"^((?:contraction|depthwise)[\w.]*):.*?^\.Lfunc_end", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(r"^\s*([.\w]+):")
_MULTIPLY = re.compile(r"(u?sdot|usmmla|fmla|v[wf]?macc|smlad|smlabb|mla|vmul|vmlava)\b")
_STORE = re.compile(r"(st[rpu1]|vse\d|vstr)(?!.*\bsp\b)")
_ITERATIONS = 500

MCA_TRIPLES = {
    "cortex-a76": "aarch64",
    "neoverse-v1": "aarch64",
    "cortex-m4": "thumbv7em",
    "cortex-m55": "thumbv8.1m.main",
}


@dataclass(frozen=True)
class Loop:
    kernel: str
    instructions: tuple[str, ...]

    @property
    def multiplies(self) -> list[str]:
        return [line for line in self.instructions if _MULTIPLY.match(line)]

    @property
    def stack_accesses(self) -> int:
        return sum(bool(re.search(r"\bsp\b", line)) for line in self.instructions)

    @property
    def kind(self) -> str:
        """Only a loop of kind "tile" can come near the peak."""
        if self.kernel.startswith("depthwise"):
            return "depthwise"
        if any(_STORE.match(line) for line in self.instructions):
            return "unrolled"
        return "single row" if "_1x" in self.kernel else "tile"


def _find_innermost_loops(kernel: str, body: str) -> Iterator[Loop]:
    label, block = "", list[str]()
    for line in body.splitlines():
        if match := _LABEL.match(line):
            label, block = match[1], []
        elif (line := re.sub(r"(//|@|# ).*", "", line).strip()) and line[0] not in ".#":
            block.append(line)
            if line.split()[-1] == label:
                yield Loop(kernel, tuple(block))


def find_hot_loops(assembly: str) -> list[Loop]:
    """For each dense or depthwise kernel, the innermost loop that has the most multiplies."""
    loops = []
    for function in _FUNCTION.finditer(assembly):
        loop = max(_find_innermost_loops(function[1], function[0]), key=lambda loop: len(loop.multiplies), default=None)
        if loop and loop.multiplies:
            loops.append(loop)
    return loops


@cache
def _run_mca(instructions: tuple[str, ...], cpu: str, field: str) -> float:
    command = ["llvm-mca-22", f"-mtriple={MCA_TRIPLES[cpu]}", f"-mcpu={cpu}", f"-iterations={_ITERATIONS}"]
    report = subprocess.run(command, input="\n".join(instructions), capture_output=True, text=True, check=True).stdout
    return float(report.split(f"{field}:")[1].split()[0])


def estimate_cycles(loop: Loop, cpu: str) -> float:
    """Cycles per iteration."""
    return _run_mca(loop.instructions, cpu, "Total Cycles") / _ITERATIONS


def estimate_peak_fraction(loop: Loop, cpu: str) -> float:
    """The peak is the modelled throughput of the loop's multiply instruction alone."""
    # With several copies, rounding the report to one decimal loses nothing.
    copies = 12
    cycles_per_multiply = _run_mca((loop.multiplies[0],) * copies, cpu, "Block RThroughput") / copies
    return cycles_per_multiply * len(loop.multiplies) / estimate_cycles(loop, cpu)
