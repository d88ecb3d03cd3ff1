#include "ingot/Lowering/Lowering.h"

#include "Kernels/Contractions.h"
#include "Placement.h"
#include "ProgramPasses.h"

#include "ingot/Graph/IoSlots.h"
#include "ingot/Graph/RandomSeed.h"
#include "ingot/IR/Verifier.h"
#include "ingot/Support/Error.h"

namespace ingot {
namespace {

/// The number of an ArgSort's leading indices that are read.
int64_t countIndicesRead(const Node &sort, int64_t axis) {
  int64_t count = 0;
  for (const Node *user : sort.users()) {
    const auto *view = user->as<op::View>();
    if (!view)
      return sort.dim(axis);
    int64_t last = view->start[axis];
    for (auto [extent, sourceAxis, step] : llvm::zip_equal(user->shape(), view->axes, view->steps))
      last += sourceAxis == axis && step > 0 ? (extent - 1) * step : 0;
    count = std::max(count, last + 1);
  }
  return std::min(count, sort.dim(axis));
}

/// Whether the first operand has its own buffer, which nothing else reads.
bool canOverwriteOperand(const Node &node) {
  const Node &x = *node.operand(0);
  return x.getSingleUser() && (x.is<op::Map>() || x.is<op::MatMul>());
}

/// Whether `earlier` has every kernel that reads the memory of `value`, apart from `exception`.
bool isReadOnlyBy(const Node &value, ArrayRef<Node *> earlier, const Node *exception,
                  const FusionPlan &fusion) {
  return llvm::all_of(value.users(), [&](const Node *user) {
    if (user->is<op::Reshape>() || user->is<op::View>())
      return isReadOnlyBy(*user, earlier, nullptr, fusion);
    // Other users may alias the value, or cache a packed copy of it.
    const bool readsImmediately = user->is<op::Map>() || user->is<op::Reduce>() ||
                                  user->is<op::Gather>() ||
                                  (user->is<op::MatMul>() && user->operand(1) != &value);
    const Node *stored = user;
    while (fusion.isFusedIntoUser(*stored))
      stored = stored->getSingleUser();
    return user == exception || (readsImmediately && llvm::is_contained(earlier, stored));
  });
}

/// Whether a loop body can overwrite carried value `index`, because nothing reads it afterwards.
bool canUpdateInPlace(const Graph &body, int64_t index, const FusionPlan &fusion) {
  const Node *next = body.outputs()[index]->operand(0);
  std::vector<Node *> earlier = body.nodes();
  earlier.erase(llvm::find(earlier, next), earlier.end());
  return next->is<op::Map>() && isReadOnlyBy(*body.inputs()[index], earlier, next, fusion);
}

/// Walks a graph in order. Each node gets a view and, unless addressing is enough, kernels.
class GraphLowering {
public:
  GraphLowering(ProgramBuilder &builder, const FusionPlan &fusion,
                const ConvAlgorithms &convAlgorithms)
      : builder(builder), fusion(fusion), convAlgorithms(convAlgorithms),
        placement(builder, convAlgorithms) {}

