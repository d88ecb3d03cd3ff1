// A profile of a model in tests/cases also quantizes it, as damaged statistics can parse well.
#include "FuzzSupport.h"

#include "ingot/Importer/Importer.h"
#include "ingot/Quantization/Quantization.h"

#include <filesystem>

namespace ingot::fuzz {

static std::map<std::string, Graph> loadCasesByFingerprint() {
  std::map<std::string, Graph> graphs;
  for (const auto &directory : std::filesystem::directory_iterator(CASES)) {
    if (!std::filesystem::exists(directory.path() / "calibration"))
      continue;
    auto model = llvm::cantFail(Model::open((directory.path() / "model.onnx").string()));
    optimize(graphs[model->fingerprint()] = llvm::cantFail(model->import({})));
  }
  return graphs;
}

Error consume(StringRef bytes) {
  static const std::map<std::string, Graph> cases = loadCasesByFingerprint();
  Profile profile = INGOT_TRY(Profile::parse(bytes));
  if (auto found = cases.find(profile.fingerprint); found != cases.end()) {
    Graph graph = found->second.clone();
    INGOT_TRY(quantize(graph, profile,
                       {.calibration = static_cast<Calibration>(profile.sampleCount % 4),
                        .schema = static_cast<Schema>(profile.sampleCount / 4 % 4)}));
    llvm::cantFail(verify(graph));
  }
  return profile.merge(Profile(profile));
}

} // namespace ingot::fuzz
