"""ONNX Runtime: per-channel static quantization, or dynamic for transformers as its manual advises.

A variant that names a calibrator, such as u8u8-Percentile, is static for every model.
"""

from functools import partial
from pathlib import Path

import onnx
import onnxruntime

from bench.runtime import Runner, Settings
from bench.workload import Workload, get_or_create
from zoo.samples import Feed

PER_CHANNEL_OPSET = 13


class CalibrationReader:
    def __init__(self, samples: list[Feed]) -> None:
        self.samples = samples
        self.pending = iter(samples)

    def __len__(self) -> int:
        return len(self.samples)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.pending = iter(self.samples[start_index:end_index])

    def get_next(self) -> Feed | None:
        return next(self.pending, None)


def _quantize(workload: Workload, variant: str, path: Path) -> None:
    from onnxruntime import quantization
    from onnxruntime.quantization import QuantType

    model = onnx.load(workload.model)
    if model.opset_import[0].version < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    onnx.save(model, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    types, _, calibrator = variant.partition("-")
    weights = QuantType.QInt8 if types == "u8s8" else QuantType.QUInt8
    if workload.is_transformer and not calibrator:
        quantization.quantize_dynamic(path, path, ["MatMul", "Gemm", "LSTM"], per_channel=True, weight_type=weights)
    else:
        quantization.quantize_static(
            path,
            path,
            CalibrationReader(workload.load_samples("calibration")),
            op_types_to_quantize=["MatMul", "Gemm"] if workload.is_transformer else None,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=weights,
            calibrate_method=quantization.CalibrationMethod[calibrator or "MinMax"],
            # One sample at a time, or the histogram calibrators keep every activation of every sample.
            extra_options={"CalibStridedMinMax": 1},
        )


def convert(workload: Workload, variant: str, settings: Settings) -> Path:
    if variant == "float":
        return workload.model
    return get_or_create(workload.directory / f"onnxruntime-{variant}.onnx", partial(_quantize, workload, variant))


def load(path: Path, workload: Workload, settings: Settings) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = 3
    # Its threads still spin within a run, but leave the cores to the next runtime.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for value_info in session.get_outputs():
        binding.bind_output(value_info.name)

    def bind(feed: Feed) -> None:
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)

    return Runner(bind, partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu)