  void lowerEntry(const Graph &graph) {
    SmallVector<BufferView> inputs, outputs;
    for (const IoSlot &slot : getIoSlots(graph)) {
      if (slot.kind == IoSlot::Kind::Input)
        inputs.push_back(builder.addIoBuffer(Buffer::Kind::Input, slot.type));
      else if (slot.kind == IoSlot::Kind::RandomSeed)
        values[findRandomSeed(graph)] = builder.addIoBuffer(Buffer::Kind::Input, slot.type);
      else if (slot.kind == IoSlot::Kind::Output)
        outputs.push_back(builder.addIoBuffer(Buffer::Kind::Output, slot.type));
      else
        runtimeShapes[graph.outputs()[slot.index]] =
            builder.addIoBuffer(Buffer::Kind::Output, slot.type);
    }
    lowerGraph(graph, inputs, outputs);
  }

private:
  void lowerGraph(const Graph &graph, ArrayRef<BufferView> inputs, ArrayRef<BufferView> outputs) {
    for (auto [input, view] : llvm::zip_equal(graph.inputs(), inputs))
      values[input] = view;
    for (auto [output, view] : llvm::zip_equal(graph.outputs(), outputs))
      placement.bindOutput(*output, view);
    for (const Node *node : graph.nodes()) {
      if (node->is<op::Input>() || fusion.isFusedIntoUser(*node))
        continue;
      const Node &root = fusion.getRoot(*node);
      builder.origin = root.origin;
      mergeOrigin(builder.origin, node->origin);
      if (builder.origin.empty() && !node->operands().empty())
        builder.origin = node->operand(0)->origin;
      CrashContext context("lowering " + toString(builder.origin));
      const bool hasEffect =
          node->hasResults() || node->is<op::Output>() || node->is<op::Scatter>();
      BufferView value =
          node->size() == 0 && !hasEffect
              ? builder.addTemporary(node->type())
              : std::visit([&](const auto &op) { return lower(root, op); }, root.op());
      values[node] = std::move(value);
    }
  }

  BufferView getOperandView(const Node &node, size_t index = 0) const {
    return values.at(node.operand(index));
  }

  /// The body and operands of `map` as an epilogue, in which `fused` is the algorithm's value.
  Epilogue convertMap(const Node &map, const Node *fused) {
    Epilogue epilogue;
    SmallVector<int64_t> operandIndices;
    for (const Node *input : map.operands()) {
      operandIndices.push_back(std::ssize(epilogue.operands));
      if (input != fused)
        epilogue.operands.push_back(values.at(input).broadcastTo(map.shape()));
    }
    Expr body = map.as<op::Map>()->body;
    llvm::DenseMap<std::pair<int64_t, ElemType>, int64_t> coordinateIndices;
    for (const Expr &e : body.postOrder()) {
      if (e.is(ScalarOp::Index) &&
          coordinateIndices.try_emplace({e->index, e.type()}, epilogue.operands.size()).second)
        epilogue.operands.push_back(BufferView::makeCoordinate({e.type(), map.shape()}, e->index));
    }
    epilogue.body = body.rewrite([&](const Expr &e) {
      if (e.is(ScalarOp::Index))
        return Expr::operand(coordinateIndices.at({e->index, e.type()}), e.type());
      if (!e.is(ScalarOp::Operand))
        return e;
      bool isFused = map.operand(e->index) == fused;
      return Expr::operand(isFused ? std::ssize(epilogue.operands) : operandIndices[e->index],
                           e.type());
    });
    return epilogue;
  }

  /// The epilogue of the kernel of `node`: the map that is fused into it, or a plain store.
  Epilogue buildEpilogue(const Node &node, ShapeRef order, bool mustBeContiguous) {
    const Node *map = fusion.getEpilogue(node);
    if (!map)
      return Epilogue::makeStore(placement.getDestination(node, order, mustBeContiguous));
    Epilogue epilogue = convertMap(*map, &node);
    epilogue.output = placement.getDestination(*map, order, mustBeContiguous);
    return epilogue;
  }

  /// The axis order of the largest operand that is computed at run time.
  Shape getDominantOrder(const Node &node) const {
    Shape order = getAllAxes(node.rank());
    int64_t maxSize = 0;
    for (const Node *input : node.operands()) {
      BufferView distinct = values.at(input).dropBroadcast();
      bool isFullSize = node.is<op::Concat>() || distinct.size() == node.size();
      if (isFullSize && input->rank() == node.rank() && !input->constant() &&
          distinct.size() > maxSize) {
        maxSize = distinct.size();
        order = distinct.getAxisOrder();
      }
    }
    return order;
  }

  /// The first operand of a Conv or Pool, with its halo. A copy, if needed, is laid out in `order`.
  BufferView getPaddedInput(const Node &node, ShapeRef order) {
    std::optional<Halo> halo = placement.getRequiredHalo(node);
    return halo ? placement.getPadded(*node.operand(0), getOperandView(node), *halo, order)
                : getOperandView(node);
  }

