#include "Caffe2Model.h"

#include "Blobs.h"
#include "Common/SourceBackedModel.h"
#include "Operators.h"
#include "ingot/Graph/Builder.h"

#include "llvm/Support/Path.h"

namespace ingot::importer::caffe2 {
namespace {

namespace path = llvm::sys::path;

class Caffe2Model final : public SourceBackedModel {
public:
  Caffe2Model(StringRef predictPath, StringRef initPath, NamedGraph named)
      : SourceBackedModel({.dialect = &getDialect(),
                           .graph = std::move(named.graph),
                           .filePaths = {predictPath.str(), initPath.str()}}),
        firstValues(std::move(named.firstValues)) {}

  Expected<std::vector<std::string>>
  getRequiredInputNames(const ImportOptions &options) const override {
    std::vector<std::string> names =
        INGOT_TRY(SourceBackedModel::getRequiredInputNames(resolveBlobNames(options)));
    for (std::string &name : names)
      name = getUserName(name, options);
    return names;
  }

  Expected<Graph> import(const ImportOptions &options) const override {
    Graph graph = INGOT_TRY(SourceBackedModel::import(resolveBlobNames(options)));
    for (Node *input : graph.inputs().vec()) {
      graph.replace(input,
                    Builder(graph).input(getUserName(getIoName(*input), options), input->type()));
      graph.removeInput(input);
    }
    graph.removeDeadNodesAndSort();
    return graph;
  }

private:
  std::string getFirstValueName(const std::string &blob) const {
    return firstValues.contains(blob) ? firstValues.at(blob) : blob;
  }

  /// Replaces each blob that `options` names as an input by its first value.
  ImportOptions resolveBlobNames(ImportOptions options) const {
    for (InputOverride &input : options.inputs)
      input.name = getFirstValueName(input.name);
    for (auto *tensors : {&options.constantInputs, &options.availableInputs})
      for (auto &[name, tensor] : std::exchange(*tensors, {}))
        tensors->emplace(getFirstValueName(name), std::move(tensor));
    return options;
  }

  /// The inverse of resolveBlobNames(), for one input.
  std::string getUserName(StringRef valueName, const ImportOptions &options) const {
    for (const InputOverride &input : llvm::reverse(options.inputs))
      if (getFirstValueName(input.name) == valueName)
        return input.name;
    return valueName.str();
  }

  llvm::StringMap<std::string> firstValues;
};

bool isInitNet(const Net &net) {
  return llvm::all_of(net.ops, [](const SourceOp &op) { return op.inputs.empty(); });
}

/// The only net among `files`. Caffe2's zoo often holds it twice, in binary and as text.
std::optional<std::string> findSingleNet(ArrayRef<std::string> files) {
  if (files.empty() || !llvm::all_equal(llvm::map_range(
                           files, [](const std::string &file) { return path::stem(file); })))
    return std::nullopt;
  const auto *binary = llvm::find_if_not(files, isTextNet);
  return binary == files.end() ? files.front() : *binary;
}

} // namespace

Expected<std::unique_ptr<Model>> openModel(llvm::MemoryBufferRef first,
                                           llvm::MemoryBufferRef second) {
  Net predict = INGOT_TRY(withContext(readNet(first), first.getBufferIdentifier()));
  Net init = INGOT_TRY(withContext(readNet(second), second.getBufferIdentifier()));
  if (isInitNet(predict) && !isInitNet(init)) {
    std::swap(predict, init);
    std::swap(first, second);
  }
  StringRef name = first.getBufferIdentifier();
  return std::make_unique<Caffe2Model>(
      name, second.getBufferIdentifier(),
      INGOT_TRY(withContext(joinNets(std::move(predict), std::move(init)), name)));
}

std::vector<std::string> findNetPair(ArrayRef<std::string> files) {
  std::vector<std::string> inits, predicts, others;
  for (const std::string &file : files) {
    StringRef stem = path::stem(file);
    if (isTextNet(file) || path::extension(file).equals_insensitive(".pb"))
      (stem.contains_insensitive("init")      ? inits
       : stem.contains_insensitive("predict") ? predicts
                                              : others)
          .push_back(file);
  }
  auto predict = findSingleNet(predicts.empty() ? others : predicts), init = findSingleNet(inits);
  if (!predict || !init)
    return {};
  return {*predict, *init};
}

} // namespace ingot::importer::caffe2
