#include "ingot/Importer/OperatorPage.h"

#include "Caffe2/Operators.h"
#include "ONNX/Operators.h"
#include "TFLite/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

using namespace importer;

constexpr const char *introduction = R"(# Operators

<!-- Generated from the importers' tables. To refresh it, run
     INGOT_UPDATE_DOCS=1 build/tests/bin/ImporterTests -->

## ONNX

An operator has the meaning of the model's own opset, from the one in its row up to {0}. The opset of
an operator with a domain is that domain's. [ONNX models](onnx.md) covers element types, shapes and
what is out of scope.
)";

static void printFamily(raw_ostream &out, const OperatorFamily &family) {
  out << "\n### " << family.title << "\n\n| Operator | From opset | Notes |\n|---|---|---|\n";
  for (const Operator &definition : family.operators)
    out << llvm::formatv("| {0} | {1} | {2} |\n", definition.type, definition.minOpset,
                         definition.remark);
}

/// For a format without opsets.
static void printFamilyTable(raw_ostream &out, const Dialect &dialect) {
  out << "| Family | Operators |\n|---|---|\n";
  for (const auto &[title, definitions] : dialect.operators.getFamilies()) {
    auto types = llvm::map_to_vector(
        definitions, [](const Operator &definition) { return StringRef(definition.type); });
    llvm::sort(types);
    out << "| " << title << " | " << llvm::join(types, ", ") << " |\n";
  }
}

void printOperatorPage(raw_ostream &out) {
  out << llvm::formatv(introduction, onnx::maxOpset);
  for (const OperatorFamily &family : onnx::getDialect().operators.getFamilies())
    printFamily(out, family);
  out << "\n## TFLite\n\n[TFLite models](tflite.md) covers quantization and the restrictions.\n\n";
  printFamilyTable(out, tflite::getDialect());
  out << "\n## Caffe2\n\n[Caffe2 models](caffe2.md) describes their arguments.\n\n";
  printFamilyTable(out, caffe2::getDialect());
}

} // namespace ingot