  /// Inputs are bound beforehand, and the graph passes remove the other ops.
  template <typename Op> BufferView lower(const Node &, const Op &) {
    llvm_unreachable("not a legal node");
  }

  BufferView lower(const Node &, const op::Constant &constant) {
    return builder.addConstant(constant.value);
  }

  BufferView lower(const Node &node, const op::Output &) {
    BufferView destination = placement.getDestination(node, {}, /*mustBeContiguous=*/false);
    builder.addCopy(getOperandView(node), destination);
    if (auto found = runtimeShapes.find(&node); found != runtimeShapes.end())
      builder.addCopy(getOperandView(node, 1), found->second);
    return destination;
  }

  BufferView lower(const Node &node, const op::Map &) {
    Epilogue epilogue = convertMap(node, nullptr);
    epilogue.output =
        placement.getDestination(node, getDominantOrder(node), /*mustBeContiguous=*/false);
    for (BufferView &view : epilogue.operands)
      if (view.isConstant())
        view = builder.makeDense(view, epilogue.output.getAxisOrder());
    builder.addElementwise(algorithm::Map{}, {}, epilogue);
    return epilogue.output;
  }

  BufferView lower(const Node &node, const op::Reshape &) {
    BufferView x = getOperandView(node);
    if (std::optional<BufferView> reshaped = x.tryReshape(node.shape()))
      return *reshaped;
    // The copy goes directly to the destination, if that can be addressed with the shape of x.
    BufferView result =
        placement.getDestination(node, getAllAxes(node.rank()), /*mustBeContiguous=*/false);
    if (std::optional<BufferView> target = result.tryReshape(x.shape))
      builder.addCopy(x, *target);
    else
      builder.addCopy(*builder.makeRowMajor(x).tryReshape(node.shape()), result);
    return result;
  }

  BufferView lower(const Node &node, const op::View &view) {
    BufferView x = getOperandView(node);
    return {x.buffer, x.elem, x.offset + computeOffset(view.start, x.strides), node.shape(),
            view.computeStrides(x.strides)};
  }

  BufferView lower(const Node &node, const op::Concat &concat) {
    BufferView result =
        placement.getDestination(node, getDominantOrder(node), /*mustBeContiguous=*/false);
    int64_t start = 0;
    for (const Node *part : node.operands()) {
      builder.addCopy(values.at(part), result.slice(concat.axis, start, part->dim(concat.axis)));
      start += part->dim(concat.axis);
    }
    return result;
  }

  BufferView lower(const Node &node, const op::Pad &) {
    Shape order = Placement::prefersChannelsLast(node) ? getChannelsLastOrder(node.rank())
                                                       : getOperandView(node).getAxisOrder();
    return placement.getPadded(*node.operand(0), getOperandView(node),
                               *placement.getRequiredHalo(node), order);
  }

  BufferView lower(const Node &node, const op::Gather &gather) {
    BufferView data = getOperandView(node), indices = getOperandView(node, 1);
    algorithm::Gather plan = {.extent = data.shape[gather.axis], .checksBounds = true};
    if (const Tensor *constant = node.operand(1)->constant())
      plan.checksBounds =
          llvm::any_of(constant->toInts(), [&](int64_t i) { return i < 0 || i >= plan.extent; });
    Shape order = indices.rank() == 1 ? data.getAxisOrder() : getAllAxes(node.rank());
    Epilogue epilogue = buildEpilogue(node, order, /*mustBeContiguous=*/false);
    // If most of the data is read, it pays to lay it out so that whole vectors share an index.
    if (node.rank() > 0 && 2 * node.size() >= data.size()) {
      int64_t inner = epilogue.output.getAxisOrder().back();
      if (inner < gather.axis || inner >= gather.axis + indices.rank())
        data = builder.makeContiguous(
            data, getOrderWithAxisLast(data.rank(),
                                       inner < gather.axis ? inner : inner + 1 - indices.rank()));
    }
    plan.stride = data.strides[gather.axis];
    data = data.removeAxis(gather.axis);
    for (int64_t extent : llvm::reverse(indices.shape))
      data = data.insertAxis(gather.axis, extent, 0);
    while (indices.rank() < node.rank() - gather.axis)
      indices = indices.insertAxis(indices.rank(), 1, 0);
    builder.addElementwise(
        plan,
        {{OperandName::Input, data}, {OperandName::Indices, indices.broadcastTo(node.shape())}},
        epilogue);
    return epilogue.output;
  }

