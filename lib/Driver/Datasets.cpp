#include "ingot/Driver/Datasets.h"

#include "ingot/Driver/Inputs.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

static std::string formatInputNames(ArrayRef<IoTensorInfo> infos) {
  return llvm::join(
      llvm::map_range(infos, [](const IoTensorInfo &info) { return "'" + info.name + "'"; }), ", ");
}

namespace {

/// A source whose files have been listed.
struct ListedSource : DatasetSource {
  std::string featureColumns;

  bool hasFormat(SampleFormat expected) const { return getFormat(*listing) == expected; }
};

} // namespace

static Expected<std::vector<ListedSource>> listSources(const DatasetOptions &options) {
  std::vector<ListedSource> sources;
  for (const DatasetSource &source : options.sources) {
    sources.push_back({source, ""});
    sources.back().listing = INGOT_TRY(source.listFiles(options.labelColumn));
  }
  const auto tables =
      llvm::filter_to_vector(llvm::make_pointer_range(sources), [](const ListedSource *source) {
        return source->hasFormat(SampleFormat::Table);
      });
  const size_t tableCount = tables.size();
  std::vector<std::string> selectors = options.featureColumns;
  if (selectors.empty())
    return sources;
  // Python passes a list of columns as a repeated flag.
  if (tableCount == 1)
    selectors = {llvm::join(selectors, ",")};
  if (tableCount == 0)
    return makeError("{0} does nothing without a CSV or TSV file of features; drop it",
                     formatOption("feature-columns"));
  if (selectors.size() > 1 && selectors.size() != tableCount)
    return makeError("{0} is given {1} times, but {2} of the datasets are tables; give it once for "
                     "each, or once for all",
                     formatOption("feature-columns"), selectors.size(), tableCount);
  for (auto [index, table] : llvm::enumerate(tables))
    table->featureColumns = selectors[index % selectors.size()];
  return sources;
}

static Expected<const ListedSource *>
findSource(const IoTensorInfo &info, ArrayRef<IoTensorInfo> infos, ArrayRef<ListedSource> sources) {
  const bool hasNamedSource = llvm::any_of(
      sources, [&](const ListedSource &source) { return source.inputName == info.name; });
  auto matches =
      llvm::filter_to_vector(llvm::make_pointer_range(sources), [&](const ListedSource *source) {
        if (!source->inputName.empty())
          return source->inputName == info.name;
        return infos.size() == 1 || (!hasNamedSource && source->hasFormat(SampleFormat::Archive));
      });
  if (matches.size() == 1)
    return matches[0];
  if (matches.size() > 1)
    return makeError("input '{0}' has {1} datasets; give it one, such as a list of all the files",
                     info.name, matches.size());
  return makeError(
      "input '{0}' has no samples; pass {1} for each of {2}, or make an input constant with {3}",
      info.name, formatOption("input-dataset", "NAME,npy,dir,DIR"), formatInputNames(infos),
      formatOption("constant-input", "NAME,FILE"));
}

Expected<ModelSamples> ModelSamples::open(const Model &model, const DatasetOptions &options,
                                          const ImportOptions &import) {
  ScopedLogStage stage("finding the samples");
  std::vector<IoTensorInfo> infos = getUserInputs(model, import);
  if (infos.empty())
    return makeError("the model has no inputs to give samples to; run it with model-runner");
  for (const DatasetSource &source : options.sources)
    if (!source.inputName.empty() && llvm::none_of(infos, [&](const IoTensorInfo &info) {
          return info.name == source.inputName;
        }))
      return makeError("{0}: the model has no input named '{1}'; its inputs are {2}",
                       formatOption("input-dataset"), source.inputName, formatInputNames(infos));

  const std::vector<ListedSource> sources = INGOT_TRY(listSources(options));
  ModelSamples result;
  result.model = &model;
  result.images = options.images;
  for (const IoTensorInfo &info : infos) {
    auto fitsInput = [&](ShapeRef shape) {
      // With no declared shape, a leading 1 is more likely the batch than a stack of one.
      return info.dimensions ? inferInputShape(info, shape).has_value()
                             : !shape.empty() && shape[0] == 1;
    };
    const ListedSource &source = *INGOT_TRY(findSource(info, infos, sources));
    const SampleOptions sampleOptions = {.input = info,
                                         .fitsInput = fitsInput,
                                         .isShared = source.inputName.empty() && infos.size() > 1,
                                         .featureColumns = source.featureColumns,
                                         .labelColumn = options.labelColumn};
    result.inputs.push_back({info, INGOT_TRY(Samples::open(source, sampleOptions))});
  }
  result.batchSize = options.batchSize == 0 ? result.size() : options.batchSize;
  return result;
}

Expected<std::vector<ModelSamples>> ModelSamples::splitByShape() const {
  auto mayVary = [](const Input &input) {
    auto isStatic = [](const Dimension &dimension) { return dimension.extent.has_value(); };
    return input.samples.getStoredType() &&
           (!input.info.dimensions || !llvm::all_of(*input.info.dimensions, isStatic));
  };
  if (llvm::none_of(inputs, mayVary) ||
      llvm::any_of(inputs, [&](const Input &input) { return input.samples.size() != size(); }))
    return std::vector{*this};

  std::map<std::vector<Shape>, std::vector<int64_t>> indicesByShape;
  for (int64_t index = 0; index < size(); ++index) {
    std::vector<Shape> shapes;
    for (const Input &input : llvm::make_filter_range(inputs, mayVary))
      shapes.push_back(INGOT_TRY(input.samples.readStored(index)).shape());
    indicesByShape[shapes].push_back(index);
  }
  std::vector<ModelSamples> groups;
  for (ArrayRef<int64_t> indices : llvm::make_second_range(indicesByShape)) {
    ModelSamples &group = groups.emplace_back();
    group.model = model;
    group.images = images;
    group.batchSize = batchSize;
    for (const Input &input : inputs)
      group.inputs.push_back({input.info, INGOT_TRY(input.samples.select(indices))});
  }
  return groups;
}

