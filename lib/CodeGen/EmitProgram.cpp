// The functions of a module: one for each distinct kernel, and the one that runs them in order.
#include "ingot/CodeGen/CodeGen.h"

#include "CallTable.h"
#include "InstructionSet.h"
#include "Kernels/KernelEmitter.h"

#include "ingot/IR/Printer.h"
#include "ingot/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Target/TargetMachine.h"

#include <map>

namespace ingot {
namespace {

using llvm::Function;
using llvm::Value;

/// LLVM takes more than linear time over a long function, so the program's body is divided into
/// parts of about this size.
constexpr size_t maxPartSize = 128;

llvm::Type *getSizeType(llvm::Module &module) {
  return module.getDataLayout().getIntPtrType(module.getContext());
}

/// Counts each instruction and each region, which is a branch target.
size_t computeSize(ArrayRef<Instruction> instructions) {
  size_t size = 0;
  walk(instructions, [&](const Instruction &each) { size += 1 + each.getRegions().size(); });
  return size;
}

struct KernelFunction {
  const Kernel *kernel;
  Function *function;
  int64_t taskCount;
};

/// What the run function shares with the functions of its parts and forks.
struct EmitState {
  const Target &target;
  Dispatch dispatch;
  size_t maxPointerCount = 0;
  /// Of the next instruction, in flattenInstructions().
  int64_t nextIndex = 0;
  std::map<Shape, std::vector<KernelFunction>> functionsByOutputShape;
};

/// Emits instructions into one function.
class InstructionEmitter {
public:
  InstructionEmitter(Function &function, EmitState &state)
      : e(function, state.target.getInfo(), state.target.instructions()), ir(e.ir()),
        module(*function.getParent()), state(state),
        pointers(ir.CreateAlloca(ir.getPtrTy(), ir.getInt32(state.maxPointerCount))) {}

  /// Emits the body of a function that has the run function's signature.
  void emitRunFunction(ArrayRef<Instruction> instructions, bool splitsIntoParts) {
    for (auto [index, argument] : llvm::enumerate(arguments))
      argument = e.getPointerArgument(index);
    status = e.createVariable(e.splat(Scalar(ElemType::I32, 0)));
    exit = e.createBlock();
    if (splitsIntoParts)
      emitParts(instructions);
    else
      emitRegion(instructions);
    ir.CreateBr(exit);
    ir.SetInsertPoint(exit);
    ir.CreateRet(e.get(status).value);
  }

  static constexpr size_t argumentCount = 5;

private:
  enum Argument : uint8_t { IoBuffers, Workspace, Weights, Hook, HookState };

  void emitParts(ArrayRef<Instruction> instructions) {
    while (!instructions.empty()) {
      size_t count = 0;
      for (size_t size = 0; size < maxPartSize && count < instructions.size();)
        size += computeSize(instructions[count++]);
      Function *part = Function::Create(ir.GetInsertBlock()->getParent()->getFunctionType(),
                                        Function::InternalLinkage, "part", module);
      InstructionEmitter(*part, state)
          .emitRunFunction(instructions.take_front(count), /*splitsIntoParts=*/false);
      e.set(status, {ir.CreateCall(part, arguments), ElemType::I32});
      emitReturnIfFailed();
      instructions = instructions.drop_front(count);
    }
  }

  void emitReturnIfFailed() {
    llvm::BasicBlock *next = e.createBlock();
    ir.CreateCondBr(ir.CreateIsNull(e.get(status).value), next, exit);
    ir.SetInsertPoint(next);
  }

  void emitRegion(ArrayRef<Instruction> region) {
    for (const Instruction &instruction : region)
      std::visit([&](const auto &operation) { emit(operation, state.nextIndex++); },
                 instruction.operation);
  }

  void emit(const Kernel &kernel, int64_t instructionIndex) {
    for (auto [index, view] : llvm::enumerate(kernel.getViews()))
      if (!view->isCoordinate())
        setPointer(index, getPointer(*view));
    emitKernelCall(kernel, instructionIndex);
  }

  void emit(const Observation &observation, int64_t instructionIndex) {
    setPointer(0, getPointer(observation.values));
    emitDispatch(nullptr, 0, instructionIndex);
  }

  void emit(const If &branch, int64_t) {
    e.emitIf(
        loadCondition(branch.condition), [&] { emitRegion(branch.thenRegion); },
        [&] { emitRegion(branch.elseRegion); });
  }

  void emit(const While &loop, int64_t) {
    e.emitWhile([&] { return loadCondition(loop.condition); }, [&] { emitRegion(loop.body); });
  }

