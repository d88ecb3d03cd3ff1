// Prints graphs and expressions as text and as DOT.
#pragma once

#include "ingot/Graph/Graph.h"

namespace ingot {

/// Operands appear as $0, $1, ...; a shared subexpression is printed once.
raw_ostream &operator<<(raw_ostream &out, const Expr &expr);

/// One line per node, with its type, attributes and origin.
raw_ostream &operator<<(raw_ostream &out, const Graph &graph);

/// Graphviz source, with integer and float nodes in different colours.
void printDot(raw_ostream &out, const Graph &graph);

} // namespace ingot
