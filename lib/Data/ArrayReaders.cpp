// Samples in .npy, .pb and .npz files.
#include "LabelColumn.h"
#include "Npz.h"
#include "TensorReader.h"
#include "ingot/Data/TensorFile.h"
#include "ingot/Support/Files.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

bool isArchive(StringRef path) { return inferSampleFormat(path) == SampleFormat::Archive; }

Expected<std::string> selectKey(const std::string &path, StringRef inputName,
                                bool acceptsOnlyArray) {
  std::vector<std::string> keys = INGOT_TRY(listNpzKeys(path));
  if (llvm::is_contained(keys, inputName))
    return inputName.str();
  if (const auto arrays = llvm::filter_to_vector(keys, std::not_fn(isLabelTitle));
      acceptsOnlyArray && arrays.size() == 1)
    return arrays[0];
  return makeError("'{0}' has no array for input '{1}'; its keys are '{2}'. Save each array under "
                   "its input's name",
                   path, inputName, llvm::join(keys, "', '"));
}

Expected<Tensor> readArchiveTensor(const std::string &path, const std::string &key) {
  return withContext(parseNpy(INGOT_TRY(readNpzArray(path, key))->getBuffer()),
                     "'" + path + "', array '" + key + "'");
}

/// One sample in each file.
class ArrayFileReader : public TensorReader {
public:
  ArrayFileReader(ArrayRef<SampleFile> files, const SampleOptions &options)
      : files(files), inputName(options.input.name), acceptsOnlyArray(!options.isShared) {}

  int64_t size() const override { return files.size(); }
  size_t getFileIndex(int64_t index) const override { return index; }
  std::string getNameSuffix(int64_t) const override { return ""; }

  Expected<Tensor> read(int64_t index) const override {
    const std::string &path = files[index].path;
    if (!isArchive(path))
      return readTensorFile(path);
    return readArchiveTensor(path, INGOT_TRY(selectKey(path, inputName, acceptsOnlyArray)));
  }

private:
  std::vector<SampleFile> files;
  std::string inputName;
  bool acceptsOnlyArray;
};

/// One sample in each row of an array.
class StackReader : public TensorReader {
public:
  /// Without `contents`, each row is read from the file when it is needed.
  StackReader(std::string path, NpyLayout layout, std::unique_ptr<llvm::MemoryBuffer> contents)
      : path(std::move(path)), layout(std::move(layout)), contents(std::move(contents)) {}

  int64_t size() const override { return layout.type.shape[0]; }
  size_t getFileIndex(int64_t) const override { return 0; }
  std::string getNameSuffix(int64_t index) const override {
    return size() > 1 ? "[" + std::to_string(index) + "]" : "";
  }

  Expected<Tensor> read(int64_t index) const override {
    NpyLayout row = layout;
    row.type.shape.erase(row.type.shape.begin());
    if (layout.fortranOrder) {
      Tensor gathered(row.type);
      const int64_t width = getByteSize(row.type.elem);
      const char *first = contents->getBufferStart() + row.offset + index * width;
      copyStrided({gathered.size()}, width, reinterpret_cast<const std::byte *>(first), {size()},
                  gathered.data(), {1});
      return row.decode(gathered.bytes().begin());
    }
    const int64_t rowBytes = row.type.bytes(), offset = row.offset + index * rowBytes;
    if (contents)
      return row.decode(contents->getBufferStart() + offset);
    auto slice = llvm::MemoryBuffer::getFileSlice(path, rowBytes, offset, /*IsVolatile=*/true);
    if (!slice)
      return llvm::createFileError(path, slice.getError());
    return row.decode((*slice)->getBufferStart());
  }

private:
  std::string path;
  NpyLayout layout;
  std::unique_ptr<llvm::MemoryBuffer> contents;
};

bool isStack(const TensorType &type, const SampleOptions &options) {
  const ShapeRef shape = type.shape;
  if (shape.empty())
    return false;
  if (!options.fitsInput || options.fitsInput(shape.drop_front()))
    return true;
  const bool isOneColourImage = type.rank() == 3 && shape[2] == 3 && isPixelArray(type, options);
  return !options.fitsInput(shape) && !isOneColourImage;
}

/// The values of the only array that has a key such as "labels", if they are class numbers.
Expected<std::vector<std::string>> readArchiveLabels(const std::string &path, StringRef inputKey,
                                                     int64_t sampleCount) {
  std::vector<std::string> keys = INGOT_TRY(listNpzKeys(path)), labels;
  std::erase_if(keys, [&](StringRef key) { return key == inputKey || !isLabelTitle(key); });
  if (keys.size() != 1)
    return labels;
  const Tensor tensor = INGOT_TRY(readArchiveTensor(path, keys[0]));
  if (tensor.size() == sampleCount && !isFloat(tensor.elem()))
    for (int64_t label : tensor.toInts())
      labels.push_back(std::to_string(label));
  return labels;
}

/// Returns null if the file holds a single sample.
Expected<TensorReaderPtr> openStack(const std::string &path, const SampleOptions &options) {
  std::optional<std::string> key;
  if (isArchive(path))
    key = INGOT_TRY(selectKey(path, options.input.name, !options.isShared));
  auto contents = INGOT_TRY(key ? readNpzArray(path, *key) : readFile(path));
  if (!isNpy(contents->getBuffer()))
    return nullptr;
  const NpyLayout layout =
      INGOT_TRY(withContext(parseNpyLayout(contents->getBuffer()), "'" + path + "'"));
  if (!isStack(layout.type, options))
    return nullptr;
  if (layout.type.size() == 0)
    return makeError("'{0}' is an empty array; stack the samples along its first axis", path);
  // A Fortran-ordered stack has no contiguous rows, so its file stays mapped.
  if (!key && !layout.fortranOrder)
    contents.reset();
  auto reader = std::make_shared<StackReader>(path, layout, std::move(contents));
  if (key && !StringRef(options.labelColumn).equals_insensitive("none"))
    if (Error failure = readArchiveLabels(path, *key, reader->size()).moveInto(reader->labels))
      reader->labelError = llvm::toString(std::move(failure));
  return reader;
}

} // namespace

bool isPixelArray(const TensorType &type, const SampleOptions &options) {
  if (type.elem != ElemType::U8 || type.size() == 0 || !options.fitsInput)
    return false;
  auto isChannelCount = [](std::optional<int64_t> extent) { return extent == 1 || extent == 3; };
  const auto &dimensions = options.input.dimensions;
  if (!dimensions)
    return type.rank() == 3 && type.shape[2] == 3 && !isChannelCount(type.shape[0]);
  const bool takesImages = dimensions->size() == 4 && (isChannelCount((*dimensions)[1].extent) ||
                                                       isChannelCount((*dimensions)[3].extent));
  // A matrix may also be one plane or one row of a colour image.
  const bool takesGrey =
      takesImages && ((*dimensions)[1].extent == 1 || (*dimensions)[3].extent == 1);
  const bool isImage = type.rank() == 2 ? takesGrey && std::min(type.shape[0], type.shape[1]) > 4
                                        : type.rank() == 3 && isChannelCount(type.shape[2]);
  return takesImages && isImage && !options.fitsInput(type.shape);
}

Expected<TensorReaderPtr> openArrays(ArrayRef<SampleFile> files, bool mayBeStack,
                                     const SampleOptions &options) {
  if (mayBeStack)
    if (TensorReaderPtr stack = INGOT_TRY(openStack(files[0].path, options)))
      return stack;
  return std::make_shared<ArrayFileReader>(files, options);
}

} // namespace ingot
