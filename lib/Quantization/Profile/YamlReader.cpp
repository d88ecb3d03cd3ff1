#include "Packing.h"

#include "ingot/Quantization/Profile.h"
#include "ingot/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Base64.h"

#include <yaml-cpp/yaml.h>

namespace ingot {
namespace {

constexpr StringRef binaryTag = "tag:yaml.org,2002:binary";

/// yaml-cpp reports by exception, so the checks that it lacks do too.
[[noreturn]] void reject(const YAML::Node &node, const Twine &problem) {
  throw YAML::Exception(node.Mark(), problem.str());
}

YAML::Node getField(const YAML::Node &map, const char *name) {
  if (!map.IsMap() || !map[name])
    reject(map, Twine("'") + name + "' is missing");
  return map[name];
}

/// yaml-cpp takes the first of two equal keys, which would silently drop an edit.
void checkKeys(const YAML::Node &map, ArrayRef<StringRef> allowedKeys) {
  if (!map.IsMap())
    reject(map, "expected the keys " + llvm::join(allowedKeys, ", "));
  llvm::StringSet<> seen;
  for (const auto &entry : map) {
    const std::string &name = entry.first.Scalar();
    if (!seen.insert(name).second)
      reject(entry.first, "'" + name + "' appears twice; keep one of them");
    if (!llvm::is_contained(allowedKeys, name))
      reject(entry.first, "'" + name + "' is not a key here; check its spelling and indentation. " +
                              "The keys are " + llvm::join(allowedKeys, ", "));
  }
}

template <typename T> T readValue(const YAML::Node &node, const char *expected) {
  T value;
  if (!YAML::convert<T>::decode(node, value))
    reject(node, Twine("expected ") + expected);
  return value;
}

int64_t readCount(const YAML::Node &node) {
  const auto count = readValue<int64_t>(node, "a count");
  if (count < 0)
    reject(node, "expected a count");
  return count;
}

std::vector<uint8_t> readBytes(const YAML::Node &node) {
  // yaml-cpp's own decoder reads out of bounds on a character that is not ASCII.
  std::string text = readValue<std::string>(node, "base64 text");
  std::erase_if(text, llvm::isSpace);
  std::vector<char> bytes;
  if (llvm::errorToBool(llvm::decodeBase64(text, bytes)))
    reject(node, "expected base64 text");
  return {bytes.begin(), bytes.end()};
}

std::string readText(const YAML::Node &node) {
  return node.Tag() == binaryTag ? llvm::toStringRef(readBytes(node)).str()
                                 : readValue<std::string>(node, "text");
}

Precision readPrecision(const YAML::Node &node) {
  const std::string text = readText(node);
  if (std::optional<Precision> precision = parsePrecision(text))
    return *precision;
  reject(node, "'" + text + "' is not a precision; use auto, int8, int16 or float");
}

TensorStatistics readTensor(const YAML::Node &node, int version) {
  checkKeys(node, {"range", "count", "channels", "histogram"});
  const YAML::Node range = getField(node, "range");
  if (!range.IsSequence() || range.size() != 2)
    reject(range, "expected a range, as [min, max]");
  TensorStatistics tensor;
  tensor.range = {readValue<float>(range[0], "a number"), readValue<float>(range[1], "a number")};
  if (!(tensor.range.min <= tensor.range.max))
    reject(range, "the range's minimum must not be above its maximum");
  tensor.count = readValue<uint64_t>(getField(node, "count"), "a count");
  auto channels = unpackChannels(readBytes(getField(node, "channels")), version);
  auto histogram = unpackHistogram(readBytes(getField(node, "histogram")));
  if (!channels || !histogram || tensor.count == 0)
    reject(node, "the tensor's statistics are corrupt; make the profile again");
  tensor.channels = std::move(*channels);
  tensor.histogram = std::move(*histogram);
  return tensor;
}

template <typename Read> auto readMap(const YAML::Node &node, Read readEntry) {
  if (!node.IsMap() && !node.IsNull())
    reject(node, "expected entries of the form 'name: value'");
  std::map<std::string, decltype(readEntry(node))> entries;
  for (const auto &entry : node)
    if (!entries.try_emplace(readText(entry.first), readEntry(entry.second)).second)
      reject(entry.first, "'" + readText(entry.first) + "' appears twice");
  return entries;
}

PrecisionChoice readChoice(const YAML::Node &node) {
  checkKeys(node, {"precision", "cause", "output"});
  const StringRef *cause =
      llvm::find(PrecisionChoice::causeNames, readText(getField(node, "cause")));
  if (cause == std::end(PrecisionChoice::causeNames))
    reject(node,
           "expected one of the causes " + llvm::join(ArrayRef(PrecisionChoice::causeNames), ", "));
  return {readPrecision(getField(node, "precision")),
          static_cast<PrecisionChoice::Cause>(cause - PrecisionChoice::causeNames),
          node["output"] ? readText(node["output"]) : ""};
}

ProfileShard readShard(const YAML::Node &node) {
  checkKeys(node, {"index", "count", "dataset"});
  const ProfileShard shard = {readText(getField(node, "dataset")),
                              readCount(getField(node, "index")),
                              readCount(getField(node, "count"))};
  if (shard.index >= shard.count)
    reject(node, "the shard's index must be below its count");
  return shard;
}

StoredOptions readOptions(const YAML::Node &node) {
  if (!node.IsNull())
    checkKeys(node, getStoredOptionNames());
  StoredOptions options = readMap(node, readText);
  if (Error failure = applyStoredOptions(options, {}).takeError())
    reject(node, llvm::toString(std::move(failure)));
  return options;
}

double readRatio(const YAML::Node &node) {
  const auto value = readValue<double>(node, "a number");
  if (!(value >= 0 && std::isfinite(value)))
    reject(node, "expected a finite number that is not negative");
  return value;
}

template <typename Read> auto readList(const YAML::Node &node, size_t size, Read readEntry) {
  if (!node.IsSequence() || node.size() != size)
    reject(node, "expected a list of " + Twine(size) + " values");
  std::vector<decltype(readEntry(node))> values;
  for (const YAML::Node &entry : node)
    values.push_back(readEntry(entry));
  return values;
}

LayerNoise readLayerNoise(const YAML::Node &node) {
  const std::vector<double> parts = readList(node, 2, readRatio);
  return {parts[0], parts[1]};
}

OutputAccuracy readOutputAccuracy(const YAML::Node &node) {
  checkKeys(node, {"name", "noise", "agreement", "decisions"});
  OutputAccuracy output = {readText(getField(node, "name")), readRatio(getField(node, "noise"))};
  if (node["agreement"]) {
    output.agreement = readRatio(node["agreement"]);
    output.decisionCount = readCount(getField(node, "decisions"));
  }
  return output;
}

AccuracyRecord readAccuracy(const YAML::Node &node) {
  checkKeys(node, {"samples", "configuration", "outputs", "sensitivities", "input-types",
                   "output-types"});
  const YAML::Node outputs = getField(node, "outputs");
  auto readLayer = [&](const YAML::Node &layer) {
    checkKeys(layer, {"noise", "gains"});
    return LayerSensitivity{readLayerNoise(getField(layer, "noise")),
                            readList(getField(layer, "gains"), outputs.size(), readLayerNoise)};
  };
  auto readIo = [&](const YAML::Node &tensor) {
    checkKeys(tensor, {"noise8", "noise16"});
    return IoSensitivity{readList(getField(tensor, "noise8"), outputs.size(), readRatio),
                         readList(getField(tensor, "noise16"), outputs.size(), readRatio)};
  };
  return {.sampleCount = readCount(getField(node, "samples")),
          .configuration = readText(getField(node, "configuration")),
          .outputs = readList(outputs, outputs.size(), readOutputAccuracy),
          .layers = readMap(getField(node, "sensitivities"), readLayer),
          .inputTypes = readMap(getField(node, "input-types"), readIo),
          .outputTypes = readMap(getField(node, "output-types"), readIo)};
}

Error makeNotAProfileError() {
  return makeError("this is not a profile: it has no 'ingot-profile' line. Make one with "
                   "model-profiler -dump-profile");
}

/// Such a file may be a whole model, and too large to parse. UTF-16 text has zero bytes too.
bool isOtherBinary(StringRef bytes) {
  std::string start = bytes.take_front(1 << 20).str();
  return std::erase(start, '\0') > 0 && !StringRef(start).contains("ingot-profile");
}

Expected<Profile> readProfile(const YAML::Node &root) {
  if (!root.IsMap() || !root["ingot-profile"])
    return makeNotAProfileError();
  const int version = readValue<int>(getField(root, "ingot-profile"), "a format version");
  if (version > Profile::formatVersion)
    return makeError("the profile has format {0}, and this release reads formats up to {1}. Use a "
                     "newer release, or make the profile again",
                     version, Profile::formatVersion);
  if (!root["end"])
    return makeError("the profile is cut off: its last line, 'end: true', is missing. Copy it or "
                     "make it again");
  checkKeys(root, {"ingot-profile", "fingerprint", "samples", "shard", "inputs", "constant-inputs",
                   "options", "layers", "choices", "accuracy", "tensors", "end"});
  Profile profile;
  profile.fingerprint = readText(getField(root, "fingerprint"));
  profile.sampleCount = readCount(getField(root, "samples"));
  for (const YAML::Node &input : getField(root, "inputs")) {
    checkKeys(input, {"name", "shape", "preprocessing"});
    auto shape = readValue<std::vector<int64_t>>(getField(input, "shape"), "a list of extents");
    if (Error failure = checkShape(shape))
      reject(input, llvm::toString(std::move(failure)));
    profile.inputs.push_back({readText(getField(input, "name")), Shape(shape.begin(), shape.end()),
                              readText(getField(input, "preprocessing"))});
  }
  profile.layers = readMap(getField(root, "layers"), readPrecision);
  profile.tensors = readMap(getField(root, "tensors"),
                            [&](const YAML::Node &node) { return readTensor(node, version); });
  if (const YAML::Node node = root["constant-inputs"])
    profile.constantInputs = readMap(node, readText);
  if (const YAML::Node node = root["shard"])
    profile.shard = readShard(node);
  if (const YAML::Node node = root["options"])
    profile.options = readOptions(node);
  if (const YAML::Node node = root["choices"])
    profile.choices = readMap(node, readChoice);
  if (const YAML::Node node = root["accuracy"])
    profile.accuracy = readAccuracy(node);
  return profile;
}

} // namespace

Expected<Profile> Profile::parse(StringRef yaml) {
  if (isOtherBinary(yaml))
    return makeNotAProfileError();
  if (!yaml.contains("ingot-profile") &&
      (yaml.contains("GlowToolsVersion") || yaml.contains("NodeOutputName")))
    return makeError("this is a Glow profile, which names the tensors of Glow's own graph and "
                     "not the model's. Make a new one with model-profiler");
  std::string text = yaml.str();
  // YAML allows a lone carriage return to end a line, but yaml-cpp does not.
  if (!yaml.contains('\n') && !yaml.contains('\0'))
    std::ranges::replace(text, '\r', '\n');
  try {
    return readProfile(YAML::Load(text));
  } catch (const YAML::Exception &problem) {
    if (problem.mark.line == 0 && !yaml.contains("ingot-profile"))
      return makeNotAProfileError();
    const bool isSyntax = dynamic_cast<const YAML::ParserException *>(&problem);
    return makeError("line {0}: {1}{2}", problem.mark.line + 1, problem.msg,
                     !StringRef(text).contains("\nend:") ? ". The profile seems to be cut off"
                     : isSyntax ? ". This is not valid YAML; check for tabs and no-break spaces"
                                : "");
  }
}

Expected<Profile> Profile::read(StringRef path) {
  return withContext(parse(INGOT_TRY(readFile(path))->getBuffer()), path);
}

} // namespace ingot
