"""LiteRT with XNNPACK, converted by onnx2tf and quantized by AI Edge Quantizer."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

from bench.runtime import Runner, Settings, run_converter
from bench.workload import Workload, get_or_create
from zoo.samples import Array, Feed


def _convert_layout(array: Array, shape: Any) -> Array:
    """The converter moves the channels of some inputs and outputs last."""
    if array.shape == tuple(shape):
        return array
    channels_last = array.transpose(0, *range(2, array.ndim), 1)
    return channels_last if channels_last.shape == tuple(shape) else array.transpose(0, -1, *range(1, array.ndim - 1))


def _convert(workload: Workload, path: Path) -> None:
    scratch = path.with_suffix("")
    scratch.mkdir(exist_ok=True)
    try:
        # onnx2tf rewrites the file that it is given.
        shutil.copyfile(workload.model, scratch / "model.onnx")
        run_converter("onnx2tf", "-i", "model.onnx", "-o", ".", "--non_verbose", cwd=scratch)
        (scratch / "model_float32.tflite").rename(path)
    finally:
        shutil.rmtree(scratch)


def _load_with_scalar_padding(source: Path) -> bytearray:
    """onnx2tf gives a padding value the shape [1], and the quantizer takes only a scalar."""
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(str(source))
    for graph in model.subgraphs:
        for operator in graph.operators:
            if flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex) == "PADV2":
                graph.tensors[operator.inputs[2]].shape = []
    return bytearray(flatbuffer_utils.convert_object_to_bytearray(model))


def _quantize(workload: Workload, source: Path, path: Path) -> None:
    from ai_edge_quantizer import qtyping, quantizer, recipe

    tool = quantizer.Quantizer(_load_with_scalar_padding(source))
    if workload.is_transformer:
        tool.load_quantization_recipe(recipe.dynamic_wi8_afp32())
        path.write_bytes(tool.quantize().quantized_model)
        return
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    for operation in qtyping.TFLOperationName.INPUT, qtyping.TFLOperationName.OUTPUT:
        tool.update_quantization_recipe(".*", operation, algorithm_key="no_quantize")
    interpreter = Interpreter(str(source))
    [signature] = interpreter.get_signature_list()
    [(name, details)] = interpreter.get_signature_runner().get_input_details().items()
    samples = [
        {name: _convert_layout(array, details["shape"])}
        for feed in workload.load_samples("calibration")
        for array in feed.values()
    ]
    path.write_bytes(tool.quantize(tool.calibrate({signature: samples}, num_threads=1)).quantized_model)


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    source = get_or_create(workload.directory / "litert-float.tflite", partial(_convert, workload))
    if variant == "float":
        return source
    return get_or_create(workload.directory / "litert-int8.tflite", partial(_quantize, workload, source))


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    interpreter = Interpreter(str(path), num_threads=settings.threads)
    interpreter.allocate_tensors()

    def bind(feed: Feed) -> None:
        for details, array in zip(interpreter.get_input_details(), feed.values(), strict=True):
            interpreter.set_tensor(details["index"], _convert_layout(array, details["shape"]).astype(details["dtype"]))

    def get_outputs() -> list[Array]:
        pairs = zip(interpreter.get_output_details(), workload.load_reference()[0], strict=True)
        return [_convert_layout(interpreter.get_tensor(details["index"]), like.shape) for details, like in pairs]

    return Runner(bind, interpreter.invoke, get_outputs)
