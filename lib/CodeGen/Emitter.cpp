// Emitter's integers, control flow and variables.
#include "InstructionSet.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace ingot {

Int operator+(Int a, Int b) {
  if (!a.value && !b.value)
    return a.constant + b.constant;
  if (a.getConstant() == 0 || b.getConstant() == 0)
    return a.value ? a : b;
  Emitter &e = *(a.value ? a : b).emitter;
  return {e, e.ir().CreateNSWAdd(e.getValue(a), e.getValue(b))};
}

Int operator*(Int a, Int b) {
  if ((!a.value && !b.value) || a.getConstant() == 0 || b.getConstant() == 0)
    return a.constant * b.constant;
  if (a.getConstant() == 1 || b.getConstant() == 1)
    return a.value ? a : b;
  Emitter &e = *(a.value ? a : b).emitter;
  return {e, e.ir().CreateNSWMul(e.getValue(a), e.getValue(b))};
}

Int operator-(Int a, Int b) { return a + b * -1; }

Int operator/(Int a, int64_t b) {
  if (!a.value)
    return a.constant / b;
  return b == 1 ? a : Int(*a.emitter, a.emitter->ir().CreateUDiv(a.value, a.emitter->getValue(b)));
}

Int operator%(Int a, int64_t b) { return b == 1 ? Int(0) : a - a / b * b; }

Int minimum(Int a, Int b) {
  if (!a.value && !b.value)
    return std::min(a.constant, b.constant);
  Emitter &e = *(a.value ? a : b).emitter;
  return {e, e.ir().CreateBinaryIntrinsic(llvm::Intrinsic::smin, e.getValue(a), e.getValue(b))};
}

Address Address::operator+(Int elements) const {
  Address result = *this;
  if (std::optional<int64_t> constant = elements.getConstant())
    result.displacement += *constant;
  else
    result.offset = offset + elements;
  return result;
}

Emitter::Emitter(llvm::Function &function, const TargetInfo &target,
                 const InstructionSet &instructions)
    : target(target), instructions(instructions),
      indexType(getIntegerType(function.getDataLayout().getPointerSize(), true)),
      function(function), builder(std::make_shared<llvm::IRBuilder<>>(createBlock())) {}

Emitter::~Emitter() = default;

llvm::Module &Emitter::module() const { return *function.getParent(); }

llvm::BasicBlock *Emitter::createBlock() {
  return llvm::BasicBlock::Create(function.getContext(), "", &function);
}

llvm::Type *Emitter::getType(ElemType elem, int64_t lanes) const {
  llvm::Type *type = elem == ElemType::F32 ? ir().getFloatTy()
                     : elem == ElemType::F64
                         ? ir().getDoubleTy()
                         : ir().getIntNTy(elem == ElemType::Bool ? 1 : 8 * getByteSize(elem));
  return lanes == 1 ? type : llvm::FixedVectorType::get(type, lanes);
}

llvm::Value *Emitter::getValue(Int value) const {
  return value.value ? value.value
                     : llvm::ConstantInt::get(getType(indexType, 1),
                                              Scalar(indexType, value.constant).bits());
}

Vec Emitter::toVec(Int value) { return {getValue(value), indexType}; }

Int Emitter::toInt(Vec scalar) {
  return {*this,
          ir().CreateIntCast(scalar.value, getType(indexType, 1), isSignedInteger(scalar.elem))};
}

Int Emitter::getArgument(unsigned index) { return {*this, function.getArg(index)}; }

llvm::Value *Emitter::getPointerArgument(unsigned index) const { return function.getArg(index); }

llvm::Value *Emitter::loadPointer(llvm::Value *array, int64_t index) {
  return ir().CreateLoad(ir().getPtrTy(), ir().CreateConstGEP1_32(ir().getPtrTy(), array, index));
}

Vec Emitter::callIntrinsic(StringRef name, ElemType elem, int64_t lanes, ArrayRef<Vec> args) {
  llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
  assert(id != llvm::Intrinsic::not_intrinsic);
  auto values = llvm::map_to_vector(args, [](Vec arg) { return arg.value; });
  return {ir().CreateIntrinsic(getType(elem, lanes), id, values), elem, lanes};
}

Vec Emitter::emitDot(const DotInstruction &dot, Vec sum, Vec inputs, Vec weights) {
  return instructions.emitDot(*this, dot, sum, inputs, weights);
}

Vec Emitter::compareLess(Int a, Int b) {
  return {ir().CreateICmpSLT(getValue(a), getValue(b)), ElemType::Bool};
}

