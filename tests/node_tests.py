"""ONNX's node tests, which the onnx package generates in memory."""

import functools
import warnings

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests


@functools.cache
def load_node_tests():
    """By name, without the prefix "test_"."""
    with warnings.catch_warnings():
        # Some tests overflow or divide by zero on purpose.
        warnings.simplefilter("ignore")
        return {test.name.removeprefix("test_"): test for test in load_model_tests(kind="node")}


def convert_to_tensor(value):
    """Sequences and optionals, which are out of scope, become an empty tensor."""
    if isinstance(value, onnx.TensorProto):
        return value
    return onnx.numpy_helper.from_array(np.asarray([] if value is None or isinstance(value, list) else value))


def get_input_tensors(test):
    return [convert_to_tensor(value) for value in test.data_sets[0][0]]


def get_input_arrays(test):
    return [onnx.numpy_helper.to_array(tensor) for tensor in get_input_tensors(test)]


def get_expected_arrays(test):
    return [onnx.numpy_helper.to_array(convert_to_tensor(value)) for value in test.data_sets[0][1]]


def save_node_test(test, directory):
    """Returns the paths of the model and of its inputs."""
    directory.mkdir(exist_ok=True)
    onnx.save(test.model, directory / "model.onnx")
    input_paths = []
    for index, tensor in enumerate(get_input_tensors(test)):
        input_paths.append(directory / f"input_{index}.pb")
        onnx.save_tensor(tensor, input_paths[-1])
    return directory / "model.onnx", input_paths
