// Binds the user's tensors to the inputs that a model declares, before the model is imported.
#pragma once

#include "ingot/Importer/Importer.h"
#include "ingot/Quantization/Profile.h"

namespace ingot {

/// The inputs that the user must supply, in graph order, with the types that `options` gives them.
/// A subgraph that starts at inner tensors takes the model inputs that it still reads, and then
/// those tensors.
std::vector<IoTensorInfo> getUserInputs(const Model &model, const ImportOptions &options);

/// "f32[N, 3, 224, 224]", with "?" for an undeclared element type or dimension.
std::string formatDeclaredType(const IoTensorInfo &input);

/// The shape of `input` when its samples have `sampleShape`, which may lack the batch axis or have
/// a batch of 1. Returns std::nullopt if the shapes are incompatible.
std::optional<Shape> inferInputShape(const IoTensorInfo &input, ShapeRef sampleShape);

InputOverride &getOrAddOverride(ImportOptions &options, StringRef name);

/// Gives each input without a shape the one that the profile records.
void bindProfiledShapes(const Model &model, const Profile &profile, ImportOptions &options);

/// Binds the dynamic dimensions, and the inputs that determine shapes, to `tensors` in graph order.
/// `names` identifies the tensors in errors.
Error bindInputTensors(const Model &model, ArrayRef<Tensor> tensors, ArrayRef<std::string> names,
                       ImportOptions &options);

/// The arguments for a graph that was imported after bindInputTensors().
Expected<std::vector<Tensor>> getBoundInputs(const Graph &graph, const ImportOptions &options);

} // namespace ingot
