#include "ingot/Data/Dataset.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

Error Dataset::Input::initialize(const ImageOptions &options, const ImageDefaults &defaults) {
  const std::optional<TensorType> &stored = samples.getStoredType();
  bool holdsPixels = stored && stored->elem == ElemType::U8 && isFloat(type.elem) &&
                     (options.hasScale() || defaults.profiled || type.rank() == 4);
  sampleType = type;
  if (samples.getFormat() == SampleFormat::Image || holdsPixels) {
    preprocessor = INGOT_TRY(Preprocessor::create(options, type, defaults));
    sampleType = preprocessor->getSampleType();
  } else if (stored && type.rank() > 0 && stored->size() * type.shape[0] == type.size()) {
    sampleType.shape[0] = std::min<int64_t>(type.shape[0], 1);
  }
  if (sampleType != type)
    batchSize = type.shape[0];
  return Error::success();
}

Expected<Tensor> Dataset::Input::read(int64_t batch) const {
  auto readRow = [&](int64_t row) {
    return samples.read((batch * batchSize + row) % samples.size(), sampleType,
                        preprocessor ? &*preprocessor : nullptr);
  };
  if (batchSize == 1)
    return readRow(0);
  Tensor tensor(type);
  int64_t rowBytes = sampleType.bytes();
  for (int64_t row = 0; row < batchSize; ++row)
    std::copy_n(INGOT_TRY(readRow(row)).data(), rowBytes, tensor.data() + row * rowBytes);
  return tensor;
}

Error Dataset::addInput(StringRef name, const TensorType &type, Samples samples,
                        const ImageOptions &options, const ImageDefaults &defaults) {
  Input input{name.str(), type, std::move(samples)};
  INGOT_TRY(withContext(input.initialize(options, defaults), "input '" + name + "'"));
  if (!inputs.empty()) {
    const Input &first = inputs[0];
    if (input.getBatchCount() != first.getBatchCount() ||
        (input.batchSize == first.batchSize && input.samples.size() != first.samples.size()))
      return makeError("input '{0}' has {1} samples, but '{2}' has {3}; give each input the same "
                       "number",
                       name, input.samples.size(), first.name, first.samples.size());
  }
  inputs.push_back(std::move(input));
  return Error::success();
}

Expected<std::vector<Tensor>> Dataset::readBatch(int64_t batch) const {
  std::vector<Tensor> tensors;
  for (const Input &input : inputs)
    tensors.push_back(INGOT_TRY(input.read(batch)));
  return tensors;
}

std::string Dataset::getBatchName(int64_t batch) const {
  std::vector<std::string> names;
  for (const Input &input : inputs) {
    int64_t first = batch * input.batchSize;
    int64_t last = std::min(first + input.batchSize, input.samples.size()) - 1;
    names.push_back("'" + input.samples.getName(first) + "'");
    if (last > first)
      names.back() += " to '" + input.samples.getName(last) + "'";
  }
  return llvm::join(names, ", ");
}

std::string Dataset::describePreprocessing(size_t input) const {
  return inputs[input].preprocessor ? inputs[input].preprocessor->getPreprocessing().describe()
                                    : "";
}

} // namespace ingot
