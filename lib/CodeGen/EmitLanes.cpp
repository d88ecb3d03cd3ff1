// Emitter's shuffles, loads and stores.
#include "InstructionSet.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"

#include <bit>

namespace ingot {

/// Up to this stride, a contiguous load and a shuffle beat loading each lane.
static constexpr int64_t maxShuffledStride = 4;

static ElemType getStorageType(ElemType elem) {
  return elem == ElemType::Bool ? ElemType::U8 : elem;
}

static llvm::Value *makeActiveMask(Emitter &e, Lanes lanes) {
  SmallVector<llvm::Constant *> bits;
  for (int64_t lane = 0; lane < lanes.count; ++lane)
    bits.push_back(e.ir().getInt1(lane < lanes.active));
  return llvm::ConstantVector::get(bits);
}

Vec Emitter::splat(Scalar value, int64_t lanes) {
  llvm::Type *type = getType(value.type(), lanes);
  llvm::Type *bits = type->getWithNewType(ir().getIntNTy(type->getScalarSizeInBits()));
  return {ir().CreateBitCast(llvm::ConstantInt::get(bits, value.bits()), type), value.type(),
          lanes};
}

Vec Emitter::shuffle(Vec a, Vec b, int64_t lanes, function_ref<int64_t(int64_t)> getSourceLane) {
  auto asVector = [&](Vec v) {
    return v.lanes == 1 ? ir().CreateVectorSplat(1, v.value) : v.value;
  };
  if (!b.value)
    b = {llvm::PoisonValue::get(a.value->getType()), a.elem, a.lanes};
  assert(a.elem == b.elem && a.lanes == b.lanes);
  SmallVector<int, 64> mask;
  for (int64_t lane = 0; lane < lanes; ++lane)
    mask.push_back(static_cast<int>(getSourceLane(lane)));
  llvm::Value *result = ir().CreateShuffleVector(asVector(a), asVector(b), mask);
  return {lanes == 1 ? ir().CreateExtractElement(result, uint64_t{0}) : result, a.elem, lanes};
}

Vec Emitter::repeat(Vec source, int64_t lanes) {
  if (source.lanes == lanes)
    return source;
  // As one wide element, a short group is a single broadcast.
  if (int64_t bytes = source.lanes * getByteSize(source.elem);
      source.lanes > 1 && isInteger(source.elem) && bytes <= 8 &&
      std::has_single_bit<uint64_t>(bytes))
    return reinterpret(
        repeat(reinterpret(source, getIntegerType(bytes, true)), lanes / source.lanes),
        source.elem);
  return shuffle(source, {}, lanes, [&](int64_t lane) { return lane % source.lanes; });
}

Vec Emitter::slice(Vec source, int64_t start, int64_t lanes) {
  if (start == 0 && lanes == source.lanes)
    return source;
  // Zeros rather than poison, which would spread to the other lanes of an intrinsic.
  return shuffle(source, splat(Scalar(source.elem, 0), source.lanes), lanes,
                 [&](int64_t lane) { return std::min(start + lane, source.lanes); });
}

Vec Emitter::concat(ArrayRef<Vec> parts) {
  if (parts.size() == 1)
    return parts[0];
  size_t half = std::bit_ceil(parts.size()) / 2;
  Vec low = concat(parts.take_front(half)), high = concat(parts.drop_front(half));
  int64_t wide = std::max(low.lanes, high.lanes);
  return shuffle(slice(low, 0, wide), slice(high, 0, wide), low.lanes + high.lanes,
                 [&](int64_t lane) { return lane < low.lanes ? lane : lane - low.lanes + wide; });
}

Vec Emitter::reinterpret(Vec source, ElemType elem) {
  int64_t lanes = source.lanes * getByteSize(source.elem) / getByteSize(elem);
  return {ir().CreateBitCast(source.value, getType(elem, lanes)), elem, lanes};
}

Vec Emitter::packBits(Vec flags) {
  return {ir().CreateBitCast(flags.value, getType(ElemType::U8, flags.lanes / 8)), ElemType::U8,
          flags.lanes / 8};
}

Vec Emitter::testAnyLane(Vec flags) {
  return {flags.lanes == 1 ? flags.value : ir().CreateOrReduce(flags.value), ElemType::Bool};
}

Int Emitter::findLowestBit(Vec word) {
  return toInt(
      {ir().CreateBinaryIntrinsic(llvm::Intrinsic::cttz, word.value, ir().getTrue()), word.elem});
}

SmallVector<Vec> Emitter::interleave(ArrayRef<Vec> rows) {
  const int64_t count = std::ssize(rows), lanes = rows[0].lanes;
  SmallVector<Vec> results(rows);
  if (!std::has_single_bit(rows.size()) || lanes % 2 != 0) {
    Vec all = concat(rows);
    Vec interleaved =
        shuffle(all, {}, all.lanes, [&](int64_t i) { return i % count * lanes + i / count; });
    for (auto [index, result] : llvm::enumerate(results))
      result = slice(interleaved, index * lanes, lanes);
    return results;
  }
  // Each round zips the first half of the rows with the second.
  for (int64_t done = 1; done < count; done *= 2) {
    SmallVector<Vec> next;
    for (int64_t row = 0; row < count / 2; ++row)
      for (int64_t start : {int64_t{0}, lanes / 2})
        next.push_back(shuffle(results[row], results[row + count / 2], lanes,
                               [&](int64_t i) { return start + i / 2 + i % 2 * lanes; }));
    results = std::move(next);
  }
  return results;
}

Vec Emitter::fillInactiveLanes(Vec source, int64_t active, Scalar other) {
  if (active == source.lanes)
    return source;
  return shuffle(source, splat(other, source.lanes), source.lanes,
                 [&](int64_t lane) { return lane < active ? lane : source.lanes + lane; });
}

llvm::Value *Emitter::getPointer(const Address &address) {
  llvm::Value *pointer = address.pointer;
  for (Int elements : {address.offset, Int(address.displacement)})
    if (elements.getConstant() != 0)
      pointer =
          ir().CreateGEP(getType(getStorageType(address.elem), 1), pointer, getValue(elements));
  return pointer;
}

Vec Emitter::loadContiguous(const Address &address, Lanes lanes) {
  const ElemType elem = address.elem;
  const llvm::Align align(getByteSize(elem));
  if (elem == ElemType::Bool) {
    Address bytes = address;
    bytes.elem = ElemType::U8;
    return {ir().CreateIsNotNull(loadContiguous(bytes, lanes).value), elem, lanes.count};
  }
  if (!std::has_single_bit<uint64_t>(lanes.active) && lanes.active < lanes.count &&
      instructions.hasMaskedLoadStore(elem))
    return {ir().CreateMaskedLoad(getType(elem, lanes.count), getPointer(address), align,
                                  makeActiveMask(*this, lanes),
                                  splat(Scalar(elem, 0), lanes.count).value),
            elem, lanes.count};
  llvm::LoadInst *loaded =
      ir().CreateAlignedLoad(getType(elem, lanes.active), getPointer(address), align);
  if (address.readOnly)
    loaded->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(ir().getContext(), {}));
  return slice({loaded, elem, lanes.active}, 0, lanes.count);
}

