// Samples for all of a model's inputs, gathered into batches.
#pragma once

#include "ingot/Data/Samples.h"

namespace ingot {

class Dataset {
public:
  /// Adds the next input, in graph order.
  Error addInput(StringRef name, const TensorType &type, Samples samples,
                 const ImageOptions &options, const ImageDefaults &defaults = {});

  /// Those of the first input, which carry the labels.
  const Samples &getSamples() const { return inputs[0].samples; }
  int64_t getBatchSize() const { return inputs[0].batchSize; }
  int64_t getBatchCount() const { return inputs[0].getBatchCount(); }

  /// The samples in a batch, excluding padding.
  int64_t getSampleCount(int64_t batch) const {
    return std::min(getBatchSize(), getSamples().size() - batch * getBatchSize());
  }

  /// One tensor for each input. The last batch is padded with the first samples.
  Expected<std::vector<Tensor>> readBatch(int64_t batch) const;
  /// The quoted names of a batch's files.
  std::string getBatchName(int64_t batch) const;
  /// The description of an input's preprocessing, or "" if it takes no images.
  std::string describePreprocessing(size_t input) const;

private:
  struct Input {
    std::string name;
    TensorType type;
    Samples samples;
    TensorType sampleType;
    int64_t batchSize = 1;
    std::optional<Preprocessor> preprocessor;

    int64_t getBatchCount() const { return ceilDiv(samples.size(), batchSize); }
    Error initialize(const ImageOptions &options, const ImageDefaults &defaults);
    Expected<Tensor> read(int64_t batch) const;
  };

  std::vector<Input> inputs;
};

} // namespace ingot