  void addScatter(algorithm::Scatter plan, const BufferView &indices, BufferView updates,
                  BufferView target) {
    mergeAxes({&updates, &target}, 1, target.rank() - 1);
    builder.addKernel(
        {.algorithm = plan,
         .operands = {{OperandName::Indices, indices}, {OperandName::Updates, updates}},
         .epilogue = Epilogue::makeStore(target)});
  }

  BufferView lower(const Node &node, const op::Scatter &op) {
    BufferView result =
        placement.getDestination(node, getAllAxes(node.rank()), /*mustBeContiguous=*/false);
    builder.addCopy(getOperandView(node), result);
    addScatter({op.reduction}, getOperandView(node, 1), getOperandView(node, 2), result);
    return result;
  }

  BufferView lower(const Node &node, const op::Reduce &reduce) {
    const Node *prologue = fusion.getPrologue(node);
    BufferView x = getOperandView(prologue ? *prologue : node);
    Expr term = prologue ? prologue->as<op::Map>()->body : Expr::operand(0, x.elem);
    Epilogue epilogue = buildEpilogue(node, x.getAxisOrder(), /*mustBeContiguous=*/true);
    for (int64_t axis : reduce.axes)
      x = x.insertAxis(x.rank(), x.shape[axis], x.strides[axis]).slice(axis, 0, 1);
    builder.addReduce({reduce.reduction, term}, x, epilogue);
    return epilogue.output;
  }

  BufferView lower(const Node &node, const op::Pool &pool) {
    BufferView x = getPaddedInput(node, getOperandView(node).getAxisOrder());
    Epilogue epilogue = buildEpilogue(node, x.getAxisOrder(), /*mustBeContiguous=*/true);
    builder.addReduce({pool.reduction, Expr::operand(0, x.elem)},
                      makeWindowView(x, pool.window, ShapeRef(node.shape()).drop_front(2)),
                      epilogue);
    return epilogue.output;
  }

  BufferView lowerRowwise(const Node &node, int64_t axis, Algorithm algorithm) {
    Shape order = getOrderWithAxisLast(node.rank(), axis);
    BufferView x = builder.makeContiguous(getOperandView(node), order);
    Epilogue epilogue = buildEpilogue(node, order, /*mustBeContiguous=*/true);
    OperandList operands = {{OperandName::Input, x}};
    if (node.is<op::Softmax>())
      operands.push_back({OperandName::Exponentials,
                          !fusion.getEpilogue(node)   ? epilogue.output
                          : canOverwriteOperand(node) ? x
                                                      : builder.addTemporary(node.type(), order)});
    builder.addRowwise(axis, std::move(algorithm), std::move(operands), epilogue);
    return epilogue.output;
  }

  BufferView lower(const Node &node, const op::Scan &scan) {
    BufferView x = getOperandView(node);
    Epilogue epilogue = buildEpilogue(node, x.getAxisOrder(), /*mustBeContiguous=*/true);
    builder.addRowwise(scan.axis, algorithm::Scan{scan.reduction}, {{OperandName::Input, x}},
                       epilogue);
    return epilogue.output;
  }
  BufferView lower(const Node &node, const op::ArgSort &sort) {
    return lowerRowwise(node, sort.axis,
                        algorithm::ArgSort{sort.descending, countIndicesRead(node, sort.axis)});
  }
  BufferView lower(const Node &node, const op::Softmax &softmax) {
    return lowerRowwise(node, softmax.axis, algorithm::Softmax{softmax.logarithm});
  }
  BufferView lower(const Node &node, const op::Normalize &norm) {
    return lowerRowwise(node, node.rank() - 1, algorithm::Normalize{norm.epsilon, norm.center});
  }

