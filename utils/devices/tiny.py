"""The four MLPerf Tiny networks in int8, and CMSIS-NN's figures for them; see docs/firmware.md."""

from pathlib import Path

from devices.networks import Int8Network
from zoo.samples import get_test_data_path

NETWORKS = ["resnet8", "vww", "kws", "anomaly"]


def _read_documented_row(label: str) -> dict[str, int]:
    """A row of the CMSIS-NN table in docs/firmware.md, by network."""
    lines = (Path(__file__).parents[2] / "docs/firmware.md").read_text().splitlines()
    [cells] = [line.split("|")[2:-1] for line in lines if line.startswith(f"| {label} |")]
    return {name: int(cell.replace(",", "")) for name, cell in zip(NETWORKS, cells, strict=True)}


_CPUS = ["Cortex-M4", "Cortex-M55"]
CMSIS_NN_INSTRUCTIONS = {cpu.lower(): _read_documented_row(f"Instructions, {cpu}") for cpu in _CPUS}
CMSIS_NN_FLASH = {cpu.lower(): _read_documented_row(f"Weights and -Os kernels, {cpu}") for cpu in _CPUS}
CMSIS_NN_RAM = _read_documented_row("RAM, Cortex-M4")


def make_tiny_network(name: str, directory: Path) -> Int8Network:
    """Its expected output is the interpreter's."""
    return Int8Network(get_test_data_path(f"tiny/{name}.onnx"), directory, "-backend=Interpreter")
