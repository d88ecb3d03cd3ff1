// Finds the files that hold a dataset's samples.
#pragma once

#include "ingot/Support/Error.h"

#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

enum class SampleFormat : uint8_t { Image, Tensor, RawBinary, RawText, Archive, Audio, Table };

/// The format that the file's extension indicates, in any letter case.
std::optional<SampleFormat> inferSampleFormat(StringRef path);

struct SampleFile {
  std::string path;
  /// The text in a list's label column, if any.
  std::string label;
  /// The subdirectory of the dataset's directory that contains the file, if any.
  std::string subdirectory;
};

struct SampleListing {
  std::vector<SampleFile> files;
  /// Why a list's label column could not be identified. It is reported only if labels are read.
  std::string labelError;
  /// Whether the order of the files comes from sorting a directory, and not from the user.
  bool isSorted = false;
  /// Set if the file that was read as a list is a table of features, and so is the only file.
  std::shared_ptr<llvm::MemoryBuffer> tableContents;
};

/// The samples in a directory and its subdirectories, without hidden and unrelated files. With no
/// `format`, they are its images, or else its files of the next SampleFormat. Numbered files
/// (2.png, 10.png) are sorted by number, and others by path.
Expected<SampleListing> listDirectory(StringRef path, std::optional<SampleFormat> format);

/// A list has one path on each line, and optionally more columns. Relative paths start at
/// `baseDirectory`; without one, at the list's directory, at a directory named like the list, or at
/// the working directory. `labelColumn` is a column's title, its number from 1, or "none"; by
/// default the column is inferred. With `mayBeTable`, a file of numbers that names no file is a
/// table.
Expected<SampleListing> readSampleList(StringRef path, StringRef baseDirectory = {},
                                       StringRef labelColumn = {}, bool mayBeTable = false);

} // namespace ingot
