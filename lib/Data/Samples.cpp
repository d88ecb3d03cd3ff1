#include "ingot/Data/Samples.h"

#include "TensorReader.h"
#include "ingot/Data/TensorFile.h"
#include "ingot/Support/Files.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"

namespace ingot {

namespace fs = llvm::sys::fs;

Expected<DatasetSource> DatasetSource::parse(StringRef text) {
  if (fs::exists(text) || !text.contains(','))
    return DatasetSource{text.str()};
  auto [name, afterName] = text.split(',');
  if (fs::exists(afterName) || !afterName.contains(','))
    return DatasetSource{afterName.str(), name.str()};

  auto [formatName, afterFormat] = afterName.split(',');
  auto [kind, path] = afterFormat.split(',');
  DatasetSource source{path.str(), name.str()};
  source.format = llvm::StringSwitch<std::optional<SampleFormat>>(formatName)
                      .CaseLower("image", SampleFormat::Image)
                      .CaseLower("npy", SampleFormat::Tensor)
                      .CaseLower("rawbin", SampleFormat::RawBinary)
                      .CaseLower("rawtxt", SampleFormat::RawText)
                      .CaseLower("npz", SampleFormat::Archive)
                      .CaseLower("wav", SampleFormat::Audio)
                      .CaseLower("csv", SampleFormat::Table)
                      .Default(std::nullopt);
  if (!source.format)
    return makeError("'{0}' is not a format; use rawbin, rawtxt, npy, npz, wav, csv or image",
                     formatName);
  if ((kind != "dir" && kind != "file") || path.empty())
    return makeError("expected NAME,FORMAT,dir,DIR or NAME,FORMAT,file,LIST[,BASE]");
  if (kind == "file" && !fs::exists(path)) {
    source.path = path.split(',').first;
    source.baseDirectory = path.split(',').second;
  }
  return source;
}

bool DatasetSource::isList() const {
  return files.empty() && !fs::is_directory(path) &&
         inferSampleFormat(path).value_or(SampleFormat::Table) == SampleFormat::Table;
}

Expected<SampleListing> DatasetSource::listFiles(StringRef labelColumn) const {
  if (listing)
    return *listing;
  if (isList())
    return readSampleList(path, baseDirectory, labelColumn,
                          /*mayBeTable=*/baseDirectory.empty() &&
                              format.value_or(SampleFormat::Table) == SampleFormat::Table);
  SampleListing result;
  for (const std::string &entry : files.empty() ? ArrayRef(path) : ArrayRef(files)) {
    if (!fs::is_directory(entry)) {
      result.files.push_back({entry});
      continue;
    }
    llvm::append_range(result.files, INGOT_TRY(listDirectory(entry, format)).files);
    result.isSorted = files.size() <= 1;
  }
  if (!result.isSorted || labelColumn.equals_insensitive("none"))
    for (SampleFile &file : result.files)
      file.subdirectory.clear();
  return result;
}

SampleFormat DatasetSource::getFormat(const SampleListing &listedFiles) const {
  if (listedFiles.tableContents)
    return SampleFormat::Table;
  // Decoders identify an image by its contents, so it needs no particular extension.
  return format.value_or(
      inferSampleFormat(listedFiles.files[0].path).value_or(SampleFormat::Image));
}

static Expected<TensorReaderPtr> openReader(const DatasetSource &source,
                                            const SampleListing &listing,
                                            const SampleOptions &options) {
  switch (source.getFormat(listing)) {
  case SampleFormat::Tensor:
  case SampleFormat::Archive: {
    const bool isNamedDirectly =
        listing.files[0].path == (source.files.empty() ? source.path : source.files[0]);
    return openArrays(listing.files, isNamedDirectly && listing.files.size() == 1, options);
  }
  case SampleFormat::Audio:
    return openAudio(listing.files, options);
  case SampleFormat::Table:
    return openTables(listing, options);
  case SampleFormat::Image:
  case SampleFormat::RawBinary:
  case SampleFormat::RawText:
    break;
  }
  return nullptr;
}

Expected<Samples> Samples::open(const DatasetSource &source, const SampleOptions &options) {
  Samples samples;
  samples.listing =
      std::make_shared<SampleListing>(INGOT_TRY(source.listFiles(options.labelColumn)));
  samples.format = source.getFormat(*samples.listing);
  samples.reader = INGOT_TRY(openReader(source, *samples.listing, options));
  if (!samples.reader)
    return samples;
  if (const TensorType type = INGOT_TRY(samples.readStored(0)).type(); isPixelArray(type, options))
    samples.format = SampleFormat::Image;
  else
    samples.firstType = type;
  return samples;
}

Expected<Samples> Samples::select(ArrayRef<int64_t> indices) const {
  Samples result = *this;
  result.selectedIndices.clear();
  for (int64_t index : indices)
    result.selectedIndices.push_back(getStoredIndex(index));
  if (firstType)
    result.firstType = INGOT_TRY(result.readStored(0)).type();
  return result;
}

int64_t Samples::size() const {
  if (!selectedIndices.empty())
    return std::ssize(selectedIndices);
  return reader ? reader->size() : std::ssize(listing->files);
}

const SampleFile &Samples::getFile(int64_t index) const {
  index = getStoredIndex(index);
  return listing->files[reader ? reader->getFileIndex(index) : index];
}

std::string Samples::getName(int64_t index) const {
  return getFile(index).path + (reader ? reader->getNameSuffix(getStoredIndex(index)) : "");
}

StringRef Samples::getLabelError() const {
  return reader && listing->labelError.empty() ? reader->labelError : listing->labelError;
}

StringRef Samples::getLabelText(int64_t index) const {
  const std::string &listed = getFile(index).label;
  if (listed.empty() && reader && getStoredIndex(index) < std::ssize(reader->labels))
    return reader->labels[getStoredIndex(index)];
  return listed;
}

bool Samples::hasLabels() const {
  return !getLabelError().empty() || llvm::any_of(llvm::seq(size()), [&](int64_t index) {
    return !getLabelText(index).empty();
  });
}

Expected<StringRef> Samples::getLabel(int64_t index) const {
  if (!getLabelError().empty())
    return makeError("{0}", getLabelError());
  return getLabelText(index);
}

Expected<Tensor> Samples::readStored(int64_t index) const {
  return reader->read(getStoredIndex(index));
}

static Expected<Image> convertToImage(const Tensor &pixels) {
  const int64_t channelCount = pixels.rank() == 3 ? pixels.shape()[2] : 1;
  if (pixels.elem() != ElemType::U8 || pixels.rank() < 2 || pixels.rank() > 3 ||
      pixels.size() == 0 || (channelCount != 1 && channelCount != 3))
    return makeError(
        "the array is {0}, but the first sample is an image; save it as uint8 with the "
        "shape [height, width, 1 or 3]",
        pixels.type());
  Image image(pixels.shape()[0], pixels.shape()[1], channelCount);
  llvm::copy(pixels.values<uint8_t>(), image.bytes.begin());
  return image;
}

Expected<Tensor> Samples::read(int64_t index, const TensorType &type,
                               const Preprocessor *preprocessor) const {
  std::string context = "'" + getName(index) + "'";
  if (reader) {
    Tensor stored = INGOT_TRY(readStored(index));
    if (format == SampleFormat::Image)
      return preprocessor->apply(INGOT_TRY(withContext(convertToImage(stored), context)));
    if (!preprocessor)
      return withContext(fitTensor(stored, type), context);
    return preprocessor->scale(
        INGOT_TRY(withContext(fitTensor(stored, {ElemType::U8, type.shape}), context)));
  }
  auto file = INGOT_TRY(readFile(getFile(index).path));
  StringRef bytes = file->getBuffer();
  if (format == SampleFormat::Image)
    return preprocessor->apply(INGOT_TRY(withContext(decodeImage(bytes), context)));
  return withContext(format == SampleFormat::RawText ? parseRawText(bytes, type)
                                                     : parseRawBinary(bytes, type),
                     context);
}

} // namespace ingot
