#!/usr/bin/env python3
"""Checks that two builds of the tools generate the same code and constants.

Compiles each model of a corpus with both builds, in float and int8, for one target of each instruction set. The corpus
is tests/cases, the ONNX files in tiny/ and models/onnx/ of INGOT_TEST_DATA, and the files named with --model. Both
builds load one profile, which the reference build makes. Exits with status 1 if any object differs.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[1]

TARGETS = {
    "avx512-vnni": ["-target=x86_64-linux-gnu", "-mcpu=icelake-server"],
    "avx-vnni": ["-target=x86_64-linux-gnu", "-mcpu=alderlake"],
    "avx2": ["-target=x86_64-linux-gnu", "-mcpu=znver3"],
    "sse2": ["-target=x86_64-linux-gnu", "-mcpu=x86-64"],
    "neon": ["-mcpu=cortex-a53"],
    "neon-dotprod": ["-mcpu=cortex-a76"],
    "neon-i8mm": ["-mcpu=neoverse-v1"],
    "armv7-neon": ["-mcpu=cortex-a7"],
    "thumb1": ["-mcpu=cortex-m0plus"],
    "thumb2-dsp": ["-mcpu=cortex-m4"],
    "helium": ["-mcpu=cortex-m55"],
    "rv32": ["-target=riscv32-none-elf"],
    "rvv": ["-target=riscv64-linux-gnu", "-mattr=+v"],
    "wasm": ["-target=wasm32"],
    "generic": ["-target=mipsel-linux-gnu"],
}
PRECISIONS = ["float", "int8"]
RANDOM_SAMPLE_COUNT = 4

# A row of `llvm-objdump --section-headers` for code or constants, in ELF or WebAssembly.
SECTION_ROW = re.compile(r"^ *\d+ (\.text\S*|\.l?rodata\S*|CODE|DATA) ", re.MULTILINE)

SectionDigests = dict[str, str]


class ToolError(Exception):
    """A tool exited with a nonzero status."""


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    flags: tuple[str, ...] = ()
    calibration_directory: Path | None = None
    """Has a subdirectory of .npy samples for each input. Without one, the samples are random."""


def run_tool(*command: str | Path) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        message = result.stderr.strip().rpartition("\n")[2]
        raise ToolError(f"{Path(command[0]).name} exited with status {result.returncode}: {message}")
    return result.stdout


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_models(extra_paths: list[Path]) -> list[Model]:
    models = []
    for settings in sorted(ROOT.glob("tests/cases/*/case.json")):
        case = settings.parent
        symbols = json.loads(settings.read_text()).get("symbols", {})
        flags = tuple(f"-onnx-define-symbol={name},{value}" for name, value in symbols.items())
        calibration = case / "calibration"
        models.append(
            Model(f"cases/{case.name}", case / "model.onnx", flags, calibration if calibration.is_dir() else None)
        )
    if test_data := os.environ.get("INGOT_TEST_DATA"):
        for group, directory in [("tiny", "tiny"), ("large", "models/onnx")]:
            models += [
                Model(f"{group}/{path.stem}", path) for path in sorted(Path(test_data, directory).glob("*.onnx"))
            ]
    return models + [Model(f"extra/{path.parent.name}/{path.stem}", path) for path in extra_paths]


def prepare_datasets(model: Model, directory: Path) -> list[str]:
    """Returns model-profiler's dataset flags. Random samples are written to `directory`."""
    graph = onnx.load(model.path, load_external_data=False).graph
    initializers = {tensor.name for tensor in graph.initializer}
    random = np.random.default_rng(0)
    flags = []
    for index, value in enumerate(value for value in graph.input if value.name not in initializers):
        samples = (model.calibration_directory or directory) / str(index)
        flags.append(f"-input-dataset={value.name},npy,dir,{samples}")
        if model.calibration_directory:
            continue
        samples.mkdir()
        shape = [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        for sample_index in range(RANDOM_SAMPLE_COUNT):
            sample = random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
            np.save(samples / f"{sample_index}.npy", np.asarray(sample, dtype))
    return flags


def compile_model(bin_directory: Path, model: Model, flags: list[str]) -> SectionDigests:
    """Returns the digest of each code and constant section of the model's object file."""
    with tempfile.TemporaryDirectory() as directory:
        bundle = [f"-emit-bundle={directory}", "-network-name=net"]
        run_tool(bin_directory / "model-compiler", "-m", model.path, *model.flags, *flags, *bundle)
        object_file = Path(directory, "net.o")
        names = SECTION_ROW.findall(run_tool("llvm-objdump-22", "--section-headers", object_file))
        if not names:
            raise ToolError(f"the object of {model.path} has no code section")
        dumps = {name: Path(directory, f"section{index}") for index, name in enumerate(names)}
        dump_flags = [f"--dump-section={name}={path}" for name, path in dumps.items()]
        run_tool("llvm-objcopy-22", *dump_flags, object_file, Path(directory, "copy.o"))
        return {name: hash_file(path) for name, path in dumps.items()}


class ReferenceBuild:
    """Caches its profiles and section digests, keyed by the contents of the tools and the model, and by the flags."""

    def __init__(self, bin_directory: Path, cache_directory: Path) -> None:
        self.bin_directory = bin_directory
        tools = "".join(hash_file(bin_directory / tool)[:16] for tool in ("model-compiler", "model-profiler"))
        self.cache_directory = cache_directory / tools
        self.cache_directory.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self, model: Model, flags: list[str], suffix: str) -> Path:
        key = json.dumps([hash_file(model.path), *model.flags, *flags])
        return self.cache_directory / (hashlib.sha256(key.encode()).hexdigest() + suffix)

    def make_profile(self, model: Model) -> Path:
        profile = self.get_cache_path(model, [], ".yaml")
        if not profile.exists():
            with tempfile.TemporaryDirectory() as directory:
                flags = [*model.flags, *prepare_datasets(model, Path(directory)), f"-dump-profile={profile}"]
                run_tool(self.bin_directory / "model-profiler", "-m", model.path, *flags)
        return profile

    def compile_model(self, model: Model, flags: list[str]) -> SectionDigests:
        path = self.get_cache_path(model, flags, ".json")
        if not path.exists():
            path.write_text(json.dumps(compile_model(self.bin_directory, model, flags)))
        digests: SectionDigests = json.loads(path.read_text())
        return digests