Vec Emitter::load(const Address &address, Lanes lanes, int64_t stride) {
  if (!address.pointer) {
    SmallVector<Vec> offsets;
    for (int64_t lane = 0; lane < lanes.count; ++lane)
      offsets.push_back(splat(Scalar(address.elem, address.displacement + lane * stride)));
    Vec base = apply([&](const Expr &x) { return cast(x, address.elem); }, toVec(address.offset));
    return apply(std::plus<>(), repeat(base, lanes.count), concat(offsets));
  }
  if (stride == 0 || lanes.active == 1)
    return repeat(loadContiguous(address, 1), lanes.count);
  if (stride == 1)
    return loadContiguous(address, lanes);
  if (std::abs(stride) <= maxShuffledStride) {
    int64_t lastOffset = (lanes.active - 1) * stride, low = std::min<int64_t>(lastOffset, 0),
            loadCount = std::abs(lastOffset) + 1;
    Vec all = loadContiguous(address + low,
                             {static_cast<int64_t>(std::bit_ceil<uint64_t>(loadCount)), loadCount});
    return shuffle(all, {}, lanes.count,
                   [&](int64_t lane) { return std::min(lane, lanes.active - 1) * stride - low; });
  }
  Vec result = splat(Scalar(address.elem, 0), lanes.count);
  for (int64_t lane = 0; lane < lanes.active; ++lane)
    result.value = ir().CreateInsertElement(result.value,
                                            loadContiguous(address + lane * stride, 1).value, lane);
  return result;
}

void Emitter::storeContiguous(const Address &address, Vec value, int64_t active) {
  const ElemType elem = getStorageType(value.elem);
  const llvm::Align align(getByteSize(elem));
  if (value.elem == ElemType::Bool)
    value = {ir().CreateZExt(value.value, getType(elem, value.lanes)), elem, value.lanes};
  if (!std::has_single_bit<uint64_t>(active) && active < value.lanes &&
      instructions.hasMaskedLoadStore(elem))
    ir().CreateMaskedStore(value.value, getPointer(address), align,
                           makeActiveMask(*this, {value.lanes, active}));
  else
    ir().CreateAlignedStore(slice(value, 0, active).value, getPointer(address), align);
}

void Emitter::store(const Address &address, Vec value, int64_t active, int64_t stride) {
  assert(address.elem == value.elem);
  if (stride == 1)
    return storeContiguous(address, value, active);
  for (int64_t lane = 0; lane < active; ++lane)
    storeContiguous(address + lane * stride, slice(value, lane, 1), 1);
}

Address Emitter::getConstantData(const Tensor &values) {
  std::string name = "table." + llvm::utohexstr(llvm::xxh3_64bits(values.bytes()));
  llvm::Constant *bytes =
      llvm::ConstantDataArray::getString(ir().getContext(), values.bytes(), false);
  llvm::GlobalVariable *table = module().getNamedGlobal(name);
  if (!table || table->getInitializer() != bytes) {
    table = new llvm::GlobalVariable(module(), bytes->getType(), true,
                                     llvm::GlobalValue::PrivateLinkage, bytes, name);
    table->setAlignment(llvm::Align(std::max<int64_t>(target.hardware.vectorBytes, 8)));
  }
  return {table, values.elem()};
}

void Emitter::prefetch(const Address &address, CacheLevel level) {
  constexpr int forReading = 0, data = 1;
  const int locality = level == CacheLevel::First ? 3 : 2;
  ir().CreateIntrinsic(ir().getVoidTy(), llvm::Intrinsic::prefetch,
                       {getPointer(address), ir().getInt32(forReading), ir().getInt32(locality),
                        ir().getInt32(data)});
}

} // namespace ingot
