// The reference semantics of each primitive. It folds constants, fills lookup tables, and is
// the oracle for generated code.
#pragma once

#include "ingot/Graph/Executable.h"
#include "ingot/Graph/Graph.h"

namespace ingot {

/// One operation that is not a leaf, on arguments of its types.
Scalar evaluate(const ExprNode &operation, ArrayRef<Scalar> args);

/// A map of `shape` over the broadcast operands.
Tensor evaluateMap(const Expr &body, ArrayRef<Tensor> operands, ShapeRef shape);

/// Any node but an Input, If, Loop or Result, given the values of its operands.
Expected<Tensor> evaluate(const Node &node, ArrayRef<Tensor> operands);

/// As Executable::run.
Expected<std::vector<Tensor>> interpret(const Graph &graph, ArrayRef<Tensor> inputs,
                                        Observer observer = {});

std::unique_ptr<Executable> makeInterpreter(Graph graph);

} // namespace ingot
