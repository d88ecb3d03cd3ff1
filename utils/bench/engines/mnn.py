"""MNN. Its converter and quantizer are called directly, because their command-line wrappers report usage."""

import json
import tempfile
from functools import partial
from pathlib import Path

import _tools
import MNN
import numpy as np

from bench.runtime import Runner, Settings
from bench.workload import Workload, get_or_create
from zoo.samples import Array, Feed

# Its quantizer takes seconds for each image. Fewer images cost it accuracy, not speed.
CALIBRATION_BATCHES = 8


def _convert(workload: Workload, path: Path) -> None:
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(workload.model), "--MNNModel", str(path)])
    if not path.exists():
        raise RuntimeError("its converter rejected the model")


def _quantize(workload: Workload, source: Path, path: Path) -> None:
    if workload.is_transformer:
        raise RuntimeError("its calibrating quantizer is for convolutional networks")
    with tempfile.TemporaryDirectory() as scratch:
        samples = workload.load_samples("calibration")[:CALIBRATION_BATCHES]
        for index, feed in enumerate(samples):
            (directory := Path(scratch, "samples", f"input_{index}")).mkdir(parents=True)
            inputs = [{"name": name, "shape": array.shape} for name, array in feed.items()]
            (directory / "input.json").write_text(
                json.dumps({"inputs": inputs, "outputs": workload.load_output_names()})
            )
            for name, array in feed.items():
                array.tofile(directory / f"{name}.txt", sep="\n")
        config = {"input_type": "sequence", "path": f"{scratch}/samples/", "used_sample_num": len(samples)}
        Path(scratch, "config.json").write_text(json.dumps(config | {"feature_quantize_method": "KL"}))
        _tools.mnnquant(["mnnquant", str(source), str(path), f"{scratch}/config.json"])


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    source = get_or_create(workload.directory / "mnn-float.mnn", partial(_convert, workload))
    if variant == "float":
        return source
    return get_or_create(workload.directory / "mnn-int8.mnn", partial(_quantize, workload, source))


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    interpreter = MNN.Interpreter(str(path))
    session = interpreter.createSession({"backend": "CPU", "numThread": settings.threads, "precision": "normal"})

    def bind(feed: Feed) -> None:
        for name, array in feed.items():
            dtype, kind = (
                (np.int32, MNN.Halide_Type_Int) if array.dtype.kind == "i" else (np.float32, MNN.Halide_Type_Float)
            )
            values = array.astype(dtype)
            tensor = MNN.Tensor(array.shape, kind, values, MNN.Tensor_DimensionType_Caffe)
            interpreter.getSessionInput(session, name).copyFrom(tensor)

    def get_output(name: str) -> Array:
        tensor = interpreter.getSessionOutput(session, name)
        values = np.zeros(tensor.getShape(), np.float32)
        host = MNN.Tensor(values.shape, MNN.Halide_Type_Float, values, MNN.Tensor_DimensionType_Caffe)
        tensor.copyToHostTensor(host)
        return np.array(host.getNumpyData())

    return Runner(
        bind, partial(interpreter.runSession, session), lambda: list(map(get_output, workload.load_output_names()))
    )
