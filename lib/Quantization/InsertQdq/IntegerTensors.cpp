#include "../ReluResidualTable.h"
#include "Plan.h"

#include "ingot/Graph/NodeTraits.h"
#include "ingot/Optimizer/Coefficients.h"

#include "llvm/ADT/IntEqClasses.h"

namespace ingot::qdq {
namespace {

/// Whether each element of the result is an element of an operand, or zero.
bool isMovement(const Node &node) {
  const auto *pad = node.as<op::Pad>();
  return !getMovedOperands(node).empty() && (!pad || pad->value.asDouble() == 0);
}

/// Whether rounding the argument to 8 bits costs about as much as rounding the result. That rules
/// out functions that are steep anywhere, and Gelu, whose arguments have long tails.
bool isLutAccurate(const Expr &body) {
  using enum ScalarOp;
  const bool isTanhGelu = body.contains(Tanh) && !body.is(Tanh);
  return !isTanhGelu && llvm::none_of(body.postOrder(), [](const Expr &e) {
    return llvm::is_contained(
               {Erf, Exp, Log, Sqrt, Pow, Sin, Cos, Floor, Ceil, RoundEven, Rem, Cast}, e->op) ||
           (e.is(Div) && !e->args[1].is(Literal));
  });
}

/// Finds, for each tensor, how it could be computed in integers if a consumer required that.
class IntegerProducerAnalysis {
public:
  IntegerProducerAnalysis(const Graph &graph, const QuantizationContext &context)
      : context(context) {
    for (Node *node : graph.nodes()) {
      int64_t depth = 0;
      for (const Node *operand : node->operands())
        depth = std::max(depth, depths.lookup(operand) + 1);
      depths[node] = depth;
      if (!canBeQuantized(node) || context.excludedNodes.contains(node) ||
          context.guards.singularArguments.contains(node))
        continue;
      if (std::optional<IntegerProducer> producer = findProducer(*node))
        producers[node] = std::move(*producer);
    }
  }

  IntegerProducer getProducer(Node *node, ElemType elem) const {
    IntegerProducer producer = producers.lookup(node);
    // An interpolated LUT is slower than float on a core that has an FPU.
    if (elem == ElemType::I16 && context.options.hasIntegerIo())
      producer = int16Luts.lookup_or(node, producer);
    else if (elem == ElemType::I16 && producer.kind == IntegerProducer::Lut)
      producer = {};
    producer.elem = elem;
    return producer;
  }

  bool feedsLayerIn(const Node *node, Precision precision) const {
    return llvm::any_of(node->users(), [&](const Node *user) {
      const Layer *layer = context.findLayer(user);
      return layer && layer->isStaticIn(precision) && user->operand(0) == node;
    });
  }

private:
  bool canBeQuantized(const Node *node) const {
    return context.profiled.contains(node) && !context.floatTensors.contains(node);
  }
  bool hasIntegerProducer(const Node *node) const { return producers.contains(node); }
  /// Whether reading it as integers needs no conversion from float that is not done anyway.
  bool isAvailableAsInteger(const Node *node) const {
    return hasIntegerProducer(node) || feedsLayerIn(node, Precision::Int8) ||
           feedsLayerIn(node, Precision::Int16);
  }

  std::optional<IntegerProducer> findProducer(Node &node) {
    if (node.is<op::Input>())
      return context.ioValueTypes.contains(&node)
                 ? std::optional(IntegerProducer{IntegerProducer::Arithmetic})
                 : std::nullopt;
    if (node.is<op::Map>())
      return matchMaps(node);
    if (const auto *softmax = node.as<op::Softmax>();
        softmax && !softmax->logarithm && context.ioValueTypes.lookup(&node) == ElemType::U8 &&
        hasIntegerProducer(node.operand(0)))
      return IntegerProducer{IntegerProducer::Lut, {node.operand(0)}, {&node}};
    if (!isMovement(node))
      return matchAccumulator(node);
    IntegerProducer producer = {IntegerProducer::Movement, {}, {&node}};
    llvm::copy_if(node.operands(), std::back_inserter(producer.sources),
                  [&](const Node *part) { return hasIntegerProducer(part); });
    return producer.sources.empty() ? std::nullopt : std::optional(producer);
  }

