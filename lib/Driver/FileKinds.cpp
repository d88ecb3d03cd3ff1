// Each test must also accept the files of every earlier release.
#include "ingot/Driver/FileKinds.h"

#include "ingot/Quantization/Profile.h"

#include "llvm/Support/JSON.h"

namespace ingot {

static bool isJsonObjectWithKeys(StringRef contents, ArrayRef<StringRef> keys) {
  if (!contents.ltrim().starts_with("{"))
    return false;
  const auto value = llvm::expectedToOptional(llvm::json::parse(contents));
  return value && llvm::all_of(keys, [&](StringRef key) { return value->getAsObject()->get(key); });
}

FileKind getProfileFileKind() {
  return {"an Ingot profile", [](StringRef contents) {
            // An editor may have changed the encoding or the order of the keys.
            return contents.starts_with("ingot-profile:") ||
                   llvm::expectedToOptional(Profile::parse(contents)).has_value();
          }};
}

FileKind getTuningHistoryFileKind() {
  return {"a tuning history", [](StringRef contents) {
            return isJsonObjectWithKeys(contents, {"ingot-tuning-history"});
          }};
}

FileKind getReportFileKind() {
  return {"an Ingot report", [](StringRef contents) {
            if (contents.starts_with("<!doctype html>"))
              return contents.contains(": quantization report</title>");
            return isJsonObjectWithKeys(contents, {"int8_share", "profiled_samples"});
          }};
}

FileKind getExportedModelFileKind() {
  return {"an ONNX model that Ingot exported", [](StringRef contents) {
            // Field 1 of a ModelProto is the IR version, and field 2 is the producer's name.
            return contents.starts_with("\x08") && contents.substr(2).starts_with("\x12\x05Ingot");
          }};
}

FileKind getDotFileKind() {
  return {"a graph that Ingot wrote", [](StringRef contents) {
            return contents.starts_with("digraph model {\n  node [shape=box, style=");
          }};
}

} // namespace ingot
