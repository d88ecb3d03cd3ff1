#include "ProgramPasses.h"
#include "Words.h"

namespace ingot {

bool consistsOfWords(const BufferView &view) {
  auto isWordMultiple = [&](int64_t elements) {
    return elements * getByteSize(view.elem) % wordBytes == 0;
  };
  return view.isWorkspace() && view.strides.back() == 1 && isWordMultiple(view.offset) &&
         isWordMultiple(view.shape.back()) &&
         llvm::all_of(llvm::drop_end(view.strides), isWordMultiple);
}

BufferView reinterpretAsWords(BufferView view) {
  const int64_t perWord = wordBytes / getByteSize(view.elem);
  view.elem = ElemType::U32;
  view.offset /= perWord;
  view.shape.back() /= perWord;
  for (int64_t &stride : llvm::drop_end(view.strides))
    stride /= perWord;
  return view;
}

void copyByWords(Program &program) {
  walkMutable(program.body, [](Instruction &instruction) {
    auto *kernel = instruction.as<Kernel>();
    if (!kernel || !kernel->as<algorithm::Map>())
      return;
    Epilogue &epilogue = kernel->epilogue;
    const Expr body = epilogue.body;
    const int64_t bytes = getByteSize(body.type());
    if (bytes >= wordBytes || !(body.is(ScalarOp::Operand) || body.is(ScalarOp::Literal)) ||
        !llvm::all_of(epilogue.getViews(), [](const BufferView *a) { return consistsOfWords(*a); }))
      return;
    epilogue = epilogue.transformViews(reinterpretAsWords);
    epilogue.body =
        body.is(ScalarOp::Operand)
            ? Expr::operand(body->index, ElemType::U32)
            : Expr(ElemType::U32, body->literal.bits() * (bytes == 1 ? 0x01010101 : 0x00010001));
  });
}

} // namespace ingot
