// Small graphs for the tests of lib/Backends.
#pragma once

#include "TestSupport.h"

#include "ingot/Graph/Builder.h"

namespace ingot::test {

/// first = x, of runtime shape `shape`; second = -x.
inline Graph makeRuntimeShapeGraph() {
  Graph graph;
  Builder builder(graph);
  Node *x = builder.input("x", {ElemType::F32, {4}});
  Node *shape = builder.input("shape", {ElemType::I64, {1}});
  builder.add(op::Output{"first"}, {x, shape});
  builder.output("second", builder.map(x, [](const Expr &value) { return -value; }));
  EXPECT_EQ(getErrorMessage(builder.takeError()), "");
  return graph;
}

/// 256 distinct bytes.
inline Tensor makeTable() {
  Tensor table(ElemType::U8, {256});
  for (auto [index, byte] : llvm::enumerate(table.mutableValues<uint8_t>()))
    byte = static_cast<uint8_t>(index * 37 + 11);
  return table;
}

/// y = x + makeTable(), whose one weight is stored unchanged on every target.
inline Graph makeTableGraph() {
  Graph graph;
  Builder builder(graph);
  Node *x = builder.input("x", {ElemType::U8, {256}});
  builder.output("y", builder.map(x, builder.constant(makeTable()), std::plus<>()));
  EXPECT_EQ(getErrorMessage(builder.takeError()), "");
  return graph;
}

} // namespace ingot::test
