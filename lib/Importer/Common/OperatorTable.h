// The operators of one model format, by type and by family.
#pragma once

#include "ingot/Support/LLVM.h"

#include "llvm/ADT/StringMap.h"

#include <vector>

namespace ingot::importer {

class NodeContext;

enum OperatorTraits : uint8_t {
  /// Operands of a half type are cast to F32, and F32 results are cast back to that type.
  WidensHalves = 0,
  /// Operands and results keep their half types.
  PreservesHalves = 1,
  /// Operands broadcast to the result, so the framework propagates their runtime extents.
  Elementwise = 2,
  /// The entries along axis 0 of the first operand are independent, and are those of each result.
  /// The framework propagates the runtime extent of that axis.
  PerSample = 4,
};

struct Operator {
  const char *type;
  /// The first opset that `import` implements. It implements all later ones too.
  int64_t minOpset;
  void (*import)(NodeContext &);
  unsigned traits = WidensHalves;
  /// Restrictions, for docs/operators.md.
  const char *remark = "";
};

struct OperatorFamily {
  template <typename List>
  OperatorFamily(const char *title, const List &operators)
      : title(title), operators(operators.begin(), operators.end()) {}

  const char *title;
  std::vector<Operator> operators;
};

class OperatorTable {
public:
  OperatorTable(std::initializer_list<OperatorFamily> list) : families(list) {
    for (const OperatorFamily &family : families)
      for (const Operator &definition : family.operators)
        operatorsByType[definition.type] = definition;
  }

  ArrayRef<OperatorFamily> getFamilies() const { return families; }
  /// Returns null for an unknown type.
  const Operator *findOperator(StringRef type) const {
    auto found = operatorsByType.find(type);
    return found == operatorsByType.end() ? nullptr : &found->second;
  }

private:
  std::vector<OperatorFamily> families;
  llvm::StringMap<Operator> operatorsByType;
};

} // namespace ingot::importer
