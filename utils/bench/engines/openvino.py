"""OpenVINO in latency mode, quantized by NNCF."""

from functools import partial
from pathlib import Path

import openvino

from bench.runtime import Runner, Settings
from bench.workload import Workload, get_or_create
from zoo.samples import Feed

# By default, it computes in bfloat16 and quantizes activations at run time where the CPU can.
FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}


def _quantize(workload: Workload, directory: Path) -> None:
    import nncf

    samples = [{name: array.copy() for name, array in feed.items()} for feed in workload.load_samples("calibration")]
    model = nncf.quantize(
        openvino.Core().read_model(workload.model),
        nncf.Dataset(samples),
        subset_size=len(samples),
        model_type=nncf.ModelType.TRANSFORMER if workload.is_transformer else None,
    )
    openvino.save_model(model, directory / "model.xml", compress_to_fp16=False)


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    if variant == "float":
        return workload.model
    return get_or_create(workload.directory / "openvino-int8", partial(_quantize, workload)) / "model.xml"


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    config = FLOAT32 | {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
        # A virtual machine's cores often appear as two hardware threads of one core.
        "ENABLE_HYPER_THREADING": True,
        # Pinning would persist after its runs and bind the other runtimes too.
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()

    def bind(feed: Feed) -> None:
        for name, array in feed.items():
            request.get_tensor(name).data[...] = array

    # The base class skips the Python wrapper's conversion of arguments and results.
    invoke = partial(super(type(request), request).infer, {}, share_outputs=True, decode_strings=False)
    return Runner(bind, invoke, lambda: [tensor.data for tensor in request.output_tensors])
