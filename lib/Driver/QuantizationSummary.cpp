#include "ingot/Driver/QuantizationSummary.h"

#include "ingot/Support/Option.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot {

raw_ostream &startSummaryRow(raw_ostream &out, StringRef label) {
  return out << "  " << llvm::left_justify(label, 11);
}

void printQuantizationSummary(raw_ostream &out, const QuantizationSummary &summary) {
  auto isInteger = [](const LayerSummary &layer) { return layer.precision != Precision::Float; };
  if (summary.tensors.empty() && llvm::none_of(summary.layers, isInteger) &&
      summary.notes.empty() && summary.configuration.empty()) {
    startSummaryRow(out, "int8") << "0% of multiply-adds: the model is float; "
                                 << formatOption("load-profile") << " quantizes it\n";
    return;
  }
  startSummaryRow(out, "int8") << llvm::formatv("{0:p1} of multiply-adds\n",
                                                summary.getMacFraction(Precision::Int8));
  llvm::MapVector<std::pair<StringRef, StringRef>, SmallVector<const LayerSummary *>> byReason;
  for (const LayerSummary &layer : summary.layers)
    if (layer.precision != Precision::Int8)
      byReason[{getName(layer.precision), layer.reason}].push_back(&layer);
  for (const auto &[key, layers] : byReason) {
    // Every block of a transformer has the same reasons.
    constexpr size_t maxNamedLayers = 4;
    const size_t namedCount = layers.size() > maxNamedLayers ? 1 : layers.size();
    for (const LayerSummary *layer : ArrayRef(layers).take_front(namedCount)) {
      startSummaryRow(out, key.first) << layer->opType << " '" << layer->name << "'";
      if (namedCount < layers.size())
        out << " and " << layers.size() - namedCount << " more";
      out << ": " << key.second << '\n';
    }
  }
  printAccuracySummary(out, summary.accuracy);
  for (const std::string &note : summary.notes)
    startSummaryRow(out, "note") << note << '\n';
}

void printAccuracySummary(raw_ostream &out, const AccuracySummary &accuracy) {
  for (const OutputAccuracy &output : accuracy.outputs)
    startSummaryRow(out, "accuracy")
        << "'" << output.name << "': " << output.describe()
        << (accuracy.isEstimate ? " (an estimate, from another configuration's " : " (measured on ")
        << accuracy.sampleCount << " samples)\n";
  if (!accuracy.unmeasuredReason.empty())
    startSummaryRow(out, "accuracy") << "not measured: " << accuracy.unmeasuredReason << '\n';
}

} // namespace ingot
