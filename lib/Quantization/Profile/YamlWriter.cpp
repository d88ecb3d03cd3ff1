// Writes a profile with one entry per line, so that it is easy to edit and to compare.
#include "Packing.h"

#include "ingot/Quantization/Profile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

#include <charconv>

namespace ingot {
namespace {

std::string formatBinary(ArrayRef<uint8_t> bytes) {
  return "!!binary \"" + llvm::encodeBase64(bytes) + "\"";
}

/// Names come from models, and may be any bytes.
std::string quoteText(StringRef text) {
  std::wstring characters;
  if (!llvm::ConvertUTF8toWide(text, characters))
    return formatBinary(llvm::arrayRefFromStringRef(text));
  // llvm::yaml::escape would write \N and \_, which yaml-cpp misreads.
  std::string result = "\"";
  for (wchar_t character : characters) {
    const size_t length = llvm::getNumBytesForUTF8(text.front());
    if (character == '"' || character == '\\')
      result += '\\';
    result += llvm::sys::unicode::isPrintable(character)
                  ? text.take_front(length).str()
                  : llvm::formatv("\\U{0:X-8}", static_cast<uint32_t>(character)).str();
    text = text.drop_front(length);
  }
  return result + '"';
}

/// YAML limits the length of a key, unless it is marked as one.
std::string formatKey(StringRef name, size_t indentWidth = 2) {
  constexpr size_t longestPlainKey = 1000;
  std::string text = quoteText(name);
  const std::string indent(indentWidth, ' ');
  return text.size() > longestPlainKey ? indent + "? " + text + "\n" + indent + ":"
                                       : indent + text + ":";
}

/// The shortest text that reads back as the same value.
template <typename T> std::string formatNumber(T value) {
  if (std::isinf(value))
    return value < 0 ? "-.inf" : ".inf";
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

std::string formatValue(double value) { return formatNumber(value); }

std::string formatValue(const LayerNoise &noise) {
  return "[" + formatNumber(noise.activations) + ", " + formatNumber(noise.weights) + "]";
}

template <typename T> std::string formatValue(const std::vector<T> &values) {
  auto format = [](const T &value) { return formatValue(value); };
  return "[" + llvm::join(llvm::map_range(values, format), ", ") + "]";
}

void writeTextMap(raw_ostream &out, StringRef key, const std::map<std::string, std::string> &map) {
  out << key << (map.empty() ? ": {}\n" : ":\n");
  for (const auto &[name, value] : map)
    out << formatKey(name) << ' ' << quoteText(value) << '\n';
}

void writeChoices(raw_ostream &out, const std::map<std::string, PrecisionChoice> &choices) {
  out << "# Why a tool set the precisions above. To change one, edit it there.\nchoices:\n";
  for (const auto &[name, choice] : choices) {
    out << formatKey(name) << " {precision: " << getName(choice.precision)
        << ", cause: " << PrecisionChoice::causeNames[choice.cause];
    if (!choice.output.empty())
      out << ", output: " << quoteText(choice.output);
    out << "}\n";
  }
}

void writeIoSensitivities(raw_ostream &out, StringRef key,
                          const std::map<std::string, IoSensitivity> &tensors) {
  out << "  " << key << ":\n";
  for (const auto &[name, tensor] : tensors)
    out << formatKey(name, 4) << " {noise8: " << formatValue(tensor.noise8)
        << ", noise16: " << formatValue(tensor.noise16) << "}\n";
}

void writeAccuracy(raw_ostream &out, const AccuracyRecord &record) {
  out << "# The quantized network, measured against float.\naccuracy:\n  samples: "
      << record.sampleCount << "\n  configuration: " << quoteText(record.configuration)
      << "\n  outputs:" << (record.outputs.empty() ? " []\n" : "\n");
  for (const OutputAccuracy &output : record.outputs) {
    out << "    - {name: " << quoteText(output.name) << ", noise: " << formatNumber(output.noise);
    if (output.agreement)
      out << ", agreement: " << formatNumber(*output.agreement)
          << ", decisions: " << output.decisionCount;
    out << "}" << llvm::formatv("  # {0:f1} dB\n", toDecibels(output.noise));
  }
  out << "  sensitivities:\n";
  for (const auto &[name, layer] : record.layers)
    out << formatKey(name, 4) << " {noise: " << formatValue(layer.localNoise)
        << ", gains: " << formatValue(layer.gains) << "}\n";
  writeIoSensitivities(out, "input-types", record.inputTypes);
  writeIoSensitivities(out, "output-types", record.outputTypes);
}

} // namespace

void Profile::write(raw_ostream &out) const {
  out << "ingot-profile: " << formatVersion << "\nfingerprint: " << quoteText(fingerprint)
      << "\nsamples: " << sampleCount << '\n';
  if (shard)
    out << "shard: {index: " << shard->index << ", count: " << shard->count
        << ", dataset: " << quoteText(shard->dataset) << "}\n";
  out << "inputs:\n";
  for (const ProfiledInput &input : inputs)
    out << "  - name: " << quoteText(input.name) << "\n    shape: " << toString(input.shape)
        << "\n    preprocessing: " << quoteText(input.preprocessing) << '\n';
  if (constantInputs)
    writeTextMap(out, "constant-inputs", *constantInputs);
  if (!options.empty())
    writeTextMap(out, "options", options);
  out << "# The precision of each layer: auto, int8, int16 or float.\nlayers:\n";
  for (const auto &[name, precision] : layers)
    out << formatKey(name) << ' ' << getName(precision) << '\n';
  if (!choices.empty())
    writeChoices(out, choices);
  if (accuracy)
    writeAccuracy(out, *accuracy);
  out << "# A range that you edit is used unchanged, without calibration.\ntensors:\n";
  for (const auto &[name, tensor] : tensors)
    out << formatKey(name) << "\n    range: [" << formatNumber(tensor.range.min) << ", "
        << formatNumber(tensor.range.max) << "]\n    count: " << tensor.count
        << "\n    channels: " << formatBinary(packChannels(tensor.channels))
        << "\n    histogram: " << formatBinary(packHistogram(tensor.histogram)) << '\n';
  out << "end: true\n";
}

} // namespace ingot
