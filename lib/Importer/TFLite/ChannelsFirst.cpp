#include "ChannelsFirst.h"

#include "Common/Compositions/Layout.h"

namespace ingot::importer::tflite {
namespace {

constexpr int64_t imageRank = 4;
/// Each also maps an axis of its result to the axis of its operand.
constexpr int64_t channelsFirstOrder[] = {0, 3, 1, 2}, channelsLastOrder[] = {0, 2, 3, 1};

/// Unlike matchTranspose(), this tells axes of extent 1 apart.
bool isTranspose(const Node &node, ShapeRef order) {
  return matchTranspose(node) && ShapeRef(node.as<op::View>()->axes) == order;
}

bool isChannelsLast(const Node *node) { return isTranspose(*node, channelsLastOrder); }

/// The NCHW form of an operand that broadcasts to an NHWC result.
Node *convertOperand(Builder &b, Node *x) {
  if (isChannelsLast(x))
    return x->operand(0);
  if (x->rank() == 0)
    return x;
  return transposeToChannelsFirst(
      b, compose::reshapeAxes(b, x, 0, 0, Shape(imageRank - x->rank(), 1)));
}

/// The operation on NCHW operands that gives the NCHW form of the node, if there is one.
std::optional<Op> convertOperation(const Node &node) {
  auto convertAxis = [](int64_t axis) { return channelsLastOrder[axis]; };
  auto convertList = [](ShapeRef values) { return permute(values, channelsFirstOrder); };
  if (const auto *map = node.as<op::Map>(); map && !map->body.contains(ScalarOp::Index))
    return node.op();
  if (node.is<op::Quantize>() || node.is<op::Dequantize>())
    return node.op();
  if (const auto *concat = node.as<op::Concat>())
    return op::Concat{convertAxis(concat->axis)};
  if (const auto *pad = node.as<op::Pad>())
    return op::Pad{convertList(pad->before), convertList(pad->after), pad->value};
  if (const auto *reduce = node.as<op::Reduce>()) {
    Shape axes = llvm::map_to_vector<6>(reduce->axes, convertAxis);
    llvm::sort(axes);
    return op::Reduce{reduce->reduction, axes};
  }
  if (const auto *view = node.as<op::View>(); view && view->axes == getAllAxes(imageRank))
    return op::View{convertList(view->start), view->axes, convertList(view->steps)};
  return std::nullopt;
}

/// Whether the node is among the last few maps, conversions and pads before a layer.
bool preparesLayerInput(const Node *node) {
  constexpr int maxChainLength = 8;
  auto isPreparation = [](const Node *step) {
    return step && (step->is<op::Map>() || step->is<op::Quantize>() || step->is<op::Dequantize>() ||
                    step->is<op::Pad>());
  };
  auto isLayerOperand = [](const Node *user) { return isTranspose(*user, channelsFirstOrder); };
  for (int length = 0; length < maxChainLength && isPreparation(node); ++length) {
    if (llvm::any_of(node->users(), isLayerOperand))
      return true;
    node = node->getSingleUser();
  }
  return false;
}

/// The nodes before the first layer are converted too, so that they write that layer's padded
/// input.
bool shouldConvert(const Node &node) {
  return node.rank() == imageRank &&
         (llvm::any_of(node.operands(), isChannelsLast) || preparesLayerInput(&node));
}

Node *rewriteNode(Builder &b, Node &node) {
  if (isChannelsLast(&node)) {
    // The operand's name, if it has only a role, is that of an inner value of this operator.
    Node &source = *node.operand(0);
    const bool isInner = source.tensorName.empty() ||
                         StringRef(source.tensorName).starts_with(node.tensorName + "#");
    if (isInner && !node.tensorName.empty() && !source.constant())
      source.tensorName = std::exchange(node.tensorName, "");
    return nullptr;
  }
  if (isTranspose(node, channelsFirstOrder) && isChannelsLast(node.operand(0)))
    return node.operand(0)->operand(0);
  const std::optional<Op> operation = shouldConvert(node) ? convertOperation(node) : std::nullopt;
  if (!operation)
    return nullptr;
  auto operands =
      llvm::map_to_vector(node.operands(), [&](Node *x) { return convertOperand(b, x); });
  Node *converted =
      b.add(*operation, operands, {node.elem(), permute(node.shape(), channelsFirstOrder)});
  converted->tensorName = std::exchange(node.tensorName, "");
  return transposeToChannelsLast(b, converted);
}

} // namespace

Node *transposeToChannelsFirst(Builder &b, Node *x) { return b.transpose(x, channelsFirstOrder); }

Node *transposeToChannelsLast(Builder &b, Node *x) { return b.transpose(x, channelsLastOrder); }

void propagateChannelsFirst(Graph &graph) { rewriteNodes(graph, rewriteNode); }

} // namespace ingot::importer::tflite
