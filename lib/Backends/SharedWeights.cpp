#include "SharedWeights.h"

#include "ObjectFile.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Mangler.h"
#include "llvm/IR/Module.h"

namespace ingot {

void SharedWeights::add(Program &program) {
  const bool isFirst = constants.empty();
  llvm::DenseMap<int64_t, int64_t> newOffsets;
  for (Buffer *buffer : program.weights) {
    Tensor contents = std::exchange(buffer->contents, {});
    if (contents.size() == 0)
      continue;
    const int64_t offset = isFirst ? buffer->byteOffset : roundUp(totalBytes, Program::alignment);
    auto [entry, isNew] = offsetByContents.try_emplace(contents.bytes(), offset);
    newOffsets[buffer->byteOffset] = entry->second;
    if (isNew) {
      totalBytes = offset + contents.type().bytes();
      constants.push_back({offset, contents});
    }
  }
  for (Buffer &buffer : program.buffers)
    if (buffer.kind == Buffer::Kind::Constant)
      buffer.byteOffset = newOffsets.lookup(buffer.byteOffset);
}

llvm::GlobalVariable *SharedWeights::declare(llvm::Module &module) const {
  // A model without weights still gets a symbol of nonzero size.
  constexpr int64_t minBytes = 16;
  auto *type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()),
                                    std::max(totalBytes, minBytes));
  auto *weights = new llvm::GlobalVariable(module, type, /*isConstant=*/true,
                                           llvm::GlobalValue::ExternalLinkage, nullptr, symbol);
  weights->setAlignment(llvm::Align(Program::alignment));
  weights->setDSOLocal(true);
  // x86-64 displacements span 2 GB, so weights near that size go after the rest of the program.
  constexpr int64_t largeDataThreshold = int64_t{3} << 29;
  if (totalBytes > largeDataThreshold && module.getTargetTriple().isX86_64())
    weights->setCodeModel(llvm::CodeModel::Large);
  return weights;
}

void SharedWeights::define(llvm::Module &module, StringRef section) const {
  llvm::GlobalVariable &weights = *module.getNamedGlobal(symbol);
  weights.setInitializer(llvm::Constant::getNullValue(weights.getValueType()));
  weights.setLinkage(llvm::GlobalValue::InternalLinkage);
  weights.setSection(section);
}

Error SharedWeights::moveIntoObject(MutableArrayRef<char> object, const llvm::Module &module) {
  llvm::SmallString<64> mangledName;
  llvm::Mangler::getNameWithPrefix(mangledName, symbol, module.getDataLayout());
  moveTo(INGOT_TRY(findSymbolData(object, mangledName)));
  return Error::success();
}

std::string SharedWeights::takeBytes(int64_t paddedSize) {
  std::string bytes(paddedSize, 0);
  moveTo({bytes.data(), bytes.size()});
  return bytes;
}

void SharedWeights::moveTo(MutableArrayRef<char> destination) {
  assert(std::ssize(destination) >= totalBytes);
  offsetByContents.clear();
  for (const auto &[offset, contents] : std::exchange(constants, {}))
    llvm::copy(contents.bytes(), destination.begin() + offset);
}

} // namespace ingot