  /// For a node that becomes an I32 accumulator.
  std::optional<IntegerProducer> matchAccumulator(Node &node) const {
    if (const Layer *layer = context.findLayer(&node))
      return layer->isStatic() ? std::optional(IntegerProducer{.kind = IntegerProducer::Arithmetic,
                                                               .layer = &node})
                               : std::nullopt;
    if (isSum(&node) && hasIntegerProducer(node.operand(0)) &&
        !context.excludedNodes.contains(&node))
      return IntegerProducer{IntegerProducer::Arithmetic, {node.operand(0)}, {&node}};
    return std::nullopt;
  }

  /// Takes as many of the Maps above `node` as one integer expression can do.
  std::optional<IntegerProducer> matchMaps(Node &node) {
    for (size_t limit = SIZE_MAX; limit > 0;) {
      MapChain chain = MapChain::collect(&node, [&](const MapChain &partial, const Node &map) {
        return partial.maps.size() < limit && partial.owns(map) &&
               !context.excludedNodes.contains(&map);
      });
      if (chain.maps.empty())
        break;
      if (std::optional<IntegerProducer> producer = matchLinear(chain, node))
        return producer;
      if (chain.variables().size() == 1)
        return matchUnary(chain);
      limit = chain.maps.size() - 1;
    }
    return std::nullopt;
  }

  std::optional<IntegerProducer> matchUnary(const MapChain &chain) {
    Node *x = chain.variables().front();
    // A function that no LUT computes is part of its layer's epilogue, and stores no float tensor.
    std::optional<IntegerProducer> epilogue = chain.owns(*x) ? matchAccumulator(*x) : std::nullopt;
    std::optional<ReluResidualTable> residual =
        epilogue ? ReluResidualTable::match(chain) : std::nullopt;
    if (residual)
      epilogue->minScale = residual->minScale();
    else if (epilogue)
      epilogue->layer = nullptr;
    const IntegerProducer lut = {
        IntegerProducer::Lut, {x}, {chain.maps.begin(), chain.maps.end()}, chain};
    const bool hasOneArgument = chain.leaves.size() == 1 && hasIntegerProducer(x);
    const bool isAccurate = hasOneArgument && isLutAccurate(chain.body);
    if (isAccurate || (hasOneArgument && residual))
      int16Luts[chain.maps.front()] = lut;
    // Without a residual table an epilogue is in float, which integer inputs and outputs avoid.
    if (epilogue && context.lutDisabledNodes.contains(chain.maps.front()) &&
        (residual || !context.options.hasIntegerIo()))
      return epilogue;
    return isAccurate ? lut : epilogue;
  }

  std::optional<IntegerProducer> matchLinear(const MapChain &chain, const Node &result) const {
    SmallVector<Node *> leaves = chain.variables();
    std::optional<LinearForm> form = leaves.empty() ? std::nullopt : LinearForm::match(chain);
    if (!form)
      return std::nullopt;
    const bool isProduct =
        llvm::any_of(form->terms, [](const auto &term) { return term.factors.size() > 1; });
    // Only a gate that is shared by many elements, as in squeeze-excite, is worth keeping integer.
    if (isProduct && (form->terms.size() > 1 || leaves.front()->size() == leaves.back()->size()))
      return std::nullopt;

    // One accumulator at most is read directly: the last to be ready.
    Node *direct = nullptr;
    for (Node *leaf : leaves)
      if (!isProduct && chain.owns(*leaf) && leaf->shape() == result.shape() &&
          matchAccumulator(*leaf) && depths.at(leaf) > depths.lookup(direct))
        direct = leaf;
    IntegerProducer producer = {IntegerProducer::Arithmetic};
    if (direct) {
      producer = *matchAccumulator(*direct);
      llvm::erase(leaves, direct);
      const Tensor one(Scalar(ElemType::F64, 1));
      if (llvm::none_of(form->terms, [&](const auto &term) {
            return term.factors[0] == direct && term.coefficient == one;
          }))
        producer.layer = nullptr;
    } else if (llvm::none_of(leaves, [&](Node *leaf) { return hasIntegerProducer(leaf); })) {
      return std::nullopt;
    }
    if (!llvm::all_of(leaves, [&](Node *leaf) { return isAvailableAsInteger(leaf); }))
      return std::nullopt;
    producer.sources.append(leaves);
    producer.consumers.append(chain.maps);
    producer.chain = chain;
    return producer;
  }

