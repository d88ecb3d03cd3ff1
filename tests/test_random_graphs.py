"""Generated code on random graphs: against ONNX Runtime in float, and against the interpreter bit for bit in int8.

For a long run: pytest tests/test_random_graphs.py --graphs=20000 --first-seed=1000
"""

import platform
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

from bundles import compile_bundle, run_guarded
from random_graphs.generator import Generator
from random_graphs.graph import get_magnitude, shrink
from support import BIN, run_model, run_tool

MODES = ["float", "qdq", "float", "profiled"]
CPUS = [[], [], ["-mcpu=znver3"], ["-mcpu=x86-64"]] if platform.machine() == "x86_64" else [[]]
# Firmware has a memory plan of its own.
BARE_METAL = ["-target=x86_64-none-elf", "-relocation-model=pic"] if platform.machine() == "x86_64" else []
QUANTIZERS = [
    ["-quantization-schema=symmetric"],
    ["-quantization-schema=symmetric_with_power2_scale"],
    ["-quantization-precision=Int16", "-min-sqnr=0"],
    ["-enable-channelwise=false"],
    ["-quantization-precision=Int8", "-min-sqnr=0"],
    ["-quantization-mode=dynamic"],
]


FLOAT_ROUNDING = re.compile(r"^(conv|matmul|pool|reduce|softmax) .* : f32|\b(exp|tanh|sigmoid|muladd)\(")


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("first_seed")
    metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("graphs")))


def find_inexact_outputs(model, flags):
    """The outputs that depend on a float sum or transcendental function, whose last bits may differ by backend."""
    inexact_nodes, names = set(), set()
    graph = run_tool("model-compiler", "-m", model, "-dump-graph", *flags).stdout
    for node, definition in re.findall(r"^(%\d+) = (.*)", graph, re.MULTILINE):
        if FLOAT_ROUNDING.search(definition) or inexact_nodes & set(re.findall(r"%\d+", definition)):
            inexact_nodes.add(node)
            names.update(re.findall(r'^output .*?"(.*?)"', definition))
    return names


@dataclass
class Settings:
    mode: str
    target: list[str]
    quantizer: list[str]
    # With no threads, the graph runs as a linked bundle between guard pages.
    threads: int
    # The fraction of its default workspace that such a bundle is asked to fit in.
    ram: float


def choose_settings(generator):
    pick = generator.pick
    target = [*pick(*CPUS), f"-optimize={pick('speed', 'speed', 'size')}"]
    settings = Settings(generator.mode, target, pick([], *QUANTIZERS), pick(0, 0, 1, 2, 3), pick(1, 0.8, 0.5, 0.1))
    if settings.threads == 0:
        target += pick([], BARE_METAL)
    return settings


def run_bundle(model, case, settings, flags, directory):
    workspace = int(re.search(r"workspace +(\d+)", compile_bundle(model, directory, *flags))[1])
    if settings.ram < 1:
        limit = int(workspace * settings.ram) + sum(x.value.nbytes for x in case.inputs() + case.outputs)
        command = [BIN / "model-compiler", "-m", model, f"-emit-bundle={directory}", "-network-name=net", *flags]
        limited = subprocess.run([*command, f"-max-ram={limit}"], capture_output=True, text=True)
        if limited.returncode:
            minimum = re.search(r"is below the minimum of (\d+)", limited.stderr)
            assert minimum, limited.stderr
            compile_bundle(model, directory, *flags, f"-max-ram={minimum[1]}")
    return run_guarded(directory, [x.value for x in case.inputs()], [x.value for x in case.outputs])


def check_case(case, settings, directory):
    mode = settings.mode
    model, inputs = directory / "model.onnx", [x.value for x in case.inputs()]
    onnx.save(case.model(), model)
    for k, array in enumerate(inputs):
        (directory / f"input{k}").mkdir(exist_ok=True)
        np.save(directory / f"input{k}/0.npy", array)
    profile = []
    if mode == "profiled":
        datasets = [f"-input-dataset={x.name},npy,dir,{directory}/input{k}" for k, x in enumerate(case.inputs())]
        run_tool("model-profiler", "-m", model, *datasets, f"-dump-profile={directory}/profile.yaml")
        profile = [f"-load-profile={directory}/profile.yaml", *settings.quantizer]
    flags = [*settings.target, *profile]
    if settings.threads:
        outputs = run_model(model, inputs, *flags, f"-threads={settings.threads}", timeout=60)
    else:
        outputs = run_bundle(model, case, settings, flags, directory)
    interpreted = outputs if mode == "float" else run_model(model, inputs, "-backend=Interpreter", *profile)

    for x, actual, exact in zip(case.outputs, outputs, interpreted, strict=True):
        assert (actual.dtype, actual.shape) == (x.value.dtype, x.shape), x.name
        if not np.array_equal(actual, exact):
            message = f"{x.name} differs from the interpreter's"
            assert mode == "profiled" and x.name in find_inexact_outputs(model, profile), message
            # A different last bit may flip a rounding, which changes a few elements by about 1 LSB.
            differences = np.abs(actual.astype(np.float64) - exact) / get_magnitude(x.value)
            assert differences.max() <= 0.05, message
        errors = np.abs(actual.astype(np.float64) - x.value)
        if mode == "float":
            assert errors.max() <= (0 if x.exact else 5e-4 * get_magnitude(x.value)), x.name
        elif x.value.size >= 100:
            # Rounding alone cannot explain an error this large.
            assert errors.mean() <= (2 if mode == "qdq" else 0.1 * get_magnitude(x.value)), x.name


def strip_large_constants(graph):
    for constant in [x for x in graph.initializer if np.prod(x.dims) > 12]:
        info = onnx.helper.make_tensor_value_info(f"constant_{constant.name}", constant.data_type, constant.dims)
        graph.input.append(info)
        graph.initializer.remove(constant)
    return graph


def test_random_graph(seed, tmp_path):
    mode = MODES[seed % len(MODES)]
    generator = Generator(seed, mode)
    case = generator.case()
    settings = choose_settings(generator)

    def get_failure(candidate):
        try:
            check_case(candidate, settings, tmp_path)
        except (AssertionError, subprocess.SubprocessError) as error:
            return str(error) or "wrong"
        return None

    if get_failure(case):
        case = shrink(case, get_failure, may_cut=lambda x: mode != "qdq" or x.value.dtype.kind != "f")
        graph = onnx.printer.to_text(strip_large_constants(case.model().graph))
        pytest.fail(f"{settings} in {tmp_path}\n{graph}\n{get_failure(case)}", pytrace=False)
