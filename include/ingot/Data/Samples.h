// The samples for one input of a model, read one at a time.
#pragma once

#include "ingot/Data/Npy.h"
#include "ingot/Data/Preprocessing.h"
#include "ingot/Data/SampleFiles.h"
#include "ingot/Importer/Importer.h"

namespace ingot {

/// Where the samples of one input come from.
struct DatasetSource {
  /// A directory, a list file, a table, a stacked array, or a single sample.
  std::string path;
  /// May be empty if the model has one input.
  std::string inputName;
  /// By default, the format that the first file's extension indicates.
  std::optional<SampleFormat> format;
  /// The base of a list's relative paths.
  std::string baseDirectory;
  /// If not empty, the samples themselves, instead of `path`.
  std::vector<std::string> files;
  /// If set, the result of listFiles(). A list may be a pipe, which can be read only once.
  std::optional<SampleListing> listing;

  /// "PATH", "NAME,PATH", "NAME,FORMAT,dir,PATH" or "NAME,FORMAT,file,PATH[,BASE]".
  static Expected<DatasetSource> parse(StringRef text);

  /// Whether `path` is a text file, which is a list or a table.
  bool isList() const;
  /// See readSampleList() for `labelColumn`.
  Expected<SampleListing> listFiles(StringRef labelColumn = {}) const;
  /// The format of `listedFiles`, which is the result of listFiles().
  SampleFormat getFormat(const SampleListing &listedFiles) const;
};

/// How the contents of files become samples for one input.
struct SampleOptions {
  IoTensorInfo input;
  /// Whether a tensor of this shape is a sample for the input. An array is a stack of samples along
  /// its first axis, unless this rejects the shape of its rows and accepts that of the whole array.
  function_ref<bool(ShapeRef)> fitsInput;
  /// Whether other inputs read the same archives, so that only the input's name selects an array.
  bool isShared = false;
  /// The features of a table: titles, numbers from 1 and ranges, separated by commas. By default
  /// they are inferred.
  std::string featureColumns;
  /// See readSampleList().
  std::string labelColumn;
};

class TensorReader;

class Samples {
public:
  static Expected<Samples> open(const DatasetSource &source, const SampleOptions &options = {});

  /// Only the samples at `indices`, in that order.
  Expected<Samples> select(ArrayRef<int64_t> indices) const;

  int64_t size() const;
  SampleFormat getFormat() const { return format; }
  const SampleListing &getListing() const { return *listing; }
  /// The file that holds a sample.
  const SampleFile &getFile(int64_t index) const;
  /// A path, with the sample's location if the file holds several.
  std::string getName(int64_t index) const;
  /// Whether the samples' list, table or archive has, or may have, labels.
  bool hasLabels() const;
  /// The text of a sample's label, which may be empty. Fails if the labels are ambiguous.
  Expected<StringRef> getLabel(int64_t index) const;
  /// The type of the first sample, for formats that store one.
  const std::optional<TensorType> &getStoredType() const { return firstType; }

  /// A sample as it is stored. Requires getStoredType().
  Expected<Tensor> readStored(int64_t index) const;
  /// A sample as a tensor of `type`. Images need `preprocessor`, and tensors that are given one
  /// are 8-bit pixels.
  Expected<Tensor> read(int64_t index, const TensorType &type,
                        const Preprocessor *preprocessor = nullptr) const;

private:
  int64_t getStoredIndex(int64_t index) const {
    return selectedIndices.empty() ? index : selectedIndices[index];
  }
  StringRef getLabelError() const;
  StringRef getLabelText(int64_t index) const;

  std::shared_ptr<const SampleListing> listing;
  SampleFormat format = SampleFormat::Tensor;
  /// Null for image files and raw files, each of which is one sample.
  std::shared_ptr<const TensorReader> reader;
  std::optional<TensorType> firstType;
  /// Empty if all samples are selected.
  std::vector<int64_t> selectedIndices;
};

} // namespace ingot
