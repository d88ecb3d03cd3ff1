"""Third-party ONNX models, from several exporters, against ONNX Runtime."""

import numpy as np
import pytest

from support import assert_outputs_match, create_onnxruntime_session, run_model, run_onnxruntime


@pytest.mark.parametrize(
    "name",
    [
        *(f"models/onnx/{name}" for name in ["mnist", "super-resolution", "ultraface-rfb-320"]),
        *(f"tiny/{name}" for name in ["anomaly", "kws", "resnet8", "vww"]),
    ],
)
def test_model_of_one_input(name, test_data):
    model = test_data / f"{name}.onnx"
    shape = [
        extent if isinstance(extent, int) else 1 for extent in create_onnxruntime_session(model).get_inputs()[0].shape
    ]
    inputs = [np.random.default_rng(0).random(shape, np.float32)]
    assert_outputs_match(run_model(model, inputs), run_onnxruntime(model, inputs))
