#include "History.h"

#include "ingot/Driver/FileKinds.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

namespace json = llvm::json;

namespace ingot {

static bool fromJSON(const json::Value &value, Precision &result, json::Path path) {
  for (Precision precision : {Precision::Int8, Precision::Int16, Precision::Float})
    if (value.getAsString() == getName(precision)) {
      result = precision;
      return true;
    }
  path.report("expected a precision");
  return false;
}

static json::Value toJSON(Precision precision) { return getName(precision); }

static bool fromJSON(const json::Value &value, PrecisionPromotion &promotion, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("layer", promotion.layerIndex) &&
         fields.map("precision", promotion.precision) &&
         fields.map("noise_removed", promotion.noiseRemoved) &&
         fields.map("cost_added", promotion.costAdded);
}

static json::Value toJSON(const PrecisionPromotion &promotion) {
  return json::Object{{"layer", promotion.layerIndex},
                      {"precision", promotion.precision},
                      {"noise_removed", promotion.noiseRemoved},
                      {"cost_added", promotion.costAdded}};
}

namespace tuning {

constexpr llvm::StringLiteral keyField = "ingot-tuning-history";

static bool fromJSON(const json::Value &value, Trial &trial, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("precisions", trial.precisions) &&
         fields.map("score", trial.score.value) &&
         fields.map("standard_error", trial.score.standardError) &&
         fields.map("noise", trial.noise) && fields.map("seconds", trial.seconds) &&
         fields.map("layer_seconds", trial.layerSeconds);
}

static json::Value toJSON(const Trial &trial) {
  return json::Object{{"precisions", trial.precisions},
                      {"score", trial.score.value},
                      {"standard_error", trial.score.standardError},
                      {"noise", trial.noise},
                      {"seconds", trial.seconds},
                      {"layer_seconds", trial.layerSeconds}};
}

static bool fromJSON(const json::Value &value, History &history, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map(keyField, history.key) && fields.map("trials", history.trials) &&
         fields.map("promotions", history.promotionOrder);
}

Expected<History> History::read(StringRef path) {
  if (!llvm::sys::fs::exists(path))
    return History();
  auto file = INGOT_TRY(readFile(path));
  if (file->getBufferSize() == 0)
    return History();
  Expected<History> history = json::parse<History>(file->getBuffer());
  if (!history && getTuningHistoryFileKind().matches(file->getBuffer())) {
    llvm::consumeError(history.takeError());
    return History();
  }
  if (!history)
    return makeError(
        "'{0}' is not a tuning history ({1}); remove it, or name another file with {2}", path,
        llvm::toString(history.takeError()), formatOption("history"));
  return history;
}

Error History::write(StringRef path) const {
  const json::Value root =
      json::Object{{keyField, key}, {"trials", trials}, {"promotions", promotionOrder}};
  return writeFile(path, getTuningHistoryFileKind(),
                   [&](raw_ostream &out) { out << root << '\n'; });
}

bool History::matchesLayerCount(size_t layerCount) const {
  auto isComplete = [&](const Trial &trial) {
    return trial.precisions.size() == layerCount && trial.layerSeconds.size() == layerCount;
  };
  return llvm::all_of(trials, isComplete) &&
         llvm::all_of(promotionOrder, [&](const PrecisionPromotion &promotion) {
           return promotion.layerIndex < layerCount;
         });
}

std::string computeHistoryKey(const Profile &minPrecisionProfile, const PipelineOptions &pipeline,
                              const MetricOptions &metric, const Measurement &baseline,
                              const Measurement &first) {
  const TargetOptions &target = pipeline.compile.target;
  std::string text;
  llvm::raw_string_ostream out(text);
  minPrecisionProfile.write(out);
  out << llvm::formatv("{0} {1} {2} {3} {4}\n{5} {6:e12} {7:e12}\n", pipeline.threads, target.cpu,
                       llvm::join(target.features, ","), target.optimizeFor == OptimizeFor::Size,
                       metric.command, first.digest, baseline.score.value, first.score.value);
  return llvm::utohexstr(llvm::xxh3_64bits(text));
}

} // namespace tuning
} // namespace ingot
