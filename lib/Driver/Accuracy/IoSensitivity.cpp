// Measures what integer inputs and outputs would cost, on the float model, with no compilation.
#include "Check.h"

#include "ingot/Quantization/Activations.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot::accuracy {

static Tensor roundTensor(const Tensor &x, const QuantizationParams &params) {
  return dequantizeTensor(quantizeTensor(x, params), params);
}

/// The noise of each output when one input or output is rounded.
static Expected<std::vector<double>> measureRounding(Reference &reference, bool isInput,
                                                     size_t index,
                                                     const QuantizationParams &params) {
  // A few runs suffice, unless the outputs are small or the runs are cheap.
  constexpr double maxCost = 1e10, minBatchCount = 2, maxBatchCount = 128;
  SampleGroup &group = reference.groups[0];
  double cost = estimateRunCost(group.graph) * group.graph.inputs().size();
  for (const Node *output : group.graph.outputs())
    cost += 1e3 * output->size();
  OutputErrors errors = reference.makeEmptyErrors();
  for (int64_t batch :
       selectEvenly(group.batches, std::clamp(maxCost / cost / 8, minBatchCount, maxBatchCount))) {
    const std::vector<Tensor> expected = INGOT_TRY(group.getFloatOutputs(batch));
    std::vector<Tensor> actual = expected;
    if (isInput) {
      std::vector<Tensor> inputs = INGOT_TRY(group.getInputs(batch));
      inputs[index] = roundTensor(inputs[index], params);
      Expected<std::vector<Tensor>> outputs = group.floatExecutable->run(inputs);
      // Rounding can move a computed index out of range.
      if (llvm::errorToBool(outputs.takeError()))
        return std::vector<double>(reference.getOutputs().size(), 1);
      actual = group.removePadding(std::move(*outputs), batch);
    } else {
      actual[index] = roundTensor(actual[index], params);
    }
    reference.addErrors(errors, actual, expected);
  }
  std::vector<double> noise;
  for (const OutputAccuracy &output : reference.summarize(errors))
    noise.push_back(output.noise);
  // An output that is measured by its sources is still rounded itself.
  if (!isInput)
    noise[index] = std::max(noise[index], errors.values[index].computePlainNoise());
  return noise;
}

static Expected<IoSensitivity> measureTensor(Reference &reference, const Node &value,
                                             const TensorStatistics &statistics, bool isInput,
                                             size_t index) {
  TensorStatistics observed = statistics;
  observed.range = observed.getObservedRange();
  const QuantizationParams params8 =
      chooseIoParams(value, observed, Schema::Asymmetric, ElemType::U8);
  const QuantizationParams params16 =
      chooseIoParams(value, observed, Schema::Asymmetric, ElemType::I16);
  IoSensitivity result = {INGOT_TRY(measureRounding(reference, isInput, index, params8))};
  // Small noise is proportional to the square of the scale.
  constexpr double maxLinearNoise = 0.01;
  if (*llvm::max_element(result.noise8) > maxLinearNoise)
    result.noise16 = INGOT_TRY(measureRounding(reference, isInput, index, params16));
  else
    for (double noise : result.noise8)
      result.noise16.push_back(noise * std::pow(params16.scale / params8.scale, 2));
  return result;
}

Error measureIoSensitivities(Reference &reference, const Profile &profile, AccuracyRecord &record) {
  ScopedLogStage stage("measuring the sensitivity of each input and output");
  Graph &graph = reference.groups[0].graph;
  llvm::DenseMap<const Node *, const TensorStatistics *> statistics;
  for (const Activation &activation : listActivations(graph))
    if (auto found = profile.tensors.find(activation.key);
        found != profile.tensors.end() && found->second.getObservedRange().isFinite() &&
        !found->second.isConstant())
      statistics[activation.node] = &found->second;
  for (auto [index, input] : llvm::enumerate(graph.inputs()))
    if (const TensorStatistics *own = statistics.lookup(input))
      record.inputTypes[getIoName(*input).str()] =
          INGOT_TRY(measureTensor(reference, *input, *own, /*isInput=*/true, index));
  for (auto [index, output] : llvm::enumerate(reference.getOutputs())) {
    const Node &value = *graph.outputs()[index]->operand(0);
    if (const TensorStatistics *own = statistics.lookup(&value))
      record.outputTypes[output.name] =
          INGOT_TRY(measureTensor(reference, value, *own, /*isInput=*/false, index));
  }
  return Error::success();
}

} // namespace ingot::accuracy
