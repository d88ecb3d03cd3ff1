"""Builds TFLite models with LiteRT's own schema, and runs them with its reference kernels."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


@dataclass
class TensorSpec:
    """An input with its test values, a constant, or a result, whose values give only its type."""

    values: np.ndarray
    scale: object = None
    zero_point: int = 0
    axis: int = 0
    is_constant: bool = False


def make_constant(values, dtype=None, **quantization):
    values = np.asarray(values, dtype or getattr(values, "dtype", np.int32))
    return TensorSpec(values, is_constant=True, **quantization)


def make_result(dtype, scale=None, zero_point=0):
    return TensorSpec(np.zeros((), dtype), scale, zero_point)


def make_options(name, **fields):
    options = getattr(schema, f"{name}OptionsT")()
    assert set(fields) <= set(vars(options))
    vars(options).update(fields)
    return options


def serialize_model(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def parse_model(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


class GraphBuilder:
    """One subgraph. With a `parent`, it is a further subgraph of that model."""

    def __init__(self, parent=None):
        self.model = parent.model if parent else schema.ModelT()
        if not parent:
            vars(self.model).update(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.subgraph = schema.SubGraphT()
        vars(self.subgraph).update(tensors=[], inputs=[], outputs=[], operators=[])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.subgraph)
        self.input_values = []

    def add_tensor(self, spec):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.subgraph.tensors)}"
        tensor.shape = list(spec.values.shape)
        tensor.type = getattr(schema.TensorType, spec.values.dtype.name.upper())
        if spec.scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(spec.scale).tolist()
            tensor.quantization.zeroPoint = [spec.zero_point] * np.size(spec.scale)
            tensor.quantization.quantizedDimension = spec.axis
        if spec.is_constant:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(spec.values.tobytes(), np.uint8)
        self.subgraph.tensors.append(tensor)
        return len(self.subgraph.tensors) - 1

    def add_operand(self, operand):
        """`operand` is a tensor index, a TensorSpec, an input's array, or a list of constant integers."""
        if isinstance(operand, int):
            return operand
        if isinstance(operand, list):
            operand = make_constant(operand)
        spec = operand if isinstance(operand, TensorSpec) else TensorSpec(operand)
        index = self.add_tensor(spec)
        if not spec.is_constant:
            self.subgraph.inputs.append(index)
            self.input_values.append(spec.values)
        return index

    def add_operator(self, name, operands, results, options=None):
        """Returns the indices of the results. A custom operator's `options` are bytes."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        # LiteRT has no version 1 of this operator.
        code.version = 2 if name == "BROADCAST_TO" else 1
        operator = schema.OperatorT()
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
            operator.customOptions = list(options or b"")
        elif options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs = [self.add_operand(operand) for operand in operands]
        operator.outputs = [self.add_tensor(result) for result in results]
        self.subgraph.operators.append(operator)
        return operator.outputs

    def save(self, directory, outputs):
        self.subgraph.outputs = list(outputs)
        path = directory / "model.tflite"
        path.write_bytes(serialize_model(self.model))
        return path


def invoke_litert(content, inputs, resolver=OpResolverType.BUILTIN_REF, **options):
    """Returns the interpreter, after one run."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver, **options)
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(details["shape"]) != values.shape:
            interpreter.resize_tensor_input(details["index"], values.shape)
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return interpreter


def run_litert(content, inputs, **options):
    interpreter = invoke_litert(content, inputs, **options)
    return [np.asarray(interpreter.get_tensor(details["index"])) for details in interpreter.get_output_details()]


def assert_matches_litert(actual, expected, max_lsb_error=0):
    assert [(array.dtype, array.shape) for array in actual] == [(array.dtype, array.shape) for array in expected]
    for index, (array, reference) in enumerate(zip(actual, expected, strict=True)):
        if reference.dtype.kind == "f":
            tolerance = 1e-5 * max(1, np.abs(reference).max(initial=0))
            np.testing.assert_allclose(array, reference, 0, tolerance, err_msg=f"output {index}")
        else:
            error = np.abs(array.astype(np.int64) - reference).max(initial=0)
            assert error <= max_lsb_error, f"output {index}"
