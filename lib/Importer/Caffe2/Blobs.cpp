#include "Blobs.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::importer::caffe2 {
namespace {

bool takesWeights(StringRef type) {
  type.consume_front("Int8");
  return type.starts_with("Conv") || type.starts_with("FC") || type == "SpatialBN";
}

/// Caffe2 requires every blob to exist before a net is made, so exporters fill the inputs with
/// dummy values.
void dropDummyFills(const Net &predict, Net &init) {
  llvm::StringSet<> dataBlobs;
  for (const SourceOp &op : predict.ops)
    if (!op.inputs.empty() && op.type != "Reshape" && op.type != "Concat")
      dataBlobs.insert(op.inputs.front());
  std::erase_if(init.ops, [&](const SourceOp &op) {
    return op.type == "ConstantFill" && op.inputs.empty() && !op.attributes.contains("value") &&
           op.outputs.size() == 1 && dataBlobs.contains(op.outputs.front());
  });
}

/// The blobs that are read before anything writes them, in the order that the net declares them.
Expected<std::vector<std::string>> findInputs(const Net &predict, const Net &init) {
  llvm::StringSet<> written;
  for (const SourceOp &op : init.ops)
    written.insert_range(op.outputs);
  llvm::SetVector<StringRef> unwritten, inputs;
  for (const SourceOp &op : predict.ops) {
    for (auto [index, blob] : llvm::enumerate(op.inputs)) {
      if (written.contains(blob))
        continue;
      if (index > 0 && takesWeights(op.type))
        return makeError("the init net has no weights '{0}' for {1}; check that both files belong "
                         "to one model",
                         blob, op.type);
      unwritten.insert(blob);
    }
    written.insert_range(op.outputs);
  }
  for (const std::string &blob : predict.inputs)
    if (unwritten.contains(blob))
      inputs.insert(blob);
  inputs.insert_range(unwritten);
  // If every blob is filled, the init net contains a sample for the input.
  if (inputs.empty() && !predict.ops.front().inputs.empty())
    inputs.insert(predict.ops.front().inputs.front());
  return std::vector<std::string>(inputs.begin(), inputs.end());
}

class SsaRenamer {
public:
  SsaRenamer(ArrayRef<SourceOp> ops, ArrayRef<std::string> inputs) {
    for (const SourceOp &op : ops)
      for (const std::string &name : op.outputs)
        ++blobs[name].remainingWriteCount;
    for (const std::string &name : inputs)
      blobs[name] = {.current = name, .first = name, .isInput = true};
  }

  std::string read(const std::string &name) const {
    auto found = blobs.find(name);
    return found == blobs.end() || found->second.current.empty() ? name : found->second.current;
  }

  void rename(SourceOp &op) {
    for (std::string &name : op.inputs)
      name = read(name);
    for (std::string &name : op.outputs) {
      Blob &blob = blobs[name];
      ++blob.writeCount;
      if (blob.isInput || --blob.remainingWriteCount > 0) {
        name += "#" + std::to_string(blob.writeCount);
        while (blobs.contains(name))
          name += "#";
      }
      if (!blob.isInput && (blob.first.empty() || llvm::is_contained(op.inputs, blob.first)))
        blob.first = name;
      blob.current = name;
    }
    if (op.name.empty())
      op.name = op.outputs.front();
  }

  llvm::StringMap<std::string> getFirstValues() const {
    llvm::StringMap<std::string> names;
    for (const auto &[name, blob] : blobs)
      names[name] = blob.first;
    return names;
  }

private:
  struct Blob {
    std::string current, first;
    int64_t writeCount = 0, remainingWriteCount = 0;
    bool isInput = false;
  };

  llvm::StringMap<Blob> blobs;
};

} // namespace

Expected<NamedGraph> joinNets(Net predict, Net init) {
  for (Net *net : {&predict, &init}) {
    std::erase_if(net->ops,
                  [](const SourceOp &op) { return op.outputs.empty() || op.type == "Free"; });
    for (const SourceOp &op : net->ops)
      if (llvm::is_contained(op.inputs, "") || llvm::is_contained(op.outputs, ""))
        return makeError("a blob of a {0} operator has no name", op.type);
  }
  if (predict.ops.empty())
    return makeError("the predict net has no operators");
  if (predict.outputs.empty())
    predict.outputs = {predict.ops.back().outputs.front()};
  dropDummyFills(predict, init);
  std::vector<std::string> inputs = INGOT_TRY(findInputs(predict, init));
  const llvm::StringSet<> inputNames(llvm::from_range, inputs);
  std::erase_if(init.ops, [&](const SourceOp &op) { return inputNames.contains(op.outputs[0]); });

  SourceGraph graph = {.nodes = std::move(init.ops)};
  llvm::move(predict.ops, std::back_inserter(graph.nodes));
  SsaRenamer renamer(graph.nodes, inputs);
  for (auto [index, op] : llvm::enumerate(graph.nodes)) {
    renamer.rename(op);
    for (const std::string &name : op.outputs)
      graph.producers[name] = index;
  }
  for (const std::string &name : inputs)
    graph.inputs.push_back({{name}});
  for (const std::string &name : predict.outputs)
    graph.outputs.push_back({{renamer.read(name)}});
  return NamedGraph{std::move(graph), renamer.getFirstValues()};
}

} // namespace ingot::importer::caffe2
