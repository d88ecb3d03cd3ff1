// Chooses one scale and zero point for each group of tensors that data movement connects. Only the
// members that are computed with determine it, since clipping commutes with movement.
#include "ChannelSlots.h"
#include "Equalization.h"
#include "Weights.h"

#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Optimizer/Coefficients.h"

#include "llvm/ADT/Sequence.h"

namespace ingot::qdq {
namespace {

/// A predicted SQNR below 20 dB calls for more bits.
constexpr double maxLocalNoise = 0.01;
/// Below 30 dB, a LUT is replaced by an epilogue with a scale for each channel.
constexpr double maxLutNoise = 0.001;

/// Whether many values lie far below the rest, where `scale` rounds them all to zero. Scores
/// with an added mask are an example: their noise is small only relative to the mask.
bool hasUnderflowingMode(const Histogram &histogram, double scale) {
  constexpr int32_t gap = 7 * Histogram::binsPerOctave;
  std::map<int32_t, double> magnitudes;
  double total = 0, below = 0;
  for (auto [bin, count] : histogram.counts)
    if (bin != 0) {
      magnitudes[std::abs(bin)] += count;
      total += count;
    }
  int32_t previous = 0;
  for (auto [bin, count] : magnitudes) {
    if (below > total / 4 && bin - previous > gap && Histogram::getEdges(previous).max < scale)
      return true;
    below += count;
    previous = bin;
  }
  return false;
}

/// Drops the ends of a LUT's domain over which its result no longer changes.
Range trimRange(Range range, const Expr &function, ElemType elem) {
  constexpr int64_t points = 1024;
  const double width = (double{range.max} - range.min) / (points - 1);
  Expr x = cast(Expr::index(0), ElemType::F32) * width + range.min;
  const std::vector<double> y = evaluateMap(function.substitute(x), {}, {points}).toDoubles();
  const double tolerance = (*llvm::max_element(y) - *llvm::min_element(y)) /
                           (elem == ElemType::U8 ? 255 * 4 : INT16_MAX);
  auto countFlatPoints = [&](auto &&inwards) {
    auto differs = [&](double value) { return !(std::abs(value - *inwards.begin()) < tolerance); };
    return std::max<double>(0, llvm::find_if(inwards, differs) - inwards.begin() - 1);
  };
  return {std::min<float>(0, range.min + width * countFlatPoints(y)),
          std::max<float>(0, range.max - width * countFlatPoints(llvm::reverse(y)))};
}

class ScaleChooser {
public:
  ScaleChooser(const IntegerTensors &tensors, const QuantizationContext &context)
      : tensors(tensors), context(context), options(context.options) {
    for (const auto &[node, producer] : tensors)
      for (const Node *consumer : producer.consumers)
        producerByConsumer[consumer] = &producer;
  }

  ScaleAssignment run() {
    for (ArrayRef<Node *> members : groupByMovement(tensors))
      chooseForGroup(members);
    return std::move(scales);
  }

private:
  const ProfiledActivation &profiled(const Node *node) const { return context.profiled.at(node); }
  const IntegerProducer &getProducer(Node *node) const { return tensors.find(node)->second; }

  Consumer makeConsumer(const Node *tensor, const Node *layer) const {
    const ProfiledActivation &x = profiled(tensor);
    std::optional<int64_t> axis = layer ? getChannelAxis(*layer, *tensor) : x.channelAxis();
    return {&x, layer, NoiseModel(layer, getMomentsAlongAxis(x, axis))};
  }

  std::vector<Consumer> listConsumers(ArrayRef<Node *> members) const {
    std::vector<Consumer> consumers;
    for (Node *member : members) {
      bool hasOtherConsumer = context.ioValueTypes.contains(member);
      for (const Node *user : member->users()) {
        const Layer *layer = context.findLayer(user);
        const IntegerProducer *producer = producerByConsumer.lookup(user);
        if (layer && layer->isStatic() && layer->getInputType() == getProducer(member).elem)
          consumers.push_back(makeConsumer(member, user));
        else if (layer && layer->isStatic())
          hasOtherConsumer = true;
        else if (producer)
          hasOtherConsumer |= producer->kind != IntegerProducer::Movement;
        else
          hasOtherConsumer |= readsDequantized(*user, getProducer(member), context);
      }
      if (hasOtherConsumer)
        consumers.push_back(makeConsumer(member, nullptr));
    }
    return consumers;
  }

