"""A graph that ONNX Runtime evaluates node by node as it grows, so that every tensor's value is known."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import create_onnxruntime_session

OPSET = 21
MAX_ELEMENTS = 150_000
# Each inexact result has a copy perturbed by NOISE. A node that amplifies that past MAX_DRIFT is rejected.
NOISE, MAX_DRIFT = 1e-6, 5e-5


class Rejected(Exception):
    """The node is invalid, too large or too sensitive to rounding to have one right answer."""


@dataclass(eq=False)
class Tensor:
    name: str
    value: np.ndarray
    perturbed: np.ndarray
    # Whether every implementation gives the same bits, so that a discontinuous operator may read it.
    exact: bool = True
    constant: bool = False
    node: onnx.NodeProto | None = None
    operands: list["Tensor"] = field(default_factory=list)

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim

    def make_value_info(self):
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.value.dtype), self.shape)


def get_magnitude(array):
    return float(np.abs(array).max(initial=0))


def _make_model(nodes, inputs, outputs, constants):
    initializers = [numpy_helper.from_array(x.value, x.name) for x in constants]
    graph = helper.make_graph(nodes, "random", [x.make_value_info() for x in inputs], outputs, initializers)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


class Graph:
    def __init__(self, random):
        self.random = random
        self.count = 0

    def _make_name(self):
        self.count += 1
        return f"t{self.count}"

    def add_leaf(self, value, constant):
        value = np.asarray(value, order="C")
        return Tensor(self._make_name(), value, value, constant=constant)

    def node(self, kind, *operands, exact=False, result=0, results=1, captures=(), **attributes):
        """An operand may be a Tensor, None or a constant's value. `exact` says that the operator never rounds."""
        operands = [x if isinstance(x, Tensor | None) else self.add_leaf(x, constant=True) for x in operands]
        names = [self._make_name() for _ in range(results)]
        node = helper.make_node(kind, [x.name if x else "" for x in operands], names, **attributes)
        used = list(dict.fromkeys(filter(None, [*operands, *captures])))
        variables, constants = [x for x in used if not x.constant], [x for x in used if x.constant]
        try:
            model = _make_model([node], variables, [onnx.ValueInfoProto(name=names[result])], constants)
            session = create_onnxruntime_session(model.SerializeToString(), log_severity=4)
            (value,) = session.run(None, {x.name: x.value for x in variables})
            (perturbed,) = session.run(None, {x.name: x.perturbed for x in variables})
        except Exception as error:
            raise Rejected from error
        if not 0 < value.size <= MAX_ELEMENTS or value.ndim > 6:
            raise Rejected
        exact = (exact or value.dtype.kind != "f") and all(x.exact for x in used)
        if value.dtype.kind == "f":
            size = get_magnitude(value)
            if not exact:
                perturbed = np.asarray(perturbed + self.random.normal(0, NOISE * size, perturbed.shape), value.dtype)
            if not (1e-3 < size < 1e4 and get_magnitude(perturbed - value) <= MAX_DRIFT * size):
                raise Rejected
        return Tensor(names[result], value, perturbed, exact, node=node, operands=used)


@dataclass
class Case:
    """What computes `outputs`, with the tensors in `cuts` made inputs."""

    outputs: list[Tensor]
    cuts: tuple[Tensor, ...] = ()

    def get_tensors(self):
        order = {}

        def visit(x):
            if x not in order:
                for operand in [] if x in self.cuts else x.operands:
                    visit(operand)
                order[x] = None

        for output in self.outputs:
            visit(output)
        return list(order)

    def get_computed_tensors(self):
        return [x for x in self.get_tensors() if x.node and x not in self.cuts]

    def inputs(self):
        return [x for x in self.get_tensors() if x in self.cuts or not (x.node or x.constant)]

    def model(self):
        constants = [x for x in self.get_tensors() if x.constant]
        return _make_model(
            [x.node for x in self.get_computed_tensors()],
            self.inputs(),
            [x.make_value_info() for x in self.outputs],
            constants,
        )

    def generate_smaller_cases(self, may_cut):
        """Cases with fewer nodes or outputs, largest reduction first."""
        inner = [x for x in self.get_computed_tensors() if may_cut(x)]
        yield from (Case([x], self.cuts) for x in inner if [x] != self.outputs)
        if len(self.outputs) > 2:
            yield from (Case([y for y in self.outputs if y is not x], self.cuts) for x in self.outputs)
        yield from (Case(self.outputs, (*self.cuts, x)) for x in reversed(inner) if x not in self.outputs)


def shrink(case, fails, may_cut):
    while generate_smaller_cases := next(filter(fails, case.generate_smaller_cases(may_cut)), None):
        case = generate_smaller_cases
    return case
