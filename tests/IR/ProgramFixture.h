// Builds small programs by hand.
#pragma once

#include "TestSupport.h"

#include "ingot/IR/Program.h"

namespace ingot::test {

class ProgramFixture : public testing::Test {
protected:
  BufferView addBuffer(Buffer::Kind kind, const TensorType &type) {
    Buffer &buffer = program.buffers.emplace_back(Buffer{.kind = kind, .bytes = type.bytes()});
    if (buffer.isIo()) {
      buffer.ioIndex = program.ioCount++;
      program.inputCount += kind == Buffer::Kind::Input;
      program.ioBytes += buffer.bytes;
    }
    if (kind == Buffer::Kind::Constant)
      buffer.contents = Tensor(type);
    return BufferView::makeDense(&buffer, type, getAllAxes(type.rank()));
  }
  BufferView addInput(const TensorType &type) { return addBuffer(Buffer::Kind::Input, type); }
  BufferView addOutput(const TensorType &type) { return addBuffer(Buffer::Kind::Output, type); }
  BufferView addTemporary(const TensorType &type) {
    return addBuffer(Buffer::Kind::Workspace, type);
  }

  static Kernel makeCopy(const BufferView &from, const BufferView &to) {
    return {.algorithm = algorithm::Map{},
            .epilogue = {.body = Expr::operand(0, from.elem), .operands = {from}, .output = to}};
  }

  /// A kernel whose output cannot alias its input.
  static Kernel makeScan(const BufferView &from, const BufferView &to) {
    return {.algorithm = algorithm::Scan{ReductionKind::Max},
            .operands = {{OperandName::Input, from}},
            .epilogue = Epilogue::makeStore(to)};
  }

  static inline const TensorType matrix = {ElemType::F32, {4, 16}}, flag = {ElemType::Bool, {}};
  Program program;
};

} // namespace ingot::test
