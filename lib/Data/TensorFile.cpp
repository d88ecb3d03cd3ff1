#include "ingot/Data/TensorFile.h"

#include "Text.h"
#include "ingot/Data/Npy.h"
#include "ingot/Importer/OnnxTensor.h"
#include "ingot/Support/Files.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

Expected<Tensor> readTensorFile(StringRef path) {
  auto file = INGOT_TRY(readFile(path));
  StringRef bytes = file->getBuffer();
  bool isProto = !isNpy(bytes) && path.ends_with_insensitive(".pb");
  return withContext(isProto ? parseOnnxTensor(bytes) : parseNpy(bytes), "'" + path + "'");
}

/// NumPy punctuates a header differently from writeNpyHeader(), so a user's array does not match.
static bool isOwnNpy(StringRef bytes) {
  const std::optional<NpyLayout> layout = llvm::expectedToOptional(parseNpyLayout(bytes));
  if (!layout)
    return false;
  std::string header;
  llvm::raw_string_ostream out(header);
  writeNpyHeader(out, layout->type);
  return bytes.starts_with(header);
}

static FileKind getNpyFileKind() { return {"an array that Ingot wrote", isOwnNpy}; }

static std::string getNumberedPath(StringRef directory, size_t index) {
  return joinPath(directory, Twine(index) + ".npy");
}

Error writeNumberedTensors(ArrayRef<Tensor> tensors, StringRef directory) {
  OutputFiles files;
  for (auto [index, tensor] : llvm::enumerate(tensors))
    INGOT_TRY(files.add(getNumberedPath(directory, index), getNpyFileKind(),
                        [&](raw_ostream &out) { writeNpy(out, tensor); }));
  return files.commit();
}

void addNumberedTensorOutputs(FileAccessPlan &plan, size_t tensorCount, StringRef directory,
                              const Twine &role) {
  for (size_t index = 0; index < tensorCount; ++index)
    plan.addOutput(getNumberedPath(directory, index), role, getNpyFileKind());
}

Expected<Tensor> parseRawBinary(StringRef bytes, const TensorType &type) {
  if (static_cast<int64_t>(bytes.size()) != type.bytes())
    return makeError("the file has {0} bytes, but the input, {1}, takes {2}; write exactly one "
                     "tensor of that type",
                     bytes.size(), type, type.bytes());
  return NpyLayout{type}.decode(bytes.begin());
}

static std::optional<Scalar> parseNumber(StringRef word) {
  // Integers come first, since a double would round a large one.
  if (int64_t integer = 0; llvm::to_integer(word, integer, 10))
    return Scalar(ElemType::I64, integer);
  if (double real = 0; llvm::to_float(word, real))
    return Scalar(ElemType::F64, real);
  return std::nullopt;
}

static Error checkFits(Scalar value, ElemType to) {
  if (isFloat(to) || value.cast(to).asDouble() == value.asDouble())
    return Error::success();
  return makeError("the value {0} does not fit the input's element type, {1}; save the data in "
                   "that type",
                   value, to);
}

Expected<Tensor> parseRawText(StringRef bytes, const TensorType &type) {
  Tensor tensor(type);
  int64_t count = 0, size = type.size();
  for (const TextLine &line : INGOT_TRY(splitLines(bytes))) {
    SmallVector<StringRef> words;
    llvm::SplitString(line.text, words, ",; \t\"[]");
    bool isTitle = count == 0 && (line.text[0] == '#' || llvm::none_of(words, [](StringRef word) {
                                    return parseNumber(word).has_value();
                                  }));
    if (isTitle)
      continue;
    for (StringRef word : words) {
      std::optional<Scalar> value = parseNumber(word);
      if (!value)
        return makeError("line {0}: '{1}' is not a number; write numbers like -1.5e3, with commas "
                         "between them",
                         line.number, word);
      INGOT_TRY(checkFits(*value, type.elem));
      if (count < size)
        tensor.set(count, *value);
      ++count;
    }
  }
  if (count != size)
    return makeError("the file has {0} numbers, but the input, {1}, takes {2}; write exactly one "
                     "tensor, with '.' as the decimal point",
                     count, type, size);
  return tensor;
}

Expected<Tensor> convertElements(const Tensor &tensor, ElemType to) {
  if (tensor.elem() != to && !isFloat(to))
    for (int64_t i = 0, size = tensor.size(); i < size; ++i)
      INGOT_TRY(checkFits(tensor.get(i), to));
  return tensor.cast(to);
}

Expected<Tensor> fitTensor(const Tensor &tensor, const TensorType &type) {
  auto dropLeadingOnes = [](ShapeRef shape) {
    return shape.drop_while([](int64_t extent) { return extent == 1; });
  };
  if (dropLeadingOnes(tensor.shape()) != dropLeadingOnes(type.shape))
    return makeError("the tensor has shape {0}, but the input takes {1}; save it in that shape",
                     toString(tensor.shape()), toString(type.shape));
  return convertElements(tensor.reshaped(type.shape), type.elem);
}

} // namespace ingot
