// Reads the samples that are stored as numbers. One file may hold many.
#pragma once

#include "ingot/Data/Samples.h"

namespace ingot {

class TensorReader {
public:
  virtual ~TensorReader() = default;

  virtual int64_t size() const = 0;
  virtual Expected<Tensor> read(int64_t index) const = 0;
  /// The index of a sample's file in the listing.
  virtual size_t getFileIndex(int64_t index) const = 0;
  /// What follows the file's path in a sample's name, such as "[3]".
  virtual std::string getNameSuffix(int64_t index) const = 0;

  /// One for each sample, if the files themselves hold labels.
  std::vector<std::string> labels;
  /// Why those labels cannot be used. It is reported only if they are read.
  std::string labelError;
};

using TensorReaderPtr = std::shared_ptr<const TensorReader>;

/// .npy, .pb and .npz files. With `mayBeStack`, the only file may hold one sample in each row.
Expected<TensorReaderPtr> openArrays(ArrayRef<SampleFile> files, bool mayBeStack,
                                     const SampleOptions &options);
/// CSV and TSV files, as rows or as windows of rows.
Expected<TensorReaderPtr> openTables(const SampleListing &listing, const SampleOptions &options);
/// Audio files, as frames.
Expected<TensorReaderPtr> openAudio(ArrayRef<SampleFile> files, const SampleOptions &options);

/// Whether an array of `type` is an image in HWC or HW order, which needs resizing or transposing
/// to become the input.
bool isPixelArray(const TensorType &type, const SampleOptions &options);

} // namespace ingot