  Range chooseRange(const Consumer &consumer, ElemType elem) const {
    const Node &node = *consumer.tensor->activation.node;
    const TensorStatistics &statistics = *consumer.tensor->statistics;
    if (statistics.isEdited())
      return statistics.range;
    if (context.ioValueTypes.contains(&node))
      return getIoRange(node, statistics);
    // An average cancels rounding errors, but not those of clipping.
    if (llvm::all_of(node.users(), isSum))
      return statistics.range;
    const Range range = elem == ElemType::U8 ? calibrate(statistics, options) : statistics.range;
    const IntegerProducer *table = producerByConsumer.lookup(node.users().front());
    if (table && table->kind == IntegerProducer::Lut && table->chain && table->chain->owns(node))
      return trimRange(range, table->chain->body, elem);
    // A softmax depends most on its largest arguments, which are the first that calibration would
    // clip.
    return table && table->kind == IntegerProducer::Lut && !table->chain ? statistics.range : range;
  }

  bool canEqualize(const Consumer &consumer) const {
    const Node &node = *consumer.tensor->activation.node;
    const std::optional<int64_t> axis = consumer.tensor->channelAxis();
    return options.equalization && options.schema != Schema::SymmetricWithPower2Scale && axis &&
           !consumer.tensor->statistics->isEdited() &&
           (!consumer.layer || *axis == getChannelAxis(*consumer.layer, node));
  }

  /// 8-bit inputs, outputs and LUTs have one scale, and a sum has one for all that it adds.
  bool needsUniformScale(Node *member) const {
    const std::optional<int64_t> axis = profiled(member).activation.channelAxis;
    return !axis ||
           (context.ioValueTypes.contains(member) && getProducer(member).elem == ElemType::U8) ||
           getProducer(member).kind == IntegerProducer::Lut ||
           llvm::any_of(member->users(), [&](const Node *user) {
             const IntegerProducer *producer = producerByConsumer.lookup(user);
             const auto *reduce = user->as<op::Reduce>();
             return producer &&
                    (producer->kind == IntegerProducer::Lut || (user->is<op::Pool>() && axis > 1) ||
                     (reduce && llvm::is_contained(reduce->axes, *axis)));
           });
  }

  /// A scale of a few accumulator units resolves only the layer's own rounding, and would need the
  /// slower form of requantization. Only shallow layers have units that coarse.
  void raiseScalesAboveAccumulator(Node *member, ArrayRef<unsigned> slots,
                                   MutableArrayRef<double> minScales) const {
    constexpr int64_t shallow = 512;
    constexpr double minAccumulatorUnits = 20;
    const IntegerProducer &producer = getProducer(member);
    for (unsigned slot : slots)
      minScales[slot] = std::max(minScales[slot], producer.minScale);
    auto input = scales.byLayerInput.find(producer.layer);
    if (input == scales.byLayerInput.end() ||
        producer.layer->multiplyAdds() > shallow * producer.layer->size() ||
        profiled(member).activation.channelAxis != getChannelAxis(*producer.layer, *member))
      return;
    for (auto [slot, unit] :
         llvm::zip(slots, estimateAccumulatorScales(*producer.layer, input->second)))
      minScales[slot] = std::max(minScales[slot], minAccumulatorUnits * unit);
  }

  /// Requantization loses fractional bits when the scale of a term is several times that of the
  /// sum.
  void raiseScalesAboveTerms(Node *member, ArrayRef<unsigned> slots,
                             MutableArrayRef<double> minScales) const {
    constexpr double maxRatio = 2;
    const IntegerProducer &producer = getProducer(member);

    std::optional<LinearForm> form = producer.kind == IntegerProducer::Arithmetic && producer.chain
                                         ? LinearForm::match(*producer.chain)
                                         : std::nullopt;
    if (!form || form->terms.size() < 2)
      return;
    const int64_t axis = *profiled(member).activation.channelAxis;
    for (const LinearForm::Term &term : form->terms) {
      auto source = scales.byTensor.find(term.factors.front());
      auto coefficients = getValuesAlongAxis(term.coefficient, member->shape(), axis);
      if (source == scales.byTensor.end() || !coefficients)
        continue;
      const PerChannelParams &channelParams = source->second;
      for (auto [channel, slot, coefficient] : llvm::enumerate(slots, *coefficients)) {
        const double factor =
            channelParams.factors.size() == slots.size() ? channelParams.factors[channel] : 1;
        const double scale = std::abs(coefficient) * factor * channelParams.params.scale;
        minScales[slot] = std::max(minScales[slot], scale / maxRatio);
      }
    }
  }