  /// A fork is a task function whose tasks are its branches, and whose pointers are the arguments
  /// of the run function.
  void emit(const Fork &fork, int64_t instructionIndex) {
    Function *function = createTaskFunction("fork");
    InstructionEmitter(*function, state).emitForkFunction(fork);
    for (auto [index, argument] : llvm::enumerate(arguments))
      setPointer(index, argument);
    emitDispatch(function, std::ssize(fork.branches), instructionIndex);
  }

  void emitForkFunction(const Fork &fork) {
    for (auto [index, argument] : llvm::enumerate(arguments))
      argument = e.loadPointer(e.getPointerArgument(0), index);
    firstBranch = e.getArgument(1);
    for (int64_t index = 0; index < std::ssize(fork.branches); ++index)
      e.emitIf(e.apply(std::bit_and<>(), e.compareLess(firstBranch, index + 1),
                       e.compareLess(index, e.getArgument(2))),
               [&] { emitRegion(fork.branches[index]); });
    e.emitReturn();
  }

  /// A loop over a CallTable, with a case for each of its sites.
  void emit(const TableLoop &loop, int64_t instructionIndex) {
    state.nextIndex += std::ssize(loop.body);
    const CallTable table = buildCallTable(
        loop, [&](const Kernel &kernel) { return getOrEmitFunction(kernel).function; });
    const Address entries = e.getConstantData(table.entries);
    const Variable entryIndex = e.createVariable(e.toVec(0)),
                   kernelIndex = e.createVariable(e.toVec(instructionIndex + 1));
    auto postIncrement = [&](const Variable &counter) {
      const Int value = e.toInt(e.get(counter));
      e.set(counter, e.toVec(value + 1));
      return value;
    };
    auto readEntry = [&] { return e.toInt(e.load(entries + postIncrement(entryIndex))); };

    llvm::BasicBlock *header = e.createBlock(), *after = e.createBlock();
    ir.CreateBr(header);
    ir.SetInsertPoint(header);
    llvm::SwitchInst *siteSwitch = ir.CreateSwitch(e.getValue(readEntry()), after);
    for (auto [siteIndex, site] : llvm::enumerate(table.sites)) {
      llvm::BasicBlock *block = e.createBlock();
      siteSwitch->addCase(llvm::cast<llvm::ConstantInt>(e.getValue(siteIndex)), block);
      ir.SetInsertPoint(block);
      // Otherwise LLVM computes every site's pointers before the loop, and spills them.
      llvm::SaveAndRestore weights(
          arguments[Weights],
          e.instructions.pinBaseRegister(e, {arguments[Weights], ElemType::U8}).pointer);
      for (auto [index, view] : llvm::enumerate(site.kernel->getViews()))
        if (!view->isCoordinate())
          setPointer(index, getPointer(*view->buffer, site.hasVaryingOffset[index]
                                                          ? readEntry()
                                                          : view->getByteOffset()));
      emitKernelCall(*site.kernel, postIncrement(kernelIndex));
      ir.CreateBr(header);
    }
    ir.SetInsertPoint(after);
  }

  Vec loadCondition(const BufferView &condition) {
    return e.load({getPointer(condition), ElemType::Bool});
  }

  Value *getPointer(const Buffer &buffer, Int byteOffset) {
    Value *base = buffer.isIo()
                      ? e.loadPointer(arguments[IoBuffers], buffer.ioIndex)
                      : arguments[buffer.kind == Buffer::Kind::Constant ? Weights : Workspace];
    return e.getPointer(Address{base, ElemType::U8} + firstBranch * buffer.bytesPerBranch +
                        byteOffset);
  }

  Value *getPointer(const BufferView &view) {
    return getPointer(*view.buffer, view.getByteOffset());
  }

  void setPointer(size_t index, Value *pointer) {
    ir.CreateStore(pointer, ir.CreateConstGEP1_32(ir.getPtrTy(), pointers, index));
  }

  /// The pointers of its views are already set.
  void emitKernelCall(const Kernel &kernel, Int instructionIndex) {
    if (kernel.canFail())
      setPointer(kernel.getViews().size(), status.slot);
    KernelFunction compiled = getOrEmitFunction(kernel);
    emitDispatch(compiled.function, compiled.taskCount, instructionIndex);
    if (kernel.canFail())
      emitReturnIfFailed();
  }

