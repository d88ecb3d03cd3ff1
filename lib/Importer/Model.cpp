// Detects the format of a model, and calls its importer.
#include "Caffe2/Caffe2Model.h"
#include "Common/Limits.h"
#include "ONNX/ModelReader.h"
#include "TFLite/TFLiteModel.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace ingot {
namespace {

using namespace importer;
namespace fs = llvm::sys::fs;
using OpenedModel = Expected<std::unique_ptr<Model>>;

std::string getExtension(StringRef path) { return llvm::sys::path::extension(path).lower(); }

/// Describes a file of a known unsupported format, with the remedy. Returns "" for any other file.
StringRef describeForeignFile(StringRef path, StringRef bytes) {
  constexpr const char *pytorch =
      "a PyTorch checkpoint, which needs its Python code; load the model and export it with "
      "torch.onnx.export(model, example_inputs, \"model.onnx\")";
  constexpr const char *safetensors =
      "a safetensors file, which holds weights but no graph; load the model and export it with "
      "torch.onnx.export or optimum-cli export onnx";
  constexpr const char *keras = "a Keras or HDF5 file; convert the model to ONNX with tf2onnx";
  std::string extension = getExtension(path);
  if (bytes.empty())
    return "empty; download or export it again";
  if (bytes.starts_with("version https://git-lfs"))
    return "a Git LFS pointer, not the model itself; fetch the model with git lfs pull";
  if (bytes.ltrim().starts_with_insensitive("<!doctype html") ||
      bytes.ltrim().starts_with_insensitive("<html"))
    return "a web page, not a model; download the raw file";
  if (tflite::hasFileIdentifier(bytes))
    return "";
  if (bytes.substr(4, 4) == "ORTM")
    return "in ONNX Runtime's own format; use the .onnx file that it was made from";
  if (bytes.substr(4, 6) == StringRef("\0\0\0\0{\"", 6))
    return safetensors;
  if (bytes.starts_with("GGUF"))
    return "a GGUF file, which holds weights but no graph; export the original model to ONNX";
  if (bytes.starts_with("\x89HDF") || extension == ".keras")
    return keras;
  if (bytes.starts_with("\x80\x02") ||
      (bytes.starts_with("PK\x03\x04") && bytes.take_front(4096).contains("/data")))
    return pytorch;
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x1f\x8b"))
    return llvm::is_contained({".pt", ".pth"}, extension)
               ? pytorch
               : "an archive; unpack it and name the model inside";
  if (bytes.starts_with("\x08")) // An ONNX model, whatever its name, starts with its IR version.
    return "";
  return llvm::StringSwitch<StringRef>(extension)
      .Cases({".pt", ".pth", ".ckpt"}, pytorch)
      .Case(".safetensors", safetensors)
      .Case(".tflite",
            "not a TFLite model, as it lacks the identifier TFL3; download or convert it again")
      .Case(".h5", keras)
      .Case(".caffemodel", "a model of the original Caffe; convert it to Caffe2 or ONNX")
      .Cases({".pb", ".pbtxt"},
             "not an ONNX model; for Caffe2, pass both the predict net and the init net, or their "
             "directory; for TensorFlow, convert the model with tf2onnx")
      .Default("");
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> readModelFile(StringRef path) {
  auto makeSizeError = [&] {
    if (getExtension(path) == ".tflite")
      return makeError("the file is past the limit of 2 GB");
    return makeError("the file is past protobuf's limit of 2 GB; save the model with "
                     "onnx.save(model, path, save_as_external_data=True)");
  };
  // Mapping such a file may exhaust the address space. The size of a pipe is known only once it is
  // read.
  if (uint64_t size = 0; !fs::file_size(path, size) && size > limits::maxModelFileBytes)
    return makeSizeError();
  auto file = llvm::MemoryBuffer::getFile(path, false, false);
  if (!file)
    return makeError("cannot read the model: {0}", file.getError().message());
  if ((*file)->getBufferSize() > limits::maxModelFileBytes)
    return makeSizeError();
  return std::move(*file);
}

OpenedModel openFile(StringRef path) {
  auto file = INGOT_TRY(readModelFile(path));
  if (StringRef kind = describeForeignFile(path, file->getBuffer()); !kind.empty())
    return makeError("this is {0}", kind);
  if (tflite::hasFileIdentifier(file->getBuffer()))
    return tflite::openModel(*file);
  return onnx::openModel(path, std::move(file), getExtension(path) == ".onnxtxt");
}

OpenedModel openPair(ArrayRef<std::string> paths) {
  auto first = INGOT_TRY(withContext(readModelFile(paths[0]), paths[0]));
  auto second = INGOT_TRY(withContext(readModelFile(paths[1]), paths[1]));
  // Ignore the extensions, which Caffe2 shares with TensorFlow. An init net may be empty.
  for (const auto *file : {first.get(), second.get()}) {
    if (tflite::hasFileIdentifier(file->getBuffer()))
      return makeError("{0}: this is a TFLite model, which is a single file; pass it alone",
                       file->getBufferIdentifier());
    if (StringRef kind = describeForeignFile("", file->getBuffer());
        !kind.empty() && file->getBufferSize() > 0)
      return makeError("{0}: this is {1}", file->getBufferIdentifier(), kind);
  }
  return caffe2::openModel(*first, *second);
}

Expected<std::vector<std::string>> listFiles(StringRef directory) {
  std::vector<std::string> files;
  std::error_code failure;
  for (fs::directory_iterator entry(directory, failure), end; !failure && entry != end;
       entry.increment(failure))
    if (!llvm::sys::path::filename(entry->path()).starts_with("."))
      files.push_back(entry->path());
  if (failure)
    return makeError("{0}: cannot read the directory: {1}", directory, failure.message());
  llvm::sort(files);
  return files;
}

OpenedModel openDirectory(StringRef directory) {
  std::vector<std::string> files = INGOT_TRY(listFiles(directory));
  auto models = llvm::filter_to_vector(files, [](StringRef file) {
    return llvm::is_contained({".onnx", ".onnxtxt", ".tflite"}, getExtension(file));
  });
  if (models.size() == 1)
    return withContext(openFile(models[0]), models[0]);
  if (!models.empty())
    return makeError("{0}: the directory contains several models; name one of {1}", directory,
                     llvm::join(models, ", "));
  if (std::vector<std::string> pair = caffe2::findNetPair(files); !pair.empty())
    return openPair(pair);
  for (const std::string &path : files)
    if (auto file = llvm::expectedToOptional(readModelFile(path)))
      if (StringRef kind = describeForeignFile(path, (*file)->getBuffer()); !kind.empty())
        return makeError("{0}: the directory contains no model that can be compiled; {1} is {2}",
                         directory, llvm::sys::path::filename(path), kind);
  return makeError("{0}: the directory contains neither an .onnx or .tflite file nor Caffe2's "
                   "predict_net.pb and "
                   "init_net.pb",
                   directory);
}

} // namespace

OpenedModel Model::open(ArrayRef<std::string> paths) {
  if (paths.size() == 2)
    return openPair(paths);
  if (paths.size() != 1)
    return makeError("{0} takes one ONNX or TFLite file, one directory or two Caffe2 files, but "
                     "was given {1} paths",
                     formatOption("m"), paths.size());
  if (fs::is_directory(paths[0]))
    return openDirectory(paths[0]);
  return withContext(openFile(paths[0]), paths[0]);
}

} // namespace ingot
