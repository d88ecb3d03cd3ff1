#include "Common/SourceModel.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Support/xxhash.h"

#include <bit>
#include <ranges>

namespace ingot::importer {
namespace {

class Hasher {
public:
  std::string getDigest() { return llvm::toHex(ArrayRef(hash.final()).take_front(16), true); }

  void operator()(int64_t value) {
    hash.update(ArrayRef(reinterpret_cast<const uint8_t *>(&value), sizeof value));
  }
  void operator()(double value) { (*this)(std::bit_cast<int64_t>(value)); }
  void operator()(const std::string &text) {
    (*this)(std::ssize(text));
    hash.update(text);
  }
  void operator()(const Tensor &tensor) {
    (*this)(llvm::formatv("{0}", tensor.type()).str());
    (*this)(static_cast<int64_t>(llvm::xxh3_64bits(tensor.bytes())));
  }
  void operator()(const GraphAttribute &graph) { (*this)(*graph); }
  void operator()(const AttributeReference &reference) { (*this)(reference.name); }
  void operator()(const UnsupportedReason &) {}
  void operator()(const Attributes::value_type &entry) {
    (*this)(entry.first);
    std::visit(*this, entry.second);
  }
  void operator()(const SourceOp &node) {
    (*this)(node.type);
    (*this)(node.inputs);
    (*this)(node.outputs);
    (*this)(node.attributes);
  }
  void operator()(const SourceGraph &graph) {
    (*this)(graph.nodes);
    (*this)(graph.initializers);
  }
  template <std::ranges::range List> void operator()(const List &list) {
    (*this)(static_cast<int64_t>(list.size()));
    for (const auto &element : list)
      (*this)(element);
  }

private:
  llvm::SHA256 hash;
};

} // namespace

std::string computeFingerprint(const SourceModel &model) {
  Hasher add;
  add(model.graph);
  for (const auto &[key, function] : model.functions) {
    add(key.first);
    add(function.body);
    add(function.defaults);
  }
  return add.getDigest();
}

} // namespace ingot::importer
