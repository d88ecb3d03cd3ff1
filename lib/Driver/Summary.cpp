// What model-compiler reports about the bundle that it made.
#include "ingot/Driver/Bundle.h"

#include "ingot/Driver/QuantizationSummary.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

void Bundle::printSummary(raw_ostream &out) const {
  const VariantInfo &baseline = object.getBaselineVariant();
  startSummaryRow(out, "target") << object.triple << ", " << baseline.cpu << '\n';
  startSummaryRow(out, "needs") << (baseline.features.empty() ? "no optional CPU features"
                                                              : llvm::join(baseline.features, " "))
                                << '\n';
  if (object.variants.size() > 1)
    for (const VariantInfo &variant : object.variants)
      startSummaryRow(out, "variant")
          << variant.name << ": " << llvm::join(variant.features, " ") << '\n';
  if (!object.undefinedSymbols.empty())
    startSummaryRow(out, "calls") << llvm::join(object.undefinedSymbols, " ")
                                  << " (the C compiler's own routines)\n";
  printQuantizationSummary(out, quantization);
  startSummaryRow(out, "code") << object.codeBytes << " bytes\n";
  startSummaryRow(out, "weights") << object.weightBytes << " bytes";
  if (object.minWeightBytes > 0 && object.minWeightBytes < 0.95 * object.weightBytes)
    out << " (about " << object.minWeightBytes << " with " << formatOption("optimize", "size")
        << ")";
  out << '\n';
  startSummaryRow(out, "workspace") << object.workspaceBytes << " bytes\n";
  if (!object.firmware)
    return;
  startSummaryRow(out, "flash") << object.firmware->flashBytes << " bytes\n";
  startSummaryRow(out, "RAM") << object.firmware->ramBytes
                              << " bytes for inputs, outputs and workspace\n";
  startSummaryRow(out, "stack") << object.firmware->stackBytes << " bytes at most"
                                << (object.undefinedSymbols.empty() ? ""
                                                                    : ", excluding those routines")
                                << '\n';
}

} // namespace ingot
