#include "Metric.h"

#include "ingot/Data/Labels.h"
#include "ingot/Data/Npy.h"
#include "ingot/Support/Files.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/FileSystem.h"

namespace ingot::tuning {

using accuracy::OutputKind;

static int64_t countValuesPerSample(const accuracy::SampleGroup &group, size_t output) {
  return group.graph.outputs()[output]->size() / group.dataset.getBatchSize();
}

/// A probability, or a few scores with no clear winner, may be a classifier's or a regressor's.
static bool mayBeClassifier(const accuracy::SampleGroup &group) {
  constexpr int64_t maxClassCount = 12;
  const OutputKind kind = group.outputs[0].kind;
  return kind == OutputKind::Probability ||
         (kind == OutputKind::Scores && countValuesPerSample(group, 0) <= maxClassCount);
}

Error Metric::chooseDecisionKind(const accuracy::SampleGroup &group) {
  if (group.outputs.size() != 1)
    return makeError("the model has {0} outputs, and {1} needs one; select it with {2}",
                     group.outputs.size(), getName(), formatOption("output-name"));
  const Node &output = *group.graph.outputs()[0];
  const OutputKind outputKind = group.outputs[0].kind;
  const int64_t size = countValuesPerSample(group, 0);
  const bool isRow =
      (group.dataset.getBatchSize() == 1 || group.hasBatchAxis(output)) &&
      (size == 1 || (isFloat(output.elem()) && llvm::is_contained(output.shape(), size)));
  const bool isLogit = size == 1 && outputKind == OutputKind::Values;
  auto isBinary = [](int64_t label) { return label == 0 || label == 1; };
  const bool isValid = kind == MetricKind::Top1
                           ? isRow && (!isLogit || llvm::all_of(labels, isBinary))
                           : outputKind != OutputKind::Values || (isRow && !isLogit);
  if (!isValid)
    return makeError("output '{0}', {1}, is neither a row of scores nor a class for each sample; "
                     "use {2} or {3}",
                     getIoName(output), output.type(), formatOption("metric", "r2"),
                     formatOption("metric-command"));
  decisionKind = outputKind == OutputKind::Values && !isLogit ? OutputKind::Scores : outputKind;
  return Error::success();
}

std::vector<int64_t> Metric::predictClasses(const Tensor &output) const {
  if (decisionKind != OutputKind::Values)
    return accuracy::getDecisions(output, *decisionKind);
  std::vector<int64_t> classes;
  for (double logit : output.toDoubles())
    classes.push_back(logit > 0);
  return classes;
}

Expected<Metric> Metric::create(const accuracy::Reference &reference,
                                const MetricOptions &options) {
  using enum MetricKind;
  const accuracy::SampleGroup &group = reference.groups[0];
  const Samples &samples = group.dataset.getSamples();
  const bool hasLabels = !options.labelsPath.empty() || samples.hasLabels();
  const bool hasOneOutput = group.outputs.size() == 1;
  Metric metric;
  metric.options = options;
  metric.kind = options.kind.value_or(!options.command.empty()                    ? Command
                                      : hasLabels                                 ? Top1
                                      : hasOneOutput && reference.isClassifier(0) ? Agreement
                                                                                  : R2);
  if (metric.kind == Top1) {
    const std::vector<int64_t> labels =
        hasLabels
            ? INGOT_TRY(readLabels(samples, options.labelsPath))
            : inferDirectoryLabels(samples, std::max<int64_t>(countValuesPerSample(group, 0), 2) -
                                                options.labelOffset);
    if (labels.empty())
      return makeError("{0} needs labels; list the samples as FILE,NUMBER, put them in one "
                       "subdirectory for each class, or pass {1}",
                       formatOption("metric", "top1"), formatOption("dataset-labels", "FILE"));
    for (int64_t label : labels)
      metric.labels.push_back(label + options.labelOffset);
    INGOT_TRY(metric.chooseDecisionKind(group));
    if (metric.decisionKind != OutputKind::Decisions)
      INGOT_TRY(checkLabelRange(samples, labels,
                                std::max<int64_t>(countValuesPerSample(group, 0), 2),
                                options.labelOffset));
    return metric;
  }
  if (metric.kind == Agreement ||
      (!options.kind && metric.kind == R2 && hasOneOutput && mayBeClassifier(group)))
    INGOT_TRY(metric.chooseDecisionKind(group));
  if (!options.labelsPath.empty() || options.labelOffset != 0)
    return makeError("{0} and {1} do nothing for {2}; drop them", formatOption("dataset-labels"),
                     formatOption("label-offset"), metric.getName());
  for (auto [index, output] : llvm::enumerate(group.outputs))
    if (metric.kind == Cosine && countValuesPerSample(group, index) == 1)
      return makeError("output '{0}' has one value per sample, so its cosine is only its sign; use "
                       "{1}",
                       output.name, formatOption("metric", "r2"));
  return metric;
}

StringRef Metric::getName() const {
  if (kind == MetricKind::R2 && isCount())
    return "the lower of R2 and top-1 agreement with float";
  constexpr const char *names[] = {"top-1 accuracy", "top-1 agreement with float",
                                   "cosine similarity to float", "the command's score",
                                   "R2 against float"};
  return names[static_cast<size_t>(kind)];
}

Scorer::Scorer(const Metric &metric, const accuracy::Reference &reference)
    : metric(metric), reference(reference), group(reference.groups[0]),
      cosines(group.outputs.size()), files(group.outputs.size()) {}

/// An output that has no batch axis counts as one sample.
static std::vector<Tensor> splitRows(const Tensor &output, bool hasBatchAxis) {
  if (!hasBatchAxis)
    return {output};
  const TensorType type = {output.elem(), Shape(ShapeRef(output.shape()).drop_front())};
  std::vector<Tensor> rows;
  for (int64_t row = 0; row < output.shape()[0]; ++row)
    rows.push_back(Tensor::fromBytes(type, output.data() + row * type.bytes()));
  return rows;
}

Error Scorer::appendRow(size_t outputIndex, const Tensor &givenRow) {
  // NumPy has no bfloat16.
  const Tensor row = givenRow.elem() == ElemType::BF16 ? givenRow.cast(ElemType::F32) : givenRow;
  if (!directory)
    directory.emplace(INGOT_TRY(TemporaryDirectory::create()));
  OutputFile &file = files[outputIndex];
  if (!file.stream) {
    const std::string path = directory->getPath("outputs/" + Twine(outputIndex) + ".npy");
    std::error_code failure = llvm::sys::fs::create_directory(directory->getPath("outputs"));
    if (!failure)
      file = {std::make_unique<llvm::raw_fd_ostream>(path, failure), row.type()};
    if (failure)
      return makeError("cannot write '{0}': {1}", path, failure.message());
    TensorType type = row.type();
    type.shape.insert(type.shape.begin(), group.hasBatchAxis(*group.graph.outputs()[outputIndex])
                                              ? reference.getSampleCount()
                                              : std::ssize(group.batches));
    writeNpyHeader(*file.stream, type);
  }
  if (row.type() != file.rowType)
    return makeError("an output is {0} for one sample and {1} for another, so it cannot be "
                     "stacked; choose outputs of a fixed size with {2}",
                     file.rowType, row.type(), formatOption("output-name"));
  (*file.stream << row.bytes()).flush();
  const std::error_code failure = file.stream->error();
  file.stream->clear_error();
  return failure ? makeError("cannot write in '{0}': {1}", directory->getPath(), failure.message())
                 : Error::success();
}

Error Scorer::add(int64_t batch, ArrayRef<Tensor> actual, ArrayRef<Tensor> expected) {
  if (metric.isCount()) {
    const std::vector<int64_t> actualClasses = metric.predictClasses(actual[0]);
    const std::vector<int64_t> floatClasses = metric.predictClasses(expected[0]);
    for (auto [row, actualClass, floatClass] : llvm::enumerate(actualClasses, floatClasses)) {
      const int64_t label = metric.labels.empty()
                                ? floatClass
                                : metric.labels[batch * group.dataset.getBatchSize() + row];
      hits.add(actualClass == label);
      hitChanges.add(int{actualClass == label} - int{floatClass == label});
    }
  }
  if (metric.kind != MetricKind::Cosine && metric.kind != MetricKind::Command)
    return Error::success();
  for (size_t index = 0; index < group.outputs.size(); ++index) {
    const bool hasBatchAxis = group.hasBatchAxis(*group.graph.outputs()[index]);
    for (auto [row, floatRow] : llvm::zip_equal(splitRows(actual[index], hasBatchAxis),
                                                splitRows(expected[index], hasBatchAxis))) {
      if (metric.kind == MetricKind::Command) {
        INGOT_TRY(appendRow(index, row));
        continue;
      }
      accuracy::Comparison comparison;
      comparison.add(row, floatRow);
      cosines[index].add(comparison.computeCosine());
    }
  }
  return Error::success();
}

static Score getLowerScore(Score a, Score b) { return b.value < a.value ? b : a; }

Score Scorer::computeR2(const accuracy::OutputErrors &errors) const {
  Score lowest = {1};
  const std::vector<OutputAccuracy> accuracies = reference.summarize(errors);
  for (auto [output, accuracy] : llvm::zip_equal(group.outputs, accuracies))
    lowest = getLowerScore(
        lowest, {1 - accuracy.noise,
                 accuracy.noise * errors.values[output.valueIndices[0]].computeRelativeError()});
  return lowest;
}

Expected<Score> Scorer::finish(const accuracy::OutputErrors &errors,
                               std::optional<Clock::time_point> deadline) {
  if (metric.kind == MetricKind::Command) {
    files.clear();
    return Score{INGOT_TRY(
        withContext(runMetricCommand(metric.options, *directory, deadline),
                    formatOption(metric.options.callback ? "metric-callback" : "metric-command")))};
  }
  Score score = metric.isCount() ? Score{hits.getMean(), hitChanges.getStandardError()} : Score{1};
  if (metric.kind == MetricKind::R2)
    score = getLowerScore(score, computeR2(errors));
  if (metric.kind == MetricKind::Cosine)
    for (const accuracy::RunningMoments &cosine : cosines)
      score = getLowerScore(score, {cosine.getMean(), cosine.getStandardError()});
  return score;
}

} // namespace ingot::tuning
