"""ncnn, converted by pnnx."""

from functools import partial
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from bench.runtime import Runner, Settings, run_converter
from bench.workload import Workload, get_or_create
from zoo.samples import Feed


def _convert(workload: Workload, directory: Path) -> None:
    directory.mkdir()
    (directory / "model.onnx").symlink_to(workload.model)
    run_converter("pnnx", "model.onnx", "fp16=0", cwd=directory)
    for file in directory.iterdir():
        if ".ncnn." not in file.name:
            file.unlink()


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    if variant != "float":
        raise RuntimeError("its quantizers, ncnn2table and ncnn2int8, are not in its Python package")
    return get_or_create(workload.directory / "ncnn-float", partial(_convert, workload))


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    net = ncnn.Net()
    net.opt.num_threads = settings.threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    if net.load_param(str(path / "model.ncnn.param")) or net.load_model(str(path / "model.ncnn.bin")):
        raise RuntimeError("the converted model holds layers that ncnn lacks")
    inputs: dict[str, Any] = {}
    results: dict[str, Any] = {f"out{k}": None for k in range(len(workload.load_reference()[0]))}

    def bind(feed: Feed) -> None:
        for k, array in enumerate(feed.values()):
            narrow = array.astype(np.int32 if array.dtype.kind == "i" else np.float32)
            inputs[f"in{k}"] = ncnn.Mat(narrow, batch_index=0).clone()

    def invoke() -> None:
        extractor = net.create_extractor()
        for name, tensor in inputs.items():
            extractor.input(name, tensor)
        for name in results:
            _, results[name] = extractor.extract(name)

    return Runner(bind, invoke, lambda: [result.numpy(batch_index=0) for result in results.values()])
