#include "ingot/IR/Printer.h"

#include "ingot/Graph/Printer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot {

std::string describeKernel(const Kernel &kernel) {
  using namespace algorithm;
  using Text = std::string;
  const BufferView &output = kernel.epilogue.output;
  auto describeMap = [&](const Map &) -> Text {
    const Expr &body = kernel.epilogue.body;
    return body.is(ScalarOp::Literal) ? "fill" : body.is(ScalarOp::Operand) ? "copy" : "map";
  };
  auto describeTiling = [&](StringRef kind, const Tiling &t) -> Text {
    int64_t rows =
        t.tileExtent * countElements(ShapeRef(output.shape).drop_front(t.tileAxis + 1).drop_back());
    return llvm::formatv("{0} {1} {2}x{3}", kind, t.dot.name, rows, t.getPanelWidth());
  };
  auto describeWinograd = [&](StringRef stage) -> Text {
    return llvm::formatv("winograd {0} {1}x{1}", stage,
                         kernel.getOperand(OperandName::Input).shape.back() - 2);
  };
  return std::visit(
      Overloaded{
          describeMap,
          [&](const Contraction &c) { return describeTiling("contraction", c.tiling); },
          [&](const SparseContraction &c) { return describeTiling("sparse", c.tiling); },
          [](const NonzeroMask &) -> Text { return "nonzero mask"; },
          [&](const Int16Contraction &c) { return describeTiling("int16-accumulation", c.tiling); },
          [](const InputNorms &) -> Text { return "input norms"; },
          [](const Depthwise &d) -> Text {
            return llvm::formatv("depthwise {0} {1}x{2}", d.dot.name, d.tilePixels,
                                 d.getPanelWidth());
          },
          [&](const WinogradInput &) { return describeWinograd("input"); },
          [&](const WinogradOutput &) { return describeWinograd("output"); },
          [](const Reduce &reduce) { return "reduce " + getName(reduce.reduction).str(); },
          [](const Scan &scan) { return "scan " + getName(scan.reduction).str(); },
          [](const Gather &) -> Text { return "gather"; },
          [](const Softmax &) -> Text { return "softmax"; },
          [](const Normalize &) -> Text { return "normalize"; },
          [](const Move &) -> Text { return "move"; },
          [](const ArgSort &) -> Text { return "argsort"; },
          [](const NonMaxSuppression &) -> Text { return "non-max suppression"; },
          [](const Scatter &) -> Text { return "scatter"; }},
      kernel.algorithm);
}

static raw_ostream &operator<<(raw_ostream &out, const BufferView &view) {
  if (view.isCoordinate())
    out << "index+" << view.offset;
  else if (view.isIo())
    out << "io" << view.buffer->ioIndex << '+' << view.getByteOffset();
  else
    out << (view.isConstant() ? "weights+" : "workspace+") << view.getByteOffset();
  return out << ' ' << TensorType{view.elem, view.shape} << " strides " << toString(view.strides);
}

static StringRef getName(OperandRole role) {
  switch (role) {
    // clang-format off
  case OperandRole::Read:      return "read";
  case OperandRole::Write:     return "write";
  case OperandRole::ReadWrite: return "update";
  case OperandRole::Scratch:   return "scratch";
  case OperandRole::Address:   return "address";
    // clang-format on
  }
  llvm_unreachable("invalid OperandRole");
}

static void printKernel(raw_ostream &out, const Kernel &kernel, llvm::indent indent) {
  out << indent << describeKernel(kernel) << (kernel.isParallel ? " parallel" : "") << "  ; ";
  llvm::printEscapedString(toString(kernel.origin), out);
  out << '\n';
  const AlgorithmSignature signature = getSignature(kernel.algorithm);
  for (const auto &[name, view] : kernel.operands)
    out << indent + 1 << getName(signature.findOperand(name)->role) << ' ' << getName(name) << ": "
        << view << '\n';
  for (auto [index, view] : llvm::enumerate(kernel.epilogue.operands))
    out << indent + 1 << "read $" << index << ": " << view << '\n';
  out << indent + 1 << getName(signature.outputRole) << " output: " << kernel.epilogue.output;
  if (!kernel.epilogue.body.is(ScalarOp::Operand))
    out << " = " << kernel.epilogue.body;
  out << '\n';
}

static void printRegion(raw_ostream &out, const Region &region, llvm::indent indent) {
  auto printNested = [&](const Region &nested) {
    out << " {\n";
    printRegion(out, nested, indent + 1);
    out << indent << '}';
  };
  for (const Instruction &instruction : region) {
    std::visit(Overloaded{[&](const Kernel &kernel) { printKernel(out, kernel, indent); },
                          [&](const Observation &seen) {
                            out << indent << "observe " << seen.slot << ' ' << seen.values << '\n';
                          },
                          [&](const If &branch) {
                            out << indent << "if " << branch.condition;
                            printNested(branch.thenRegion);
                            out << " else";
                            printNested(branch.elseRegion);
                            out << '\n';
                          },
                          [&](const While &loop) {
                            out << indent << "while " << loop.condition;
                            printNested(loop.body);
                            out << '\n';
                          },
                          [&](const Fork &fork) {
                            out << indent << "fork";
                            llvm::for_each(fork.branches, printNested);
                            out << '\n';
                          },
                          [&](const TableLoop &loop) {
                            out << indent << "table";
                            printNested(loop.body);
                            out << '\n';
                          }},
               instruction.operation);
  }
}

raw_ostream &operator<<(raw_ostream &out, const Program &program) {
  out << "program: " << program.weightBytes << " bytes of weights, " << program.workspaceBytes
      << " bytes of workspace\n";
  printRegion(out, program.body, llvm::indent(1, 2));
  return out;
}

} // namespace ingot