void Emitter::emitReturn() { ir().CreateRetVoid(); }

void Emitter::emitLoop(Int begin, Int end, function_ref<void(Int)> body) {
  emitTiledLoop(begin, end, 1, 1, [&](Int index, int64_t) { body(index); });
}

void Emitter::emitTiledLoop(Int begin, Int end, int64_t extent, int64_t size,
                            function_ref<void(Int, int64_t)> body) {
  const int64_t remainder = extent % size, fullTilesEnd = extent - remainder;
  Int limit = remainder ? minimum(end, fullTilesEnd) : end;
  std::optional<int64_t> length = (limit - begin).getConstant();
  if (length == size) {
    body(begin, size);
  } else if (fullTilesEnd > 0 && length.value_or(1) > 0) {
    emitIf(compareLess(begin, limit), [&] {
      llvm::BasicBlock *preheader = ir().GetInsertBlock(), *header = createBlock();
      ir().CreateBr(header);
      ir().SetInsertPoint(header);
      llvm::PHINode *index = ir().CreatePHI(getType(indexType, 1), 2);
      index->addIncoming(getValue(begin), preheader);
      body(Int(*this, index), size);
      Int next = Int(*this, index) + size;
      index->addIncoming(getValue(next), ir().GetInsertBlock());
      llvm::BasicBlock *exit = createBlock();
      // LLVM can count down to zero when the test is for equality.
      bool testsEquality = target.costs.countsLoopsDown && length && *length % size == 0;
      ir().CreateCondBr(testsEquality ? ir().CreateICmpNE(getValue(next), getValue(limit))
                                      : compareLess(next, limit).value,
                        header, exit);
      ir().SetInsertPoint(exit);
    });
  }
  if (remainder)
    emitIf(compareLess(fullTilesEnd, end), [&] { body(fullTilesEnd, remainder); });
}

void Emitter::emitLoopNest(ShapeRef extents, function_ref<void(ArrayRef<Int>)> body) {
  SmallVector<Int> index;
  auto emitLevel = [&](auto &self) -> void {
    if (index.size() == extents.size())
      return body(index);
    emitLoop(0, extents[index.size()], [&](Int i) {
      index.push_back(i);
      self(self);
      index.pop_back();
    });
  };
  emitLevel(emitLevel);
}

void Emitter::emitWhile(function_ref<Vec()> condition, function_ref<void()> body) {
  llvm::BasicBlock *header = createBlock();
  ir().CreateBr(header);
  ir().SetInsertPoint(header);
  llvm::Value *shouldContinue = condition().value;
  llvm::BasicBlock *bodyBlock = createBlock(), *exit = createBlock();
  ir().CreateCondBr(shouldContinue, bodyBlock, exit);
  ir().SetInsertPoint(bodyBlock);
  body();
  ir().CreateBr(header);
  ir().SetInsertPoint(exit);
}

void Emitter::emitIf(Vec condition, function_ref<void()> body, function_ref<void()> otherwise) {
  if (auto *constant = llvm::dyn_cast<llvm::ConstantInt>(condition.value)) {
    if (function_ref<void()> taken = constant->isOne() ? body : otherwise)
      taken();
    return;
  }
  llvm::BasicBlock *thenBlock = createBlock(), *elseBlock = createBlock(), *exit = createBlock();
  ir().CreateCondBr(condition.value, thenBlock, elseBlock);
  for (auto [block, contents] : {std::pair(thenBlock, body), std::pair(elseBlock, otherwise)}) {
    ir().SetInsertPoint(block);
    if (contents)
      contents();
    ir().CreateBr(exit);
  }
  ir().SetInsertPoint(exit);
}

Variable Emitter::createVariable(Vec initial) {
  llvm::BasicBlock &entry = function.getEntryBlock();
  Variable result = {
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(initial.value->getType()), initial.elem,
      initial.lanes};
  set(result, initial);
  return result;
}

Vec Emitter::get(const Variable &variable) {
  return {
      ir().CreateLoad(getType(variable.elem, variable.lanes), variable.slot, variable.isVolatile),
      variable.elem, variable.lanes};
}

SmallVector<Vec, 4> Emitter::get(ArrayRef<Variable> variables) {
  return llvm::map_to_vector<4>(variables, [&](const Variable &variable) { return get(variable); });
}

void Emitter::set(const Variable &variable, Vec value) {
  assert(value.elem == variable.elem && value.lanes == variable.lanes);
  ir().CreateStore(value.value, variable.slot, variable.isVolatile);
}

} // namespace ingot
