"""Models of a single ONNX node."""

import numpy as np
import onnx

from onnx_builder import ModelBuilder
from support import assert_outputs_match, run_model, run_onnxruntime


def make_normal(*shape):
    """The same values for the same shape, whichever tests have run before."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def save_node(directory, op_type, operands, constants=(), results=1, opset=21, **attributes):
    """Returns the model's path and its inputs: the operands that are neither None nor among `constants`."""
    builder, path = ModelBuilder(opset), directory / "model.onnx"
    node_operands = [x if x is None or k in constants else builder.input(x) for k, x in enumerate(operands)]
    builder.output(op_type, *node_operands, results=results, **attributes)
    onnx.save(builder.model(), path)
    return path, list(builder.inputs.values())


def check_node(directory, op_type, operands, expected=None, **options):
    """Compares with `expected`, or else with ONNX Runtime."""
    model, inputs = save_node(directory, op_type, operands, **options)
    assert_outputs_match(run_model(model, inputs), expected or run_onnxruntime(model, inputs), 90)
