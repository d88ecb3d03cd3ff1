#include "Flags.h"

#include "ingot/Support/Option.h"

namespace ingot {

/// Adds a flag whose values, one for all inputs or one for each, are joined by `separator`.
static void addPerInputFlag(CommandLine &commandLine, StringRef spelling, StringRef help,
                            char separator, std::vector<ImageOptions> &images,
                            Error (*parse)(StringRef, ImageOptions &)) {
  commandLine.add(spelling, help, [=, &images](StringRef text) -> Error {
    SmallVector<StringRef> values;
    text.split(values, separator);
    if (images.size() == 1)
      images.resize(values.size(), ImageOptions(images[0]));
    if (values.size() != 1 && values.size() != images.size())
      return makeError(
          "it has values for {0} inputs, but another option has them for {1}; give one "
          "for each input, or one for all",
          values.size(), images.size());
    for (auto [index, image] : llvm::enumerate(images))
      INGOT_TRY(parse(values[index % values.size()], image));
    return Error::success();
  });
}

static Error parseMode(StringRef text, ImageOptions &image) {
  image.range = INGOT_TRY(CommandLine::parseChoice<PixelRange>(text, {{"0to1", {0, 1}},
                                                                      {"neg1to1", {-1, 1}},
                                                                      {"0to255", {0, 255}},
                                                                      {"neg128to127", {-128, 127}},
                                                                      {"U16", {0, 65535}},
                                                                      {"S16", {-32768, 32767}}}));
  return Error::success();
}

static Error parseLayout(StringRef text, ImageOptions &image) {
  image.layout = INGOT_TRY(CommandLine::parseChoice<std::optional<ImageLayout>>(
      text, {{"NCHW", ImageLayout::NCHW}, {"NHWC", ImageLayout::NHWC}, {"NonImage", {}}}));
  return Error::success();
}

static Error parseOrder(StringRef text, ImageOptions &image) {
  image.order = INGOT_TRY(CommandLine::parseChoice<ChannelOrder>(
      text, {{"RGB", ChannelOrder::RGB}, {"BGR", ChannelOrder::BGR}}));
  return Error::success();
}

static Expected<std::vector<double>> parseReals(StringRef text, double min) {
  std::vector<double> values;
  for (StringRef value : llvm::split(text, ','))
    values.push_back(INGOT_TRY(CommandLine::parseReal(value, min, 65535)));
  return values;
}

static Error parseMean(StringRef text, ImageOptions &image) {
  image.mean = INGOT_TRY(parseReals(text, -65535));
  return Error::success();
}

static Error parseStddev(StringRef text, ImageOptions &image) {
  image.stddev = INGOT_TRY(parseReals(text, 1e-6));
  return Error::success();
}

static Error parseImagenet(StringRef text, ImageOptions &image) {
  image.imagenet = INGOT_TRY(CommandLine::parseBoolean(text));
  return Error::success();
}

static Error parseCrop(StringRef text, ImageOptions &image) {
  image.cropFraction = INGOT_TRY(CommandLine::parseReal(text, 0.1, 1));
  return Error::success();
}

void addImageFlags(CommandLine &commandLine, DatasetOptions &options) {
  auto add = [&](StringRef spelling, StringRef help, char separator, auto parse) {
    addPerInputFlag(commandLine, spelling, help, separator, options.images, parse);
  };
  commandLine.beginGroup("Images");
  add("use-imagenet-normalization",
      "As torchvision: resize to 256/224 of the input, crop the centre, scale to 0..1, and "
      "normalize each colour.",
      ',', parseImagenet);
  add("image-mode|i=0to1|neg1to1|0to255|neg128to127|U16|S16",
      "The range that pixels are scaled to.", ',', parseMode);
  add("mean=A,B,C",
      "Subtracted from pixels of 0 to 255, in the model's channel order. A colon separates inputs.",
      ':', parseMean);
  add("stddev=A,B,C", "Divides the difference, before -image-mode scales it.", ':', parseStddev);
  add("image-channel-order=RGB|BGR", "By default RGB for ONNX, and BGR for Caffe2.", ',',
      parseOrder);
  add("image-layout|l=NCHW|NHWC", "By default, inferred from the input's shape.", ',', parseLayout);
  add("image-crop=FRACTION",
      "The fraction of the resized image's shorter side that the crop keeps.", ',', parseCrop);
}

void addDatasetFlags(CommandLine &commandLine, DatasetOptions &options, bool readsLabels) {
  commandLine.addUnsupportedFlag("num-histogram-bins",
                                 "a profile's bins are fixed, and fine enough for any calibration");
  commandLine.addUnsupportedFlag("do-not-lower-nodes-for-profiling",
                                 "a profile names the model's own tensors");
  commandLine.beginGroup("Samples");
  commandLine.add(
      "input-dataset=PATH",
      "A directory of images or of .npy, .npz, .wav or .csv files, a list of them, a stacked "
      "array, or a CSV table of features. For several inputs, a .npz archive, or one NAME,PATH or "
      "NAME,FORMAT,dir|file,PATH each, where FORMAT is "
      "image, npy, npz, wav, csv, rawbin or rawtxt.",
      [&](StringRef text) -> Error {
        options.sources.push_back(INGOT_TRY(DatasetSource::parse(text)));
        return Error::success();
      });
  commandLine.add("feature-columns=LIST",
                  "The columns of a table that the model takes: titles, numbers from 1, or ranges "
                  "such as 2-7. Repeat it for several tables. By default, the columns of numbers, "
                  "without timestamps, row numbers and labels.",
                  options.featureColumns);
  if (readsLabels)
    commandLine.add(
        "label-column=TITLE|NUMBER",
        "The column of a list or table that holds the class numbers, counting from 1, or none. By "
        "default, it is inferred from the titles.",
        options.labelColumn);
}

Error declareSampleFiles(CommandLine &commandLine, DatasetOptions &options) {
  FileAccessPlan &plan = commandLine.getFileAccessPlan();
  for (DatasetSource &source : options.sources) {
    if (source.isList())
      plan.addInput(source.path, "the list of samples");
    source.listing = INGOT_TRY(source.listFiles(options.labelColumn));
    for (const SampleFile &file : source.listing->files)
      plan.addInput(file.path, "a sample");
  }
  auto usesLabelColumn = [&](const DatasetSource &source) {
    return source.isList() || source.getFormat(*source.listing) == SampleFormat::Table ||
           StringRef(options.labelColumn).equals_insensitive("none");
  };
  if (!options.labelColumn.empty() && llvm::none_of(options.sources, usesLabelColumn))
    return makeError("{0} does nothing without a list or table of samples; drop it",
                     formatOption("label-column"));
  if (!options.featureColumns.empty() && options.sources.empty())
    return makeError("{0} does nothing without {1}; drop it", formatOption("feature-columns"),
                     formatOption("input-dataset"));
  return Error::success();
}

void addListFlags(CommandLine &commandLine, StringRef directoryFlag, StringRef listFlag,
                  DatasetOptions &options) {
  auto list = std::make_shared<DatasetSource>();
  commandLine.add(directoryFlag.str() + "=DIR",
                  "A directory of samples, or the base of a list's paths.", list->baseDirectory);
  commandLine.add(listFlag.str() + "=FILE", "Lines of PATH or PATH,LABEL.", list->path);
  commandLine.addCheck([list, &options] {
    if (!list->path.empty())
      options.sources.push_back(*list);
    else if (!list->baseDirectory.empty())
      options.sources.push_back({.path = list->baseDirectory});
    return Error::success();
  });
}

} // namespace ingot