  BufferView lower(const Node &node, const op::Conv &) {
    const Shape order = getChannelsLastOrder(node.rank());
    BufferView x = builder.makeContiguous(getPaddedInput(node, order), order);
    Epilogue epilogue = buildEpilogue(node, order, /*mustBeContiguous=*/true);
    lowerConv(builder, node, convAlgorithms.at(&node), x, getOperandView(node, 1), epilogue);
    return epilogue.output;
  }

  BufferView lower(const Node &node, const op::MatMul &) {
    Epilogue epilogue = buildEpilogue(node, getAllAxes(node.rank()), /*mustBeContiguous=*/true);
    lowerMatMul(builder, node, getOperandView(node), getOperandView(node, 1), epilogue);
    return epilogue.output;
  }

  BufferView lower(const Node &node, const op::Observe &observe) {
    BufferView x = getOperandView(node);
    BufferView rows =
        x.transpose(observe.channelAxis ? getOrderWithAxisLast(x.rank(), *observe.channelAxis)
                                        : x.getAxisOrder());
    builder.addInstruction({Observation{.slot = observe.slot,
                                        .channels = observe.channelAxis ? rows.shape.back() : 1,
                                        .values = builder.makeRowMajor(rows)}});
    return x;
  }

  SmallVector<BufferView> getOperandViews(const Node &node, size_t first) const {
    return llvm::map_to_vector(node.operands().drop_front(first),
                               [&](const Node *n) { return values.at(n); });
  }

  /// The destination that its users prefer for one of a node's results.
  BufferView getResultDestination(const Node &node, int64_t index, const TensorType &type) {
    for (const Node *user : node.users())
      if (user->as<op::Result>()->index == index && type.size() > 0)
        return placement.getDestination(*user, getAllAxes(type.rank()), /*mustBeContiguous=*/true);
    return builder.addTemporary(type);
  }

  BufferView lower(const Node &node, const op::NonMaxSuppression &nms) {
    const Node &scores = *node.operand(1);
    const BufferView count = getResultDestination(node, 0, {ElemType::I64, {}});
    const BufferView rows = getResultDestination(
        node, 1, {ElemType::I64, {scores.dim(0) * scores.dim(1) * nms.capacity, 3}});
    results[&node] = {count, rows};
    const algorithm::NonMaxSuppression plan = {.centered = nms.centered,
                                               .treeFanout = builder.target.costs.scoreTreeFanout};
    const int64_t lanes = builder.target.hardware.getLaneCount(ElemType::F32);
    const TensorType tree = {ElemType::I32, {llvm::sum_of(plan.getTreeLevels(scores.dim(2)))}},
                     selected = {ElemType::F32,
                                 {plan.fieldsPerBox, roundUp(nms.capacity, lanes) + lanes}};
    builder.addKernel(
        {.algorithm = plan,
         .operands = {{OperandName::Boxes, getOperandView(node, 0)},
                      {OperandName::Scores,
                       builder.makeContiguous(getOperandView(node, 1), getAllAxes(3))},
                      {OperandName::MaxBoxesPerClass, getOperandView(node, 2)},
                      {OperandName::IouThreshold, getOperandView(node, 3)},
                      {OperandName::ScoreThreshold, getOperandView(node, 4)},
                      {OperandName::SelectedCount, count},
                      {OperandName::ScoreTree, builder.addTemporary(tree)},
                      {OperandName::SelectedBoxes, builder.addTemporary(selected)}},
         .epilogue = Epilogue::makeStore(rows)});
    return {};
  }

  BufferView lower(const Node &node, const op::If &branch) {
    SmallVector<BufferView> outputs;
    for (auto [index, output] : llvm::enumerate(branch.thenBody->outputs()))
      outputs.push_back(getResultDestination(node, index, output->type()));
    auto lowerBranch = [&](const Graph &body) {
      return builder.buildRegion([&] { lowerGraph(body, getOperandViews(node, 1), outputs); });
    };
    builder.addInstruction({If{.condition = getOperandView(node),
                               .thenRegion = lowerBranch(*branch.thenBody),
                               .elseRegion = lowerBranch(*branch.elseBody)}});
    results[&node] = std::move(outputs);
    return {};
  }