  void chooseForGroup(ArrayRef<Node *> members) {
    std::vector<Consumer> consumers = listConsumers(members);
    const ElemType elem = getProducer(members.front()).elem;
    Range range;
    for (const Consumer &consumer : consumers)
      range.include(chooseRange(consumer, elem));
    const QuantizationParams params = QuantizationParams::choose(range, options.schema, elem);

    std::optional<ChannelSlots> slots;
    if (llvm::all_of(consumers, [&](const Consumer &consumer) { return canEqualize(consumer); }) &&
        llvm::none_of(members, [&](Node *member) { return needsUniformScale(member); }))
      slots = linkChannels(members, tensors, context);
    PerChannelParams shared = {params};
    if (slots) {
      std::vector<double> minScales(slots->count);
      for (Node *member : elem == ElemType::U8 ? members : ArrayRef<Node *>()) {
        raiseScalesAboveAccumulator(member, slots->byTensor.at(member), minScales);
        raiseScalesAboveTerms(member, slots->byTensor.at(member), minScales);
      }
      for (Consumer &consumer : consumers)
        consumer.slots = slots->byTensor.at(consumer.tensor->activation.node);
      shared = equalize(consumers, params, minScales, options.schema);
    }
    if (elem == ElemType::I16)
      shared.params.scale *= getInt16Margin(consumers);

    for (const Node *member : members) {
      PerChannelParams &channelParams = scales.byTensor[member] = {shared.params};
      if (shared.factors.empty())
        continue;
      channelParams.axis = *profiled(member).activation.channelAxis;
      for (unsigned slot : slots->byTensor.at(member))
        channelParams.factors.push_back(shared.factors[slot]);
    }
    for (const Consumer &consumer : consumers) {
      Node *tensor = consumer.tensor->activation.node;
      if (consumer.layer)
        assignLayerInput(consumer, shared, scales.byTensor.at(tensor));
      else if (isBelowMinSqnr(consumer, shared))
        scales.lowSqnrTensors.push_back(tensor);
      if (getProducer(tensor).kind == IntegerProducer::Lut && elem == ElemType::U8 &&
          consumer.predictNoise(shared).getTotal() > maxLutNoise)
        scales.lowSqnrLuts.push_back(tensor);
    }
    for (const Node *member : members)
      for (const Node *user : member->users())
        if (const Layer *layer = context.findLayer(user);
            layer && layer->isStatic() && layer->getInputType() != elem)
          chooseRequantizedInput(*user, layer->getInputType());
  }

  /// The ratio by which a 16-bit scale exceeds the one that just covers the profiled range.
  static double getInt16Margin(ArrayRef<Consumer> consumers) {
    double margin = 1;
    for (const Consumer &consumer : consumers)
      margin = std::max<double>(
          margin, (consumer.tensor->statistics->isEdited() ? 1 : int16Headroom) * INT16_MAX /
                      (consumer.layer ? getInt16Limit(*consumer.layer) : INT16_MAX));
    return margin;
  }

  /// For an int8 layer that reads a tensor which another consumer needs in 16 bits.
  void chooseRequantizedInput(const Node &layer, ElemType elem) {
    Consumer consumer = makeConsumer(layer.operand(0), &layer);
    const TensorStatistics &statistics = *consumer.tensor->statistics;
    PerChannelParams channelParams = {
        QuantizationParams::choose(calibrate(statistics, options), options.schema, elem)};
    if (canEqualize(consumer)) {
      llvm::append_range(consumer.slots, llvm::seq(statistics.channels.size()));
      channelParams = equalize(consumer, channelParams.params,
                               std::vector<double>(consumer.slots.size()), options.schema);
      channelParams.axis = *consumer.tensor->channelAxis();
    }
    assignLayerInput(consumer, channelParams, channelParams);
  }

  /// The factors of `bySlot` are indexed by the consumer's slots, and those of `byChannel` by its
  /// channels.
  void assignLayerInput(const Consumer &consumer, const PerChannelParams &bySlot,
                        const PerChannelParams &byChannel) {
    scales.byLayerInput[consumer.layer] = byChannel;
    scales.activationNoise[consumer.layer] =
        consumer.predictNoise(bySlot).activations +
        computeClippingNoise(*consumer.tensor->statistics, bySlot.params.range());
    if (isBelowMinSqnr(consumer, bySlot))
      scales.lowSqnrLayers.push_back(consumer.layer);
  }

  static bool isBelowMinSqnr(const Consumer &consumer, const PerChannelParams &channelParams) {
    const TensorStatistics &statistics = *consumer.tensor->statistics;
    if (statistics.isEdited())
      return false;
    const double minFactor =
        channelParams.factors.empty() ? 1 : *llvm::min_element(channelParams.factors);
    return consumer.predictNoise(channelParams).getTotal() > maxLocalNoise ||
           hasUnderflowingMode(statistics.histogram, minFactor * channelParams.params.scale);
  }

  const IntegerTensors &tensors;
  const QuantizationContext &context;
  const QuantizationOptions &options;
  /// The producer that each consuming node is part of.
  llvm::DenseMap<const Node *, const IntegerProducer *> producerByConsumer;
  ScaleAssignment scales;
};

} // namespace

std::optional<int64_t> ProfiledActivation::channelAxis() const {
  const std::optional<int64_t> axis = activation.channelAxis;
  return axis && activation.node->dim(*axis) == statistics->channels.size() ? axis : std::nullopt;
}

ScaleAssignment chooseScales(const IntegerTensors &tensors, const QuantizationContext &context) {
  return ScaleChooser(tensors, context).run();
}

} // namespace ingot::qdq
