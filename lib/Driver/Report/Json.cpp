// The report as JSON. docs/report.md lists the fields.
#include "ingot/Driver/Report.h"

#include "llvm/Support/JSON.h"

namespace ingot {
namespace {

namespace json = llvm::json;

json::Value describe(Range range) { return json::Array{range.min, range.max}; }

json::Value describe(const Report::Variant &variant) {
  return json::Object{{"score", variant.score},
                      {"seconds", variant.seconds},
                      {"code_bytes", variant.codeBytes},
                      {"weight_bytes", variant.weightBytes},
                      {"workspace_bytes", variant.workspaceBytes}};
}

json::Value describe(const Report::Layer &layer) {
  return json::Object{{"name", toValidUtf8(layer.summary.name)},
                      {"operator", toValidUtf8(layer.summary.opType)},
                      {"precision", getName(layer.summary.precision)},
                      {"reason", toValidUtf8(layer.summary.reason)},
                      {"multiply_adds", layer.summary.multiplyAdds},
                      {"sqnr_db", layer.isolatedSqnrDb},
                      {"activations_sqnr_db", layer.activationSqnrDb},
                      {"weights_sqnr_db", layer.weightSqnrDb},
                      {"accumulated_sqnr_db", layer.accumulatedSqnrDb},
                      {"estimated_input_sqnr_db", layer.estimatedInputSqnrDb},
                      {"float_seconds", layer.floatSeconds},
                      {"quantized_seconds", layer.quantizedSeconds}};
}

json::Value describe(const Report::Activation &tensor) {
  json::Value quantization = nullptr;
  if (tensor.quantization)
    quantization = json::Object{{"type", getNumpyName(tensor.quantization->elem)},
                                {"scale", tensor.quantization->scale},
                                {"zero_point", tensor.quantization->zeroPoint},
                                {"range", describe(tensor.chosen)},
                                {"clipped_share", tensor.clippedFraction},
                                {"estimated_sqnr_db", tensor.estimatedSqnrDb}};
  return json::Object{
      {"name", toValidUtf8(tensor.name)},
      {"observed_range", describe(tensor.observed)},
      {"quantization", std::move(quantization)},
      {"histogram", json::Object{{"range", describe(tensor.span)}, {"counts", tensor.bins}}}};
}

json::Value describe(const OutputAccuracy &output) {
  return json::Object{{"name", toValidUtf8(output.name)},
                      {"sqnr_db", toDecibels(output.noise)},
                      {"agreement", output.agreement}};
}

json::Value describe(const std::string &text) { return toValidUtf8(text); }

template <typename T> json::Value describe(const std::vector<T> &items) {
  json::Array array;
  for (const T &item : items)
    array.push_back(describe(item));
  return array;
}

} // namespace

void Report::printJson(raw_ostream &out) const {
  json::OStream(out, /*IndentSize=*/1)
      .value(json::Object{{"model", describe(model)},
                          {"target", describe(target)},
                          {"metric", metric.empty() ? nullptr : describe(metric)},
                          {"samples", sampleCount},
                          {"profiled_samples", profiledSampleCount},
                          {"output_sqnr_db", outputSqnrDb},
                          {"outputs", describe(outputs)},
                          {"int8_share", int8Fraction},
                          {"float", describe(floatVariant)},
                          {"quantized", describe(quantizedVariant)},
                          {"layers", describe(layers)},
                          {"tensors", describe(tensors)},
                          {"notes", describe(notes)}});
  out << '\n';
}

} // namespace ingot
