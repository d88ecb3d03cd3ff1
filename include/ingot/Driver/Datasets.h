// Binds the user's sample files to a model's inputs.
#pragma once

#include "ingot/Data/Dataset.h"
#include "ingot/Driver/Pipeline.h"

namespace ingot {

struct DatasetOptions {
  /// One for each input. Archives without an input name serve all inputs that have no other.
  std::vector<DatasetSource> sources;
  /// One for all inputs, or one for each input that takes images.
  std::vector<ImageOptions> images = {{}};
  /// The batch size of an input whose batch dimension is dynamic. 0 selects all the samples.
  std::optional<int64_t> batchSize;
  /// The column of a list that holds the labels. See readSampleList().
  std::string labelColumn;
  /// One for all tables, or one for each source that is a table. See SampleOptions.
  std::vector<std::string> featureColumns;
};

/// A graph from importGraph(), with the samples for its inputs.
struct GraphWithDataset {
  Graph graph;
  Dataset dataset;
};

/// Samples for each of a model's inputs.
class ModelSamples {
public:
  /// `model` must outlive the result.
  static Expected<ModelSamples> open(const Model &model, const DatasetOptions &options,
                                     const ImportOptions &import);

  /// Splits the samples into groups of one shape, so that one graph serves each group.
  Expected<std::vector<ModelSamples>> splitByShape() const;

  /// Binds the dynamic dimensions of the model's inputs to those of the first samples.
  Error bindShapes(PipelineOptions &options) const;
  /// Imports the model with those shapes, and logs the preprocessing of each image input. If
  /// `options` has a profile, images are preprocessed as they were for the profile.
  Expected<GraphWithDataset> importGraphWithDataset(const PipelineOptions &options) const;

  int64_t size() const { return inputs[0].samples.size(); }

private:
  struct Input {
    IoTensorInfo info;
    Samples samples;
  };

  Error bindShape(const Input &input, ImportOptions &import) const;

  const Model *model = nullptr;
  std::vector<Input> inputs;
  std::vector<ImageOptions> images;
  std::optional<int64_t> batchSize;
};

/// ModelSamples::open(), then importGraphWithDataset().
Expected<GraphWithDataset> importWithDataset(const Model &model, const DatasetOptions &dataset,
                                             const PipelineOptions &options);

} // namespace ingot
