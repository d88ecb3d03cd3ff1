#include "ingot/Graph/Printer.h"

#include "Describe.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot {
namespace {

using llvm::formatv;

/// Constants of up to this many elements show them.
constexpr int64_t maxShownElements = 8;

std::string quoteText(StringRef text) {
  std::string result;
  llvm::raw_string_ostream out(result);
  out << '"';
  llvm::printEscapedString(text, out);
  out << '"';
  return result;
}

class AttributePrinter {
public:
  explicit AttributePrinter(raw_ostream &out) : out(out) {}

  void operator()(const op::Input &input) { item() << quoteText(input.name); }
  void operator()(const op::Output &output) { item() << quoteText(output.name); }
  void operator()(const op::Map &map) { item() << '{' << map.body << '}'; }
  void operator()(const op::Concat &concat) { item() << "axis=" << concat.axis; }
  void operator()(const op::Gather &gather) { item() << "axis=" << gather.axis; }
  void operator()(const op::MatMul &matMul) {
    printUnlessDefault("zeroPoint", matMul.inputZeroPoint, 0);
  }
  void operator()(const op::Result &result) { item() << "index=" << result.index; }
  void operator()(const op::Reshape &) {}
  void operator()(const op::Dequantize &) {}
  void operator()(const op::If &) {}

  void operator()(const op::Quantize &quantize) {
    if (quantize.rounding == op::Quantize::Rounding::Approximate)
      item() << "approximate";
  }

  void operator()(const op::Constant &constant) {
    if (constant.value.size() > maxShownElements)
      return;
    item() << '{';
    llvm::interleaveComma(getAllAxes(constant.value.size()), out,
                          [&](int64_t index) { out << constant.value.get(index); });
    out << '}';
  }

  void operator()(const op::View &view) {
    printUnlessDefault("start", view.start, 0);
    item() << "axes=" << toString(view.axes);
    printUnlessDefault("steps", view.steps, 1);
  }

  void operator()(const op::Pad &pad) {
    item() << "before=" << toString(pad.before) << " after=" << toString(pad.after)
           << " value=" << pad.value;
  }

  void operator()(const op::Scatter &scatter) {
    if (scatter.reduction)
      item() << getName(*scatter.reduction);
  }

  void operator()(const op::Reduce &reduce) {
    item() << getName(reduce.reduction) << " axes=" << toString(reduce.axes);
  }

  void operator()(const op::Scan &scan) {
    item() << getName(scan.reduction) << " axis=" << scan.axis;
  }

  void operator()(const op::ArgSort &sort) {
    item() << "axis=" << sort.axis << (sort.descending ? " descending" : "");
  }

  void operator()(const op::NonMaxSuppression &suppress) {
    item() << "capacity=" << suppress.capacity << (suppress.centered ? " centered" : "");
  }

  void operator()(const op::Conv &conv) {
    print(conv.window);
    printUnlessDefault("groups", conv.groups, 1);
    printUnlessDefault("zeroPoint", conv.inputZeroPoint, 0);
  }

  void operator()(const op::Pool &pool) {
    item() << getName(pool.reduction);
    print(pool.window);
  }

  void operator()(const op::Softmax &softmax) {
    item() << "axis=" << softmax.axis << (softmax.logarithm ? " log" : "");
  }

  void operator()(const op::Normalize &normalize) {
    item() << "from=" << normalize.firstAxis
           << " epsilon=" << Scalar(ElemType::F64, normalize.epsilon)
           << (normalize.center ? " centered" : "");
  }

  void operator()(const op::Loop &loop) {
    item() << "carried=" << loop.carriedCount << " maxTrips=" << loop.maxTrips;
  }

  void operator()(const op::Observe &observe) {
    item() << "slot=" << observe.slot;
    if (observe.channelAxis)
      item() << "channels=" << *observe.channelAxis;
  }

private:
  raw_ostream &item() { return out << separator; }

  void printUnlessDefault(StringRef name, int64_t value, int64_t defaultValue) {
    if (value != defaultValue)
      item() << name << '=' << value;
  }

  void printUnlessDefault(StringRef name, const Shape &values, int64_t defaultValue) {
    if (values != Shape(values.size(), defaultValue))
      item() << name << '=' << toString(values);
  }

  void print(const Window &window) {
    item() << "kernel=" << toString(window.kernel);
    printUnlessDefault("strides", window.strides, 1);
    printUnlessDefault("dilations", window.dilations, 1);
    if (window.hasPadding())
      item() << "pads=" << toString(window.padBefore) << toString(window.padAfter);
  }

  raw_ostream &out;
  llvm::ListSeparator separator{" "};
};

void printGraph(raw_ostream &out, const Graph &graph, unsigned indent) {
  llvm::DenseMap<const Node *, size_t> numbers;
  const std::vector<Node *> nodes = graph.nodes();
  for (const Node *node : nodes)
    numbers.try_emplace(node, numbers.size());
  for (const Node *node : nodes) {
    out.indent(indent) << '%' << numbers[node] << " = " << getName(node->op());
    llvm::ListSeparator comma(",");
    for (const Node *operand : node->operands())
      out << comma << " %" << numbers[operand];
    if (std::string attributes = describeAttributes(*node); !attributes.empty())
      out << ' ' << attributes;
    if (!node->hasResults())
      out << " : " << node->type();
    if (!node->origin.empty()) {
      out << "  // ";
      llvm::printEscapedString(toString(node->origin), out);
    }
    out << '\n';
    for (const Graph *body : node->bodies()) {
      out.indent(indent) << "{\n";
      printGraph(out, *body, indent + 2);
      out.indent(indent) << "}\n";
    }
  }
}

bool printsOwnType(const Expr &expr) {
  return expr.is(ScalarOp::Cast) || expr.is(ScalarOp::SaturatingCast) ||
         expr.is(ScalarOp::BitCast) || expr.is(ScalarOp::Lookup);
}

} // namespace

std::string describeAttributes(const Node &node) {
  std::string text;
  llvm::raw_string_ostream out(text);
  std::visit(AttributePrinter(out), node.op());
  return text;
}

raw_ostream &operator<<(raw_ostream &out, const Expr &expr) {
  const std::vector<Expr> order = expr.postOrder();
  llvm::DenseMap<const ExprNode *, int> uses;
  for (const Expr &each : order)
    for (const Expr &arg : each->args)
      ++uses[arg.get()];

  llvm::DenseMap<const ExprNode *, std::string> texts;
  int named = 0;
  for (const Expr &each : order) {
    std::string text;
    if (each.is(ScalarOp::Operand)) {
      text = formatv("${0}", each->index);
    } else if (each.is(ScalarOp::Literal)) {
      text = formatv("{0}", each->literal);
    } else if (each.is(ScalarOp::Index)) {
      text = formatv("index({0})", each->index);
    } else {
      auto args = llvm::map_range(each->args, [&](const Expr &arg) { return texts[arg.get()]; });
      text = formatv("{0}{1}({2})", getName(each->op),
                     printsOwnType(each) ? formatv("<{0}>", each.type()).str() : "", args);
      if (uses.lookup(each.get()) > 1) {
        out << 't' << named << " = " << text << "; ";
        text = formatv("t{0}", named++);
      }
    }
    texts[each.get()] = std::move(text);
  }
  return out << texts[expr.get()];
}

raw_ostream &operator<<(raw_ostream &out, const Graph &graph) {
  printGraph(out, graph, 0);
  return out;
}

} // namespace ingot