Error ModelSamples::bindShape(const Input &input, ImportOptions &import) const {
  IoTensorInfo info = input.info;
  if (info.dimensions && !info.dimensions->empty() && batchSize) {
    Dimension &batch = info.dimensions->front();
    if (batch.extent && batch.extent != batchSize)
      logWarning(llvm::formatv("{0} cannot change the batch size of input '{1}', which is {2}",
                               formatOption("minibatch"), info.name, *batch.extent));
    batch.extent = batch.extent.value_or(*batchSize);
    if (!batch.symbol.empty())
      import.symbols[batch.symbol] = *batch.extent;
  }

  if (const std::optional<TensorType> &storedType = input.samples.getStoredType()) {
    std::optional<Shape> shape = inferInputShape(info, storedType->shape);
    if (!shape)
      return makeError("'{0}' has shape {1}, but input '{2}' takes {3}; save the samples in that "
                       "shape, with or without the batch axis",
                       input.samples.getName(0), toString(storedType->shape), info.name,
                       formatDeclaredType(info));
    // Caffe2 declares no ranks, but a single image or feature vector needs a batch axis.
    bool isImage = shape->size() == 3 && (shape->front() == 1 || shape->front() == 3);
    if (!info.dimensions && (isImage || (shape->size() == 1 && isFloat(storedType->elem))))
      shape->insert(shape->begin(), batchSize.value_or(1));
    InputOverride &inputOverride = getOrAddOverride(import, info.name);
    inputOverride.shape = shape;
    if (!info.elem && storedType->elem != ElemType::U8 && isInteger(storedType->elem))
      inputOverride.elem = storedType->elem;
  } else if (!info.dimensions && input.samples.getFormat() == SampleFormat::Image) {
    Shape shape = {batchSize.value_or(1), 3, 224, 224};
    if (images[0].layout == ImageLayout::NHWC)
      shape = permute(shape, {0, 2, 3, 1});
    getOrAddOverride(import, info.name).shape = shape;
    logNote(llvm::formatv("the model holds no shape for input '{0}', so taking {1}; to change "
                          "that, add '{2}'",
                          info.name, toString(shape),
                          formatOption("model-input", info.name + ",float,[N,C,H,W]")));
  } else if (info.dimensions && batchSize) {
    Shape shape;
    for (const Dimension &dimension : *info.dimensions)
      if (dimension.extent)
        shape.push_back(*dimension.extent);
    if (shape.size() == info.dimensions->size())
      getOrAddOverride(import, info.name).shape = shape;
  }
  return Error::success();
}

static StringRef getProfiledPreprocessing(StringRef inputName,
                                          const std::optional<Profile> &profile) {
  if (profile)
    for (const ProfiledInput &input : profile->inputs)
      if (input.name == inputName)
        return input.preprocessing;
  return {};
}

Error ModelSamples::bindShapes(PipelineOptions &options) const {
  if (options.profile && !inputs[0].samples.getStoredType())
    bindProfiledShapes(*model, *options.profile, options.import);
  for (auto [input, info] : llvm::zip_equal(inputs, getUserInputs(*model, options.import)))
    INGOT_TRY(bindShape({info, input.samples}, options.import));
  return Error::success();
}

Expected<GraphWithDataset>
ModelSamples::importGraphWithDataset(const PipelineOptions &options) const {
  PipelineOptions boundOptions = options;
  INGOT_TRY(bindShapes(boundOptions));
  GraphWithDataset result{INGOT_TRY(importGraph(*model, boundOptions))};

  size_t imageInputCount = 0;
  for (auto [index, node] : llvm::enumerate(result.graph.inputs())) {
    StringRef name = getIoName(*node);
    auto input = llvm::find_if(inputs, [&](const Input &each) { return each.info.name == name; });
    if (input == inputs.end())
      return makeError("input '{0}' has no samples; select it with {1}", name,
                       formatOption("model-input"));
    const ImageDefaults defaults = {
        .order = model->format() == ModelFormat::Caffe2 ? ChannelOrder::BGR : ChannelOrder::RGB,
        .profiled = Preprocessing::parse(getProfiledPreprocessing(name, options.profile))};
    INGOT_TRY(result.dataset.addInput(name, node->type(), input->samples,
                                      images[std::min(imageInputCount, images.size() - 1)],
                                      defaults));
    if (std::string preprocessing = result.dataset.describePreprocessing(index);
        !preprocessing.empty()) {
      ++imageInputCount;
      logNote("images for '" + name + "': " + preprocessing);
    }
  }
  if (result.graph.inputs().empty())
    return makeError("the selected outputs depend on no input; check {0}",
                     formatOption("output-name"));
  if (imageInputCount == 0 && images[0].hasScale())
    return makeError("the samples are tensors, which are not preprocessed; drop {0}, {1}, {2} and "
                     "{3}, or give images or uint8 arrays",
                     formatOption("image-mode"), formatOption("mean"), formatOption("stddev"),
                     formatOption("use-imagenet-normalization"));
  if (images.size() > 1 && images.size() != imageInputCount)
    return makeError("the image options have values for {0} inputs, but {1} take images; give one "
                     "value for each, or one for all",
                     images.size(), imageInputCount);
  return result;
}

Expected<GraphWithDataset> importWithDataset(const Model &model, const DatasetOptions &dataset,
                                             const PipelineOptions &options) {
  return INGOT_TRY(ModelSamples::open(model, dataset, options.import))
      .importGraphWithDataset(options);
}

} // namespace ingot
