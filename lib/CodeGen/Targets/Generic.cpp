// Every operation as plain LLVM IR: the generic target, and the emulation of the tuned ones.
#include "InstructionSet.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/MC/MCSubtargetInfo.h"

namespace ingot {

InstructionSet::InstructionSet(const llvm::MCSubtargetInfo &subtarget, ArrayRef<StringRef> optional)
    : is64Bit(subtarget.getTargetTriple().isArch64Bit()) {
  for (StringRef feature : optional)
    if (subtarget.checkFeatures(("+" + feature).str()))
      enabled.emplace_back(feature);
}

Vec InstructionSet::makeOpaque(Emitter &e, Vec value, StringRef constraint, bool isBarrier) {
  llvm::Type *type = value.value->getType();
  llvm::CallInst *call =
      e.ir().CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(type, type, false), "",
                                             ("=" + constraint + ",0").str(), isBarrier),
                        value.value);
  if (!isBarrier)
    call->setDoesNotAccessMemory();
  return {call, value.elem, value.lanes};
}

Vec InstructionSet::loadInputs(Emitter &e, const DotInstruction &dot,
                               ArrayRef<Address> rows) const {
  auto parts =
      llvm::map_to_vector(rows, [&](const Address &row) { return e.load(row, dot.depth); });
  return dot.rows > 1 ? e.concat(parts) : e.repeat(parts[0], dot.lanes * dot.depth);
}

SmallVector<Vec> InstructionSet::loadIterations(Emitter &e, const DotInstruction &dot,
                                                ArrayRef<Address> rows, int64_t count) const {
  SmallVector<Vec> iterations;
  for (int64_t start = 0; start < count * dot.depth; start += dot.depth)
    iterations.push_back(loadInputs(
        e, dot, llvm::map_to_vector(rows, [&](const Address &row) { return row + start; })));
  return iterations;
}

HardwareInfo InstructionSet::getHardwareInfo() const { return {.accumulatorRegisters = 12}; }

CostParameters InstructionSet::getCostParameters() const {
  return {.cyclesPerPartialStore = 0,
          .maxOverlappedAccumulators = 0,
          .minDepthwiseTilePixels = 1,
          .maxReductionMatMulRows = 0,
          .comparesPerHeapStep = 0,
          .scoreTreeFanout = 4,
          .tradesMemoryForArithmetic = false,
          .usesPartialFloatSums = false};
}

CostParameters InstructionSet::getMicrocontrollerCosts() const {
  CostParameters costs = InstructionSet::getCostParameters();
  costs.promotesNarrowIntegers = true;
  costs.sharesBroadcastLoads = true;
  costs.dividesIntegersAsDoubles = false;
  return costs;
}

static Vec multiplyWidened(Emitter &e, ElemType type, Vec inputs, Vec weights) {
  return e.apply([&](const Expr &x, const Expr &w) { return cast(x, type) * cast(w, type); },
                 inputs, weights);
}

static Vec addAdjacentLanes(Emitter &e, Vec terms) {
  auto takeAlternateLanes = [&](int64_t first) {
    return e.shuffle(terms, {}, terms.lanes / 2, [&](int64_t lane) { return 2 * lane + first; });
  };
  return e.apply(std::plus<>(), takeAlternateLanes(0), takeAlternateLanes(1));
}

Vec InstructionSet::multiplyPairs(Emitter &e, Vec inputs, Vec weights) const {
  return saturate(e, addAdjacentLanes(e, multiplyWidened(e, ElemType::I32, inputs, weights)),
                  ElemType::I16);
}

Vec InstructionSet::addPairs(Emitter &e, Vec sum, Vec pairs) const {
  Vec wide = e.apply([](const Expr &x) { return cast(x, ElemType::I32); }, pairs);
  return e.apply(std::plus<>(), sum, addAdjacentLanes(e, wide));
}

Vec InstructionSet::accumulatePairs(Emitter &e, Vec sums, Vec inputs, Vec weights) const {
  return e.apply(std::plus<>(), sums, multiplyPairs(e, inputs, weights));
}

Vec InstructionSet::emitDot(Emitter &e, const DotInstruction &dot, Vec sum, Vec inputs,
                            Vec weights) const {
  if (dot.saturatesPairs)
    return addPairs(e, sum, multiplyPairs(e, inputs, weights));
  if (dot.rows > 1) {
    // Each accumulator gets its own copy of its inputs and weights.
    Shape inputStarts(sum.lanes), weightStarts(sum.lanes);
    forEachIndex({dot.rows, dot.lanes}, [&](ShapeRef at) {
      inputStarts[dot.getAccumulatorLane(at[0], at[1])] = at[0] * dot.depth;
      weightStarts[dot.getAccumulatorLane(at[0], at[1])] = at[1] * dot.depth;
    });
    auto gatherOperands = [&](Vec source, ShapeRef starts) {
      return e.shuffle(source, {}, sum.lanes * dot.depth,
                       [&](int64_t i) { return starts[i / dot.depth] + i % dot.depth; });
    };
    inputs = gatherOperands(inputs, inputStarts);
    weights = gatherOperands(weights, weightStarts);
  }
  if (isFloat(dot.accumulator))
    return e.apply([](const Expr &s, const Expr &x, const Expr &w) { return mulAdd(x, w, s); }, sum,
                   inputs, weights);
  Vec terms = multiplyWidened(e, dot.accumulator, inputs, weights);
  while (terms.lanes > sum.lanes)
    terms = addAdjacentLanes(e, terms);
  return e.apply(std::plus<>(), sum, terms);
}

Vec InstructionSet::saturate(Emitter &e, Vec value, ElemType to) const {
  return e.apply(
      [&](Expr x) {
        if (Scalar::lowest(to).asDouble() > Scalar::lowest(x.type()).asDouble())
          x = maximum(x, Expr(Scalar::lowest(to).cast(x.type())));
        if (Scalar::highest(to).asDouble() < Scalar::highest(x.type()).asDouble())
          x = minimum(x, Expr(Scalar::highest(to).cast(x.type())));
        return cast(x, to);
      },
      value);
}

Vec InstructionSet::lookup(Emitter &e, const Tensor &table, Vec indices) const {
  Address entries = e.getConstantData(table);
  SmallVector<Vec> values;
  for (int64_t lane = 0; lane < indices.lanes; ++lane)
    values.push_back(e.load(entries + e.toInt(e.slice(indices, lane, 1))));
  return e.concat(values);
}

} // namespace ingot