  BufferView lower(const Node &node, const op::Loop &loop) {
    BufferView tripCount = builder.addTemporary({ElemType::I64, {}}),
               condition = builder.addTemporary({ElemType::Bool, {}});
    Expr trip = Expr::operand(0, ElemType::I64);
    auto updateCondition = [&](const BufferView &bodyCondition) {
      builder.addMap((trip < Expr::operand(1, ElemType::I64)) & Expr::operand(2, ElemType::Bool),
                     {tripCount, getOperandView(node), bodyCondition}, condition);
    };
    builder.addFill(tripCount, Scalar(ElemType::I64, 0));
    updateCondition(getOperandView(node, 1));

    SmallVector<BufferView> inputs = getOperandViews(node, 1),
                            loopResults = {inputs[0] = tripCount};
    auto outputs = llvm::map_to_vector(
        loop.body->outputs(), [&](const Node *n) { return builder.addTemporary(n->type()); });
    // A transposed value that every iteration reads is made dense once.
    for (BufferView &invariant : llvm::drop_begin(inputs, loop.carriedCount + 1))
      if (invariant.rank() > 1 && !invariant.isContiguousAlong(invariant.rank() - 1))
        invariant = builder.makeDense(invariant);
    for (int64_t i = 1; i < std::ssize(outputs); ++i) {
      TensorType type = {outputs[i].elem, outputs[i].shape};
      if (i <= loop.carriedCount) {
        loopResults.push_back(getResultDestination(node, i, type));
        builder.addCopy(std::exchange(inputs[i], loopResults[i]), loopResults[i]);
        if (canUpdateInPlace(*loop.body, i, fusion))
          outputs[i] = loopResults[i];
      } else {
        type.shape.insert(type.shape.begin(), loop.maxTrips);
        loopResults.push_back(getResultDestination(node, i, type));
        builder.addFill(loopResults[i], Scalar(type.elem, 0));
      }
    }

    Region body = builder.buildRegion([&] {
      lowerGraph(*loop.body, inputs, outputs);
      builder.origin = node.origin;
      for (int64_t i = 1; i < std::ssize(outputs); ++i) {
        if (i <= loop.carriedCount)
          builder.addCopy(outputs[i], loopResults[i]);
        else
          addScatter({std::nullopt, RunStatus::TooManyIterations}, tripCount.insertAxis(0, 1, 0),
                     outputs[i].insertAxis(0, 1, 0), loopResults[i]);
      }
      builder.addMap(trip + 1, tripCount, tripCount);
      updateCondition(outputs[0]);
    });
    builder.addInstruction({While{.condition = condition, .body = std::move(body)}});
    results[&node] = std::move(loopResults);
    return {};
  }

  BufferView lower(const Node &node, const op::Result &result) {
    return results.at(node.operand(0))[result.index];
  }

  ProgramBuilder &builder;
  const FusionPlan &fusion;
  const ConvAlgorithms &convAlgorithms;
  Placement placement;
  llvm::DenseMap<const Node *, BufferView> values, runtimeShapes;
  llvm::DenseMap<const Node *, SmallVector<BufferView>> results;
};

} // namespace

Program lowerToProgram(const Graph &graph, const FusionPlan &fusion, const TargetInfo &target,
                       SelectionGoal goal) {
  Program program;
  ProgramBuilder builder(program, target, goal);
  const ConvAlgorithms convAlgorithms = builder.costModel.selectConvAlgorithms(graph);
  GraphLowering(builder, fusion, convAlgorithms).lowerEntry(graph);
  if (target.costs.promotesNarrowIntegers)
    widenIntegers(program);
  if (target.hardware.vectorBytes == 0)
    copyByWords(program);
  abortIfInvalid(verify(program), "lowering");
  return program;
}

} // namespace ingot
