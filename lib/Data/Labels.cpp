#include "ingot/Data/Labels.h"

#include "LabelColumn.h"
#include "Text.h"
#include "ingot/Data/TensorFile.h"
#include "ingot/Support/Files.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace ingot {

static Expected<Tensor> readLabelFile(StringRef path, int64_t sampleCount) {
  auto file = INGOT_TRY(readFile(path));
  StringRef bytes = file->getBuffer();
  if (!isNpy(bytes))
    return parseRawText(bytes, {ElemType::I64, {sampleCount}});
  Tensor labels = INGOT_TRY(parseNpy(bytes));
  if (labels.size() != sampleCount)
    return makeError("it has {0} labels for {1} samples; give one class number for each",
                     labels.size(), sampleCount);
  return convertElements(labels, ElemType::I64);
}

static Expected<std::vector<int64_t>> parseStoredLabels(const Samples &samples) {
  std::vector<int64_t> labels;
  for (int64_t index = 0; index < samples.size(); ++index) {
    const StringRef text = INGOT_TRY(samples.getLabel(index));
    const std::optional<int64_t> label = parseClassNumber(text);
    if (!label)
      return makeError("the label of '{0}' is '{1}', not a class number; give each line a class "
                       "number, or select another column with {2}",
                       samples.getName(index), text, formatOption("label-column"));
    labels.push_back(*label);
  }
  return labels;
}

/// Sorts as torchvision's ImageFolder and Keras do, except that numbers are sorted by value.
static void sortClassNames(std::vector<std::string> &names) {
  llvm::sort(names);
  if (llvm::all_of(names, [](StringRef name) { return llvm::all_of(name, llvm::isDigit); }))
    llvm::sort(names,
               [](StringRef left, StringRef right) { return compareNumerically(left, right) < 0; });
}

std::vector<int64_t> inferDirectoryLabels(const Samples &samples, int64_t classCount,
                                          ArrayRef<std::string> classNames) {
  std::map<std::string, int64_t> labelsByDirectory;
  for (const SampleFile &file : samples.getListing().files)
    labelsByDirectory.try_emplace(file.subdirectory);
  if (labelsByDirectory.contains(""))
    return {};
  std::vector<std::string> directories(llvm::make_first_range(labelsByDirectory).begin(),
                                       llvm::make_first_range(labelsByDirectory).end());
  auto isClassName = [&](const std::string &name) { return llvm::count(classNames, name) == 1; };
  if (!llvm::all_of(directories, isClassName)) {
    if (std::ssize(directories) != classCount || classCount < 2)
      return {};
    // Some names in the list show that it gives the order, so sorting would contradict it.
    if (llvm::any_of(directories, isClassName)) {
      logWarning("subdirectory '" + *llvm::find_if_not(directories, isClassName) +
                 "' is not one of the class names, so the samples have no labels");
      return {};
    }
    sortClassNames(directories);
    classNames = directories;
    logNote(llvm::formatv("the subdirectories are the labels, from '{0}' (class 0) to '{1}' (class "
                          "{2}); if they are not classes, pass {3}",
                          directories.front(), directories.back(), classCount - 1,
                          formatOption("label-column", "none")));
  }
  for (auto &[directory, label] : labelsByDirectory)
    label = llvm::find(classNames, directory) - classNames.begin();
  std::vector<int64_t> labels;
  for (int64_t index = 0; index < samples.size(); ++index)
    labels.push_back(labelsByDirectory[samples.getFile(index).subdirectory]);
  return labels;
}

Expected<std::vector<int64_t>> readLabels(const Samples &samples, StringRef labelsPath) {
  if (labelsPath.empty())
    return parseStoredLabels(samples);
  const Tensor tensor =
      INGOT_TRY(withContext(readLabelFile(labelsPath, samples.size()),
                            formatOption("dataset-labels") + " '" + labelsPath + "'"));
  std::vector<int64_t> labels = tensor.values<int64_t>().vec();
  INGOT_TRY(checkLabelOrder(samples, labels));
  return labels;
}

Error checkLabelOrder(const Samples &samples, ArrayRef<int64_t> labels) {
  if (!samples.getListing().isSorted)
    return Error::success();
  // Paths that differ only in their digits, such as 2/a.png and 10/a.png.
  std::map<std::string, std::vector<size_t>> indicesByPattern;
  std::vector<SampleFile> files;
  for (int64_t index = 0; index < samples.size(); ++index)
    files.push_back(samples.getFile(index));
  for (auto [index, file] : llvm::enumerate(files)) {
    std::string pattern = file.path;
    std::erase_if(pattern, llvm::isDigit);
    indicesByPattern[pattern].push_back(index);
  }
  for (ArrayRef<size_t> indices : llvm::make_second_range(indicesByPattern)) {
    std::vector<size_t> numericOrder = indices;
    std::ranges::sort(numericOrder, [&](size_t first, size_t second) {
      const int order = compareNumerically(files[first].path, files[second].path);
      return order == 0 ? first < second : order < 0;
    });
    for (auto [listed, numeric] : llvm::zip_equal(indices, numericOrder))
      if (labels[listed] != labels[numeric])
        return makeError("the order of the labels is ambiguous: '{0}' precedes '{1}' as text, but "
                         "not by number; list the samples in a file, as FILE,NUMBER",
                         files[std::min(listed, numeric)].path,
                         files[std::max(listed, numeric)].path);
  }
  return Error::success();
}

Error checkLabelRange(const Samples &samples, ArrayRef<int64_t> labels, int64_t classCount,
                      int64_t labelOffset) {
  const int64_t minLabel = -labelOffset, maxLabel = classCount - 1 - labelOffset;
  for (auto [index, label] : llvm::enumerate(labels))
    if (label < minLabel || label > maxLabel)
      return makeError("the label of '{0}' is {1}, but the model's classes are {2} to {3}; correct "
                       "it, or pass {4}",
                       samples.getName(index), label, minLabel, maxLabel,
                       formatOption("label-offset"));
  return Error::success();
}

Expected<std::vector<std::string>> readClassNames(StringRef path) {
  std::vector<std::string> names;
  for (const TextLine &line : INGOT_TRY(readLines(path))) {
    StringRef name = StringRef(line.text).rtrim(",; \t");
    names.push_back(name.starts_with("\"") ? llvm::join(splitFields(name, ','), ", ") : name.str());
  }
  return names;
}

} // namespace ingot
