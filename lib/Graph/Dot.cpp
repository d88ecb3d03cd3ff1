#include "Describe.h"

#include "ingot/Graph/Printer.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace ingot {
namespace {

/// Longer lines of a label are truncated, so that one expression or name cannot widen the layout.
constexpr size_t maxLineLength = 72;

/// One line of a quoted label. Graphviz gives a meaning to backslashes and HTML entities in it.
void printLine(raw_ostream &out, StringRef text) {
  if (text.empty())
    return;
  std::string line = text.take_front(maxLineLength).str();
  for (char c : llvm::json::isUTF8(line) ? line : llvm::json::fixUTF8(line)) {
    if (c == '"' || c == '\\')
      out << '\\' << c;
    else if (c == '&')
      out << "&amp;";
    else
      out << (static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  out << (text.size() > maxLineLength ? "...\\n" : "\\n");
}

StringRef getFillColor(const Node &node) {
  if (!node.bodies().empty())
    return "lightgrey";
  if (node.is<op::Quantize>() || node.is<op::Dequantize>())
    return "khaki";
  return isFloat(node.elem()) ? "lightskyblue" : "palegreen";
}

class DotPrinter {
public:
  explicit DotPrinter(raw_ostream &out) : out(out) {}

  void print(const Graph &graph) {
    for (const Node *node : graph.nodes())
      if (!node->constant())
        print(*node);
  }

private:
  size_t getId(const Node &node) { return ids.try_emplace(&node, ids.size()).first->second; }

  /// Constants are lines in the box of their user, so that edges show only the data flow.
  void print(const Node &node) {
    out << "  n" << getId(node) << " [label=\"";
    printLine(out, getName(node.op()));
    printLine(out, toString(node.origin));
    printLine(out, describeAttributes(node));
    for (auto [index, operand] : llvm::enumerate(node.operands()))
      if (operand->constant())
        printLine(out, llvm::formatv("${0} = {1} {2}", index, operand->type(),
                                     describeAttributes(*operand))
                           .str());
    out << "\", fillcolor=" << getFillColor(node) << "];\n";

    for (const Node *operand : node.operands()) {
      if (operand->constant())
        continue;
      out << "  n" << getId(*operand) << " -> n" << getId(node);
      if (!operand->hasResults())
        out << " [label=\" " << operand->type() << "\"]";
      out << ";\n";
    }

    for (auto [index, body] : llvm::enumerate(node.bodies())) {
      StringRef role = node.is<op::Loop>() ? "body" : index == 0 ? "then" : "else";
      out << "  subgraph cluster_" << role << getId(node) << " {\n  label=" << role << ";\n";
      print(*body);
      out << "  }\n";
      for (const Node *output : body->outputs())
        out << "  n" << getId(*output) << " -> n" << getId(node) << " [style=dashed];\n";
    }
  }

  raw_ostream &out;
  llvm::DenseMap<const Node *, size_t> ids;
};

} // namespace

void printDot(raw_ostream &out, const Graph &graph) {
  out << "digraph model {\n"
         "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n"
         "  edge [fontname=Helvetica, fontsize=9];\n";
  DotPrinter(out).print(graph);
  out << "}\n";
}

} // namespace ingot