  /// Runs all the tasks of `function`. An observation has none.
  void emitDispatch(Function *function, int64_t taskCount, Int instructionIndex) {
    auto callDirectly = [&] {
      ir.CreateCall(function, {pointers, e.getValue(0), e.getValue(taskCount)});
    };
    auto callHook = [&] {
      SmallVector<Value *> args = {arguments[HookState], function, pointers, e.getValue(taskCount)};
      if (!function)
        args[1] = llvm::ConstantPointerNull::get(ir.getPtrTy());
      if (state.dispatch == Dispatch::EveryInstruction)
        args.push_back(e.getValue(instructionIndex));
      auto types = llvm::map_to_vector(args, [](Value *arg) { return arg->getType(); });
      ir.CreateCall(llvm::FunctionType::get(ir.getVoidTy(), types, false), arguments[Hook], args);
    };
    if (state.dispatch == Dispatch::EveryInstruction)
      callHook();
    else if (taskCount > 1)
      e.emitIf({ir.CreateIsNull(arguments[Hook]), ElemType::Bool}, callDirectly, callHook);
    else if (function)
      callDirectly();
  }

  Function *createTaskFunction(const Twine &name) {
    auto *type = llvm::FunctionType::get(
        ir.getVoidTy(), {ir.getPtrTy(), getSizeType(module), getSizeType(module)}, false);
    Function *function = Function::Create(type, Function::InternalLinkage, name, module);
    function->addFnAttr(llvm::Attribute::NoInline);
    return function;
  }

  KernelFunction getOrEmitFunction(const Kernel &kernel) {
    auto &candidates = state.functionsByOutputShape[kernel.epilogue.output.shape];
    for (const KernelFunction &compiled : candidates)
      if (compiled.kernel->hasSameCode(kernel))
        return compiled;
    CrashContext context("generating the " + describeKernel(kernel) + " kernel of " +
                         toString(kernel.origin));
    std::string name = describeKernel(kernel);
    std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
    Function *function = createTaskFunction(name);
    KernelEmitter emitter(*function, kernel, e.target, e.instructions);
    std::visit([&](const auto &algorithm) { emitKernel(emitter, algorithm); }, kernel.algorithm);
    emitter.emitReturn();
    return candidates.emplace_back(KernelFunction{&kernel, function, emitter.taskCount});
  }

  Emitter e;
  llvm::IRBuilderBase &ir;
  llvm::Module &module;
  EmitState &state;
  std::array<Value *, argumentCount> arguments = {};
  Value *pointers;
  Int firstBranch;
  Variable status = {};
  llvm::BasicBlock *exit = nullptr;
};

} // namespace

std::unique_ptr<llvm::Module> makeModule(StringRef name, const Target &target,
                                         llvm::LLVMContext &context) {
  auto module = std::make_unique<llvm::Module>(name, context);
  module->setTargetTriple(target.targetMachine().getTargetTriple());
  module->setDataLayout(target.targetMachine().createDataLayout());
  return module;
}

Function *emitProgram(llvm::Module &module, const Program &program, const Target &target,
                      Dispatch dispatch) {
  llvm::LLVMContext &context = module.getContext();
  SmallVector<llvm::Type *> pointers(InstructionEmitter::argumentCount,
                                     llvm::PointerType::getUnqual(context));
  Function *function =
      Function::Create(llvm::FunctionType::get(llvm::Type::getInt32Ty(context), pointers, false),
                       Function::InternalLinkage, "run", module);
  EmitState state = {
      .target = target, .dispatch = dispatch, .maxPointerCount = InstructionEmitter::argumentCount};
  // One more pointer is that of the status.
  walk(program.body, [&](const Instruction &instruction) {
    state.maxPointerCount = std::max(state.maxPointerCount, instruction.getViews().size() + 1);
  });
  InstructionEmitter(*function, state)
      .emitRunFunction(program.body, computeSize(program.body) > maxPartSize);
  return function;
}

bool emitCpuCheck(llvm::Module &module, StringRef name, const Target &target) {
  const InstructionSet &instructions = target.instructions();
  if (!instructions.hasCpuCheck())
    return false;
  llvm::Type *result = llvm::Type::getInt32Ty(module.getContext());
  Function *function = Function::Create(llvm::FunctionType::get(result, false),
                                        Function::ExternalLinkage, name, module);
  // It must run on CPUs that lack the features.
  function->addFnAttr("target-features", "");
  Emitter e(*function, target.getInfo(), instructions);
  e.ir().CreateRet(e.ir().CreateZExt(instructions.emitCpuCheck(e).value, result));
  return true;
}

} // namespace ingot
