// Samples that are frames of audio files.
#include "TensorReader.h"
#include "Window.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/FileSystem.h"

#include <sndfile.h>

#include <cmath>

namespace ingot {
namespace {

struct AudioFile {
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle{nullptr, sf_close};
  SF_INFO info{};
};

Error makeAudioError(StringRef path, StringRef cause) {
  return makeError("cannot read the audio file '{0}' ({1}); replace or remove it", path,
                   cause.rtrim('.'));
}

/// libsndfile reads what there is of a truncated WAV file, without an error.
bool isTruncated(const AudioFile &file, const std::string &path) {
  // A program that writes to a pipe leaves a placeholder near 2^31 or 2^32 as the length.
  constexpr uint64_t minPlaceholder = 0x7FFF0000;
  SF_CHUNK_INFO chunk = {.id = "RIFF", .id_size = 4};
  const SF_CHUNK_ITERATOR *iterator = sf_get_chunk_iterator(file.handle.get(), &chunk);
  uint64_t fileSize = 0;
  return iterator && sf_get_chunk_size(iterator, &chunk) == SF_ERR_NO_ERROR &&
         !llvm::sys::fs::file_size(path, fileSize) && chunk.datalen > fileSize &&
         chunk.datalen < minPlaceholder;
}

Expected<AudioFile> openAudioFile(const std::string &path) {
  AudioFile file;
  file.handle.reset(sf_open(path.c_str(), SFM_READ, &file.info));
  if (!file.handle)
    return makeAudioError(path, sf_strerror(nullptr));
  if (isTruncated(file, path))
    return makeAudioError(path, "it is truncated");
  if (file.info.frames <= 0 || file.info.frames == SF_COUNT_MAX)
    return makeAudioError(path, "it is empty, or does not state its length");
  return file;
}

class AudioReader : public TensorReader {
public:
  Error open(ArrayRef<SampleFile> audioFiles, const IoTensorInfo &input) {
    files = audioFiles;
    takesPcm = input.elem == ElemType::I16;
    if (input.elem && !isFloat(*input.elem) && !takesPcm)
      return makeError(
          "'{0}' is audio, which needs a float or int16 input, but input '{1}' is {2}; "
          "save the model's features as .npy arrays",
          files[0].path, input.name, *input.elem);
    const SF_INFO first = INGOT_TRY(openAudioFile(files[0].path)).info;
    INGOT_TRY(inferLayout(input, first.channels));
    for (auto [fileIndex, file] : llvm::enumerate(files)) {
      const SF_INFO info = INGOT_TRY(openAudioFile(file.path)).info;
      if (info.samplerate != first.samplerate)
        return makeError("'{0}' has a sample rate of {1} Hz, but '{2}' has {3} Hz; resample the "
                         "files to the model's rate",
                         file.path, info.samplerate, files[0].path, first.samplerate);
      if (channelCount > 1 && info.channels != channelCount)
        return makeError("'{0}' has {1} channels, but {2}; convert or remove it", file.path,
                         info.channels, describeInputShape(input));
      const int64_t length = layout.stepCount.value_or(info.frames);
      const int64_t frameCount = std::max<int64_t>(info.frames / length, 1);
      for (int64_t frame = 0; frame < frameCount; ++frame)
        frames.push_back({fileIndex, frame * length, length, frameCount == 1});
    }
    logNote(llvm::formatv("audio for '{0}': {1} frames at {2} Hz, as values of {3}", input.name,
                          frames.size(), first.samplerate, takesPcm ? "-32768..32767" : "-1..1"));
    return Error::success();
  }

  int64_t size() const override { return frames.size(); }
  size_t getFileIndex(int64_t index) const override { return frames[index].fileIndex; }
  std::string getNameSuffix(int64_t index) const override {
    const Frame &frame = frames[index];
    if (frame.isOnlyFrame)
      return "";
    return llvm::formatv("[{0}:{1}]", frame.start, frame.start + frame.length);
  }

  Expected<Tensor> read(int64_t index) const override {
    const Frame &frame = frames[index];
    const std::string &path = files[frame.fileIndex].path;
    const AudioFile file = INGOT_TRY(openAudioFile(path));
    const int64_t stepCount = std::min<int64_t>(frame.length, file.info.frames - frame.start);
    std::vector<double> values(frame.length * file.info.channels);
    if (sf_seek(file.handle.get(), frame.start, SEEK_SET) < 0 ||
        sf_readf_double(file.handle.get(), values.data(), stepCount) != stepCount)
      return makeAudioError(path, "it is damaged or truncated");

    Tensor steps(ElemType::F64, {frame.length, channelCount});
    const int64_t mixedCount = file.info.channels / channelCount;
    for (auto [offset, value] : llvm::enumerate(steps.mutableValues<double>())) {
      value = llvm::sum_of(ArrayRef(values).slice(offset * mixedCount, mixedCount)) / mixedCount;
      if (takesPcm)
        value = std::clamp<double>(std::round(value * 32768), INT16_MIN, INT16_MAX);
    }
    return layout.makeSample(steps);
  }

private:
  struct Frame {
    size_t fileIndex;
    int64_t start, length;
    bool isOnlyFrame;
  };

  Error inferLayout(const IoTensorInfo &input, int64_t storedChannelCount) {
    for (int64_t count : {storedChannelCount, int64_t{1}}) {
      if (auto inferred = WindowLayout::infer(input, count); inferred && inferred->stepCount != 1) {
        layout = *inferred;
        channelCount = count;
        return Error::success();
      }
    }
    return makeError("'{0}' is audio with {1} channel(s), but {2}, which is not that of raw audio; "
                     "save the model's features as .npy arrays, or give the shape with {3}",
                     files[0].path, storedChannelCount, describeInputShape(input),
                     formatOption("model-input"));
  }

  std::vector<SampleFile> files;
  std::vector<Frame> frames;
  WindowLayout layout;
  /// That of the input. If it is 1, a file's channels are averaged.
  int64_t channelCount = 1;
  bool takesPcm = false;
};

} // namespace

Expected<TensorReaderPtr> openAudio(ArrayRef<SampleFile> files, const SampleOptions &options) {
  auto reader = std::make_shared<AudioReader>();
  INGOT_TRY(reader->open(files, options.input));
  return reader;
}

} // namespace ingot