  const QuantizationContext &context;
  llvm::DenseMap<const Node *, int64_t> depths;
  llvm::DenseMap<const Node *, IntegerProducer> producers, int16Luts;
};

} // namespace

bool isSum(const Node *node) { return getReductionKind(*node) == ReductionKind::Sum; }

bool readsDequantized(const Node &user, const IntegerProducer &tensor,
                      const QuantizationContext &context) {
  const Layer *layer = context.findLayer(&user);
  const bool needsMoreBits =
      user.is<op::Output>() || (layer && (layer->isQuantizable || layer->isExcluded));
  return tensor.kind != IntegerProducer::Float && !needsMoreBits;
}

IntegerTensors findIntegerTensors(const Graph &graph, const QuantizationContext &context) {
  const IntegerProducerAnalysis analysis(graph, context);
  const std::vector<Node *> nodes = graph.nodes();
  llvm::DenseMap<const Node *, ElemType> types;
  auto require = [&](const Node *node, bool isInt16) {
    ElemType &type = types.try_emplace(node, ElemType::U8).first->second;
    type = isInt16 ? ElemType::I16 : type;
  };
  for (Node *node : llvm::reverse(nodes)) {
    if (context.ioValueTypes.contains(node))
      require(node, context.ioValueTypes.at(node) == ElemType::I16);
    for (Precision precision : {Precision::Int8, Precision::Int16})
      if (analysis.feedsLayerIn(node, precision))
        require(node, precision == Precision::Int16);
    if (!types.contains(node))
      continue;
    require(node, context.int16Tensors.contains(node));
    const IntegerProducer producer = analysis.getProducer(node, types.at(node));
    // A skip connection that an int8 layer reads stays in 8 bits, or one promotion would widen the
    // whole residual stream.
    for (const Node *source : producer.sources)
      require(source,
              producer.elem == ElemType::I16 && !(producer.kind == IntegerProducer::Arithmetic &&
                                                  analysis.feedsLayerIn(source, Precision::Int8)));
  }
  IntegerTensors tensors;
  for (Node *node : nodes)
    if (types.contains(node))
      tensors[node] = analysis.getProducer(node, types.at(node));
  for (ArrayRef<Node *> group : groupByMovement(tensors))
    if (llvm::any_of(group, [&](Node *node) { return tensors[node].elem == ElemType::I16; }))
      for (Node *node : group)
        tensors[node].elem = ElemType::I16;
  return tensors;
}

std::vector<SmallVector<Node *>> groupByMovement(const IntegerTensors &tensors) {
  llvm::IntEqClasses groupIds(tensors.size());
  auto getIndex = [&](Node *node) { return tensors.find(node) - tensors.begin(); };
  for (const auto &[node, producer] : tensors)
    if (producer.kind == IntegerProducer::Movement)
      for (Node *source : producer.sources)
        groupIds.join(getIndex(node), getIndex(source));
  groupIds.compress();
  std::vector<SmallVector<Node *>> groups(groupIds.getNumClasses());
  for (Node *node : tensors.keys())
    groups[groupIds[getIndex(node)]].push_back(node);
  return groups;
}

} // namespace ingot::qdq
