// The typed builder that kernels are written in. It hides IRBuilder.
#pragma once

#include "ingot/Graph/Expr.h"
#include "ingot/IR/TargetInfo.h"

namespace llvm {
class BasicBlock;
class Function;
class IRBuilderBase;
class Module;
class Type;
class Value;
} // namespace llvm

namespace ingot {

class Emitter;
class InstructionSet;

/// Elements in registers. One lane is a scalar, Bool is i1, and a half type is its bits.
struct Vec {
  llvm::Value *value = nullptr;
  ElemType elem = ElemType::F32;
  int64_t lanes = 1;
};

/// A pointer-sized integer, which is folded while it is a constant.
class Int {
public:
  Int(int64_t constant = 0) : constant(constant) {}
  Int(Emitter &emitter, llvm::Value *value) : emitter(&emitter), value(value) {}

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }

  friend Int operator+(Int a, Int b);
  friend Int operator-(Int a, Int b);
  friend Int operator*(Int a, Int b);
  /// For values that are not negative.
  friend Int operator/(Int a, int64_t b);
  friend Int operator%(Int a, int64_t b);
  friend Int minimum(Int a, Int b);

private:
  friend class Emitter;
  Emitter *emitter = nullptr;
  llvm::Value *value = nullptr;
  int64_t constant = 0;
};

/// An element in memory. Without a pointer, the element is its offset: a coordinate view.
struct Address {
  llvm::Value *pointer = nullptr;
  ElemType elem = ElemType::F32;
  Int offset;
  /// Kept apart from `offset` so that it becomes an instruction's displacement.
  int64_t displacement = 0;
  /// Whether the function never writes this memory.
  bool readOnly = false;

  Address operator+(Int elements) const;
};

/// A vector of `count` lanes, of which only the first `active` access memory.
struct Lanes {
  Lanes(int64_t count = 1) : count(count), active(count) {}
  Lanes(int64_t count, int64_t active) : count(count), active(active) {}
  int64_t count, active;
};

/// A value that changes from one iteration to the next. It ends up in a register.
struct Variable {
  llvm::Value *slot;
  ElemType elem;
  int64_t lanes;
  /// Keeps it on the stack, to leave the registers to other values.
  bool isVolatile = false;
};

constexpr int64_t cacheLineBytes = 64;
enum class CacheLevel : uint8_t { First, Second };

class Emitter {
public:
  /// Starts the body of `function`. `target` determines tiles and loops, and `instructions` emits
  /// the target-specific operations.
  Emitter(llvm::Function &function, const TargetInfo &target, const InstructionSet &instructions);
  ~Emitter();

  int64_t getLaneCount(ElemType elem) const { return target.hardware.getLaneCount(elem); }

  // Control flow.
  void emitLoop(Int begin, Int end, function_ref<void(Int)> body);
  void emitLoopNest(ShapeRef extents, function_ref<void(ArrayRef<Int>)> body);
  /// Covers [begin, end) in tiles of `size`. Only the last tile of the whole `extent` may be
  /// partial.
  void emitTiledLoop(Int begin, Int end, int64_t extent, int64_t size,
                     function_ref<void(Int start, int64_t count)> body);
  void emitWhile(function_ref<Vec()> condition, function_ref<void()> body);
  void emitIf(Vec condition, function_ref<void()> body, function_ref<void()> otherwise = {});
  Vec compareLess(Int a, Int b);
  void emitReturn();

  Variable createVariable(Vec initial);
  Vec get(const Variable &variable);
  SmallVector<Vec, 4> get(ArrayRef<Variable> variables);
  void set(const Variable &variable, Vec value);

  // Arithmetic.
  Vec toVec(Int value);
  Int toInt(Vec scalar);
  Vec splat(Scalar value, int64_t lanes = 1);
  /// `expr`, lane by lane, on `operands`.
  Vec evaluate(const Expr &expr, ArrayRef<Vec> operands, int64_t lanes);
  /// `apply([](Expr a, Expr b) { return a + b; }, x, y)`
  template <typename Body, typename... Rest> Vec apply(Body &&body, Vec first, Rest... rest) {
    std::array operands = {first, rest...};
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return evaluate(body(Expr::operand(Index, operands[Index].elem)...), operands, first.lanes);
    }(std::make_index_sequence<operands.size()>());
  }
  /// The lanes of a Bool vector as the bytes of a U8 one, eight to each, lowest first.
  Vec packBits(Vec flags);
  Vec testAnyLane(Vec flags);
  /// The index of the lowest set bit of a nonzero scalar.
  Int findLowestBit(Vec word);
  /// `sum` plus the products of `inputs` and `weights`, as `dot` describes.
  Vec emitDot(const DotInstruction &dot, Vec sum, Vec inputs, Vec weights);

  // Moving lanes.
  /// Lane `i` of the result is lane `getSourceLane(i)` of the concatenation of `a` and `b`.
  Vec shuffle(Vec a, Vec b, int64_t lanes, function_ref<int64_t(int64_t)> getSourceLane);
  /// `source`, repeated to make `lanes`.
  Vec repeat(Vec source, int64_t lanes);
  /// Lanes past the end of `source` are undefined.
  Vec slice(Vec source, int64_t start, int64_t lanes);
  Vec concat(ArrayRef<Vec> parts);
  Vec reinterpret(Vec source, ElemType elem);
  /// Lane `i` of row `r` goes to index `i * rows.size() + r` of the concatenated results.
  SmallVector<Vec> interleave(ArrayRef<Vec> rows);
  /// `source`, with `other` in the lanes from `active` on.
  Vec fillInactiveLanes(Vec source, int64_t active, Scalar other);

  // Memory. Lanes are `stride` elements apart, and nothing past the last active one is accessed.
  Vec load(const Address &address, Lanes lanes = {}, int64_t stride = 1);
  void store(const Address &address, Vec value, int64_t active, int64_t stride = 1);
  void store(const Address &address, Vec value) { store(address, value, value.lanes); }
  void prefetch(const Address &address, CacheLevel level);
  /// The same address with its offset added to its pointer, so that a loop does not recompute it.
  Address foldOffset(const Address &address) { return {getPointer(address), address.elem}; }
  /// A small table that is part of the code.
  Address getConstantData(const Tensor &values);

  // For instruction sets and entry points, which need LLVM itself.
  llvm::IRBuilderBase &ir() const { return *builder; }
  llvm::Module &module() const;
  llvm::Type *getType(ElemType elem, int64_t lanes) const;
  llvm::Value *getValue(Int value) const;
  llvm::Value *getPointer(const Address &address);
  llvm::BasicBlock *createBlock();
  Vec callIntrinsic(StringRef name, ElemType elem, int64_t lanes, ArrayRef<Vec> args);
  Int getArgument(unsigned index);
  llvm::Value *getPointerArgument(unsigned index) const;
  /// Element `index` of an array of pointers.
  llvm::Value *loadPointer(llvm::Value *array, int64_t index);

  const TargetInfo &target;
  const InstructionSet &instructions;
  /// The type of toVec().
  const ElemType indexType;

private:
  Vec loadContiguous(const Address &address, Lanes lanes);
  void storeContiguous(const Address &address, Vec value, int64_t active);

  llvm::Function &function;
  std::shared_ptr<llvm::IRBuilderBase> builder;
};

} // namespace ingot