def compare_object(reference: ReferenceBuild, candidate: Path, model: Model, flags: list[str]) -> tuple[str, str]:
    """Returns the outcome and its explanation."""
    try:
        expected = reference.compile_model(model, flags)
    except ToolError as error:
        return "skipped", f"the reference build's {error}"
    try:
        actual = compile_model(candidate, model, flags)
    except ToolError as error:
        return "different", f"the candidate build's {error}"
    sections = sorted(name for name in expected | actual if expected.get(name) != actual.get(name))
    return ("different", ", ".join(sections)) if sections else ("identical", "")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, help="the directory of the reference build's tools, such as old/bin")
    parser.add_argument("candidate", type=Path, help="the directory of the other build's tools, such as build/bin")
    parser.add_argument("--model", type=Path, nargs="+", action="extend", default=[], help="more ONNX files")
    parser.add_argument("--filter", default="", help="a regular expression for model names, such as 'tiny/|^extra/'")
    parser.add_argument("--target", nargs="+", action="extend", choices=TARGETS, help="default: all")
    parser.add_argument("--precision", nargs="+", action="extend", choices=PRECISIONS, help="default: both")
    parser.add_argument("--flag", action="append", default=[], help="for both compilers: --flag=-optimize=size")
    parser.add_argument("--cache-dir", type=Path, default=ROOT / "build/compare-builds", help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=1, help="the number of concurrent compilations")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    reference = ReferenceBuild(args.reference, args.cache_dir)
    models = [model for model in find_models(args.model) if re.search(args.filter, model.name)]
    targets = args.target or list(TARGETS)
    counts = Counter[str]()

    def record_outcome(label: str, outcome: str, explanation: str) -> None:
        counts[outcome] += 1
        if explanation:
            print(f"{outcome}: {label}: {explanation}", flush=True)

    with ThreadPoolExecutor(args.jobs) as pool:
        for model in models:
            for precision in args.precision or PRECISIONS:
                try:
                    profile = [f"-load-profile={reference.make_profile(model)}"] if precision == "int8" else []
                except ToolError as error:
                    record_outcome(f"{model.name} {precision}", "skipped", f"the reference build's {error}")
                    continue
                flag_lists = [[*profile, *TARGETS[target], *args.flag] for target in targets]
                futures = [pool.submit(compare_object, reference, args.candidate, model, flags) for flags in flag_lists]
                for target, future in zip(targets, futures, strict=True):
                    record_outcome(f"{model.name} {precision} {target}", *future.result())

    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("identical", "different", "skipped")))
    sys.exit(counts["different"] > 0 or counts["identical"] == 0)


if __name__ == "__main__":
    main()
