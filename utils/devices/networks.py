"""Networks of the zoo in int8, ready to run on any device."""

from itertools import islice
from pathlib import Path

import numpy as np
import onnx

from devices import Result, run_on, run_tool
from zoo import table

CALIBRATION_SAMPLES = 20


class Int8Network:
    """A profiled network, with one input and this machine's output for it. The model's file is named as in the zoo."""

    def __init__(self, model: Path, directory: Path, *runner_flags: str) -> None:
        self.name, self.directory, self.model = model.stem, directory, model
        directory.mkdir(parents=True, exist_ok=True)
        shape = [axis.dim_value or 1 for axis in onnx.load(model).graph.input[0].type.tensor_type.shape.dim]
        feeds = table.NETWORKS[self.name].samples.read({"input": np.zeros(shape, np.float32)}, "calibration")
        samples = np.concatenate([feed["input"] for feed in islice(feeds, CALIBRATION_SAMPLES)])
        np.save(directory / "samples.npy", samples)
        profile = directory / "profile.yaml"
        run_tool("model-profiler", model, f"-input-dataset={directory}/samples.npy", f"-dump-profile={profile}")

        self.flags = [f"-load-profile={profile}", "-convert-placeholders"]
        self.input = np.interp(samples[:1], (samples.min(), samples.max()), (0, 255)).astype(np.uint8)
        np.save(directory / "input.npy", self.input)
        files = [f"-input={directory}/input.npy", f"-output-dir={directory}"]
        run_tool("model-runner", model, *runner_flags, *self.flags, *files)
        self.output = np.load(directory / "0.npy")

    def run_on(self, device: str, *flags: str) -> Result:
        """Fails unless the device gives a bit-exact output."""
        result = run_on(device, self.model, [self.input], [self.output], self.directory / device, *self.flags, *flags)
        np.testing.assert_array_equal(result.outputs[0], self.output, f"{self.name} on {device}")
        return result

    def compute_ram_bytes(self, result: Result, in_place: bool = False) -> int:
        """With `in_place`, the input and the output are one buffer if the header allows that."""
        sizes = self.input.nbytes, self.output.nbytes
        return int(
            (max(sizes) if in_place and result.macros["IN_PLACE"] else sum(sizes)) + result.macros["WORKSPACE_SIZE"]
        )
