#include "OnnxGraph.h"

#include "llvm/Support/JSON.h"

namespace ingot::exporter {

std::string NameAllocator::allocate(StringRef requested) {
  std::string name =
      llvm::json::isUTF8(requested) ? requested.str() : llvm::json::fixUTF8(requested);
  while (const int64_t useCount = uses[name]++)
    name += "_" + std::to_string(useCount + 1);
  return name;
}

std::vector<std::string> Writer::addWithResults(StringRef opType, ArrayRef<std::string> inputs,
                                                size_t results, Attributes attributes) {
  // Layers keep the names that profiles and quantizer options refer to.
  const bool isLayer = llvm::is_contained<StringRef>({"Conv", "Gemm", "MatMul"}, opType);
  const std::string name = nodeNames.allocate(origin.empty() ? opType.str()
                                              : isLayer ? origin.front().name
                                                        : origin.back().name + "/" + opType.str());
  std::vector<std::string> outputs(results);
  for (std::string &output : outputs)
    output = tensorNames.allocate(name + "_output");
  current->nodes.push_back({name, opType, inputs, outputs, std::move(attributes)});
  return outputs;
}

std::string Writer::add(StringRef opType, ArrayRef<std::string> inputs, Attributes attributes) {
  return addWithResults(opType, inputs, 1, std::move(attributes)).front();
}

std::string Writer::constant(const Tensor &value, StringRef name) {
  constexpr int64_t smallBytes = 64;
  std::string uncachedName;
  std::string &constantName =
      value.type().bytes() <= smallBytes
          ? smallConstants[{value.elem(), value.shape(), value.bytes().str()}]
          : uncachedName;
  if (constantName.empty()) {
    constantName = tensorNames.allocate(name.empty() ? "constant" : name);
    model.initializers.emplace_back(constantName, value);
  }
  return constantName;
}

std::string Writer::makeIntVector(ShapeRef values) {
  return constant(Tensor::from<int64_t>({std::ssize(values)}, values));
}

std::string Writer::cast(const std::string &x, ElemType from, ElemType to) {
  return from == to ? x : add("Cast", x, {{"to", to}});
}

std::string Writer::reshape(const std::string &x, ShapeRef shape) {
  return add("Reshape", {x, makeIntVector(shape)},
             countElements(shape) == 0 ? Attributes{{"allowzero", int64_t{1}}} : Attributes());
}

std::string Writer::slice(const std::string &x, const std::string &end) {
  return add("Slice", {x, makeIntVector(0), end});
}

std::string Writer::reject(const Twine &what) {
  if (failure.empty())
    failure = toString(origin) + ": it needs " + what.str();
  return {};
}

ElemType getArithmeticType(ElemType type) {
  if (isHalf(type))
    return ElemType::F32;
  if (type == ElemType::U32)
    return ElemType::I64;
  return getByteSize(type) < 4 ? ElemType::I32 : type;
}

} // namespace ingot::exporter
