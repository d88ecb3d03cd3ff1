#include "ingot/IR/Verifier.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/DenseSet.h"

namespace ingot {
namespace {

Error verifyOperands(const Kernel &kernel) {
  const ShapeRef outputShape = kernel.epilogue.output.shape;
  ArrayRef<Operand> remaining = kernel.operands;
  for (const OperandSpec &spec : getSignature(kernel.algorithm).operands) {
    if (remaining.empty() || remaining.front().name != spec.name) {
      if (spec.isOptional)
        continue;
      return makeError("operand '{0}' is missing or out of order", getName(spec.name));
    }
    const ShapeRef shape = remaining.consume_front().view.shape;
    const int64_t rank = spec.sharedAxes == SharedAxes::All ? kernel.getParallelRank() : 0;
    if (shape.take_front(rank) != outputShape.take_front(rank))
      return makeError("operand '{0}' of shape {1} does not share {2} axes with the output {3}",
                       getName(spec.name), toString(shape), rank, toString(outputShape));
  }
  if (!remaining.empty())
    return makeError("operand '{0}' is unexpected", getName(remaining.front().name));
  return Error::success();
}

Error verifyEpilogue(const Kernel &kernel) {
  const auto &[body, operands, output] = kernel.epilogue;
  INGOT_TRY(body.verify());
  if (body.type() != output.elem)
    return makeError("the epilogue computes {0}, but the output is {1}", body.type(), output.elem);
  if (!getSignature(kernel.algorithm).hasEpilogue &&
      !(body.is(ScalarOp::Operand) && operands.empty()))
    return makeError("the algorithm takes no epilogue");
  for (auto [index, operand] : llvm::enumerate(operands))
    if (operand.shape != output.shape)
      return makeError("epilogue operand {0} has shape {1}, but the output has {2}", index,
                       toString(operand.shape), toString(output.shape));

  const int64_t valueCount = std::ssize(operands) + !kernel.as<algorithm::Map>();
  for (const Expr &expr : body.postOrder()) {
    if (expr.is(ScalarOp::Index))
      return makeError("the epilogue has an Index in place of a coordinate operand");
    if (!expr.is(ScalarOp::Operand))
      continue;
    if (expr->index >= valueCount)
      return makeError("the epilogue reads operand {0} of {1}", expr->index, valueCount);
    if (expr->index < std::ssize(operands) && expr.type() != operands[expr->index].elem)
      return makeError("the epilogue reads operand {0} as {1}, but it is {2}", expr->index,
                       expr.type(), operands[expr->index].elem);
  }
  return Error::success();
}

Error verifyCondition(const BufferView &condition) {
  if (condition.isCoordinate() || condition.elem != ElemType::Bool || condition.size() != 1)
    return makeError("a condition is {0}, not a single bool",
                     TensorType{condition.elem, condition.shape});
  return Error::success();
}

Error verifyOnlyKernels(const Region &region, bool isForkBranch) {
  for (const Instruction &instruction : region) {
    const auto *kernel = instruction.as<Kernel>();
    if (!kernel)
      return makeError("a fork or table holds an instruction that is not a kernel");
    if (isForkBranch && (kernel->isParallel || kernel->canFail()))
      return makeError("a fork holds a kernel that is parallel or can fail");
  }
  return Error::success();
}

class Verifier {
public:
  explicit Verifier(const Program &program) {
    buffers.reserve(program.buffers.size());
    for (const Buffer &buffer : program.buffers)
      buffers.insert(&buffer);
  }

  Error verifyRegion(const Region &region) {
    for (const Instruction &instruction : region) {
      if (Error error = verifyInstruction(instruction)) {
        const auto *kernel = instruction.as<Kernel>();
        return kernel ? withContext(std::move(error), "kernel from " + toString(kernel->origin))
                      : std::move(error);
      }
      for (const Region *nested : instruction.getRegions())
        INGOT_TRY(verifyRegion(*nested));
    }
    return Error::success();
  }

private:
  Error verifyInstruction(const Instruction &instruction) {
    for (const BufferView *view : instruction.getViews()) {
      if (view->shape.size() != view->strides.size())
        return makeError("a view has shape {0} but strides {1}", toString(view->shape),
                         toString(view->strides));
      if (view->buffer && !buffers.contains(view->buffer))
        return makeError("a view's buffer is not in this program");
    }
    INGOT_TRY(std::visit(
        Overloaded{[](const Kernel &kernel) -> Error {
                     INGOT_TRY(verifyOperands(kernel));
                     return verifyEpilogue(kernel);
                   },
                   [](const Observation &) -> Error { return Error::success(); },
                   [](const If &branch) { return verifyCondition(branch.condition); },
                   [](const While &loop) { return verifyCondition(loop.condition); },
                   [](const TableLoop &loop) { return verifyOnlyKernels(loop.body, false); },
                   [](const Fork &fork) -> Error {
                     for (const Region &branch : fork.branches)
                       INGOT_TRY(verifyOnlyKernels(branch, true));
                     return Error::success();
                   }},
        instruction.operation));

    const SmallVector<MemoryAccess> accesses = instruction.getAccesses();
    for (const MemoryAccess &access : accesses)
      INGOT_TRY(verifyAccess(access));
    for (const MemoryAccess &access : accesses)
      if (writesMemory(access.role))
        written.insert(access.view->buffer);
    return Error::success();
  }

  Error verifyAccess(const MemoryAccess &access) const {
    const BufferView &view = *access.view;
    if (view.size() == 0 || access.role == OperandRole::Address)
      return Error::success();
    const bool isReadOnly =
        view.isCoordinate() || view.isConstant() || view.buffer->kind == Buffer::Kind::Input;
    if (isReadOnly && writesMemory(access.role))
      return makeError("it writes an input, a constant or a coordinate");
    if (!isReadOnly && readsPriorValue(access.role) && !written.contains(view.buffer))
      return makeError("it reads a buffer that no earlier instruction writes");
    if (const ByteRange range = access.range;
        view.buffer && (range.begin < 0 || range.end > view.buffer->bytes))
      return makeError("it accesses bytes [{0}, {1}) of a buffer of {2} bytes", range.begin,
                       range.end, view.buffer->bytes);
    return Error::success();
  }

  llvm::DenseSet<const Buffer *> buffers, written;
};

} // namespace

Error verify(const Program &program) { return Verifier(program).verifyRegion(program.body); }

Error verifyPlanned(const Program &program) {
  INGOT_TRY(verify(program));
  for (const Instruction *instruction : flattenInstructions(program.body)) {
    for (const BufferView *view : instruction->getViews()) {
      if (!view->isConstant() && !view->isWorkspace())
        continue;
      const int64_t begin = view->buffer->byteOffset, end = begin + view->buffer->bytes;
      const int64_t limit = view->isConstant() ? program.weightBytes : program.workspaceBytes;
      if (begin < 0 || end > limit)
        return makeError("a buffer at bytes [{0}, {1}) is outside the {2} of {3} bytes", begin, end,
                         view->isConstant() ? "weights" : "workspace", limit);
    }
  }
  return Error::success();
}

void abortIfInvalid(Error verification, const Twine &stage) {
  if (verification)
    llvm::reportFatalInternalError(
        withContext(std::move(verification), "invalid IR after " + stage));
}

} // namespace ingot
