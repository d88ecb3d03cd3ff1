"""Builds ONNX models out of many independent operators, so that one run checks them all."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from support import assert_outputs_match, run_model, run_onnxruntime


class ModelBuilder:
    def __init__(self, opset, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.outputs, self.inputs = [], [], [], {}

    def integers(self, low, high, count=None):
        """From `low` to `high`, both included."""
        return self.random.integers(low, high + 1, count).tolist()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def array(self, shape, dtype=np.float32):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.normal(size=shape), dtype)
        return np.asarray(self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))

    def input(self, array):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def floats(self, *shape):
        return self.input(self.array(shape))

    def operand(self, value):
        """A name stays one, None is an omitted input, and anything else becomes a constant."""
        if value is None or isinstance(value, str):
            return value or ""
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, op_type, *operands, results=1, **attributes):
        names = [f"{op_type}{len(self.nodes)}_{k}" for k in range(results)]
        self.nodes.append(helper.make_node(op_type, [self.operand(x) for x in operands], names, **attributes))
        return names[0] if results == 1 else names

    def output(self, *arguments, **attributes):
        """As op(), and the results are outputs of the model."""
        names = self.op(*arguments, **attributes)
        self.outputs += [names] if isinstance(names, str) else names
        return names

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.constants)
        versions = {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 4}
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def check(self, directory, *flags, reference=False, min_sqnr_db=100):
        """Compares with ONNX Runtime or, with `reference`, with ONNX's own evaluator."""
        model, arrays = self.model(), list(self.inputs.values())
        onnx.save(model, directory / "model.onnx")
        if reference:
            expected = ReferenceEvaluator(model).run(None, self.inputs)
        else:
            expected = run_onnxruntime(directory / "model.onnx", arrays)
        actual = run_model(directory / "model.onnx", arrays, *flags)
        producers = {name: node for node in self.nodes for name in node.output}
        for name, actual_value, expected_value in zip(self.outputs, actual, expected, strict=True):
            try:
                assert_outputs_match([actual_value], [expected_value], min_sqnr_db)
            except AssertionError as error:
                error.add_note(f"in {helper.printable_node(producers[name])}")
                raise
