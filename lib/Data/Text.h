// Parses text files as editors and spreadsheets save them.
#pragma once

#include "ingot/Support/Error.h"

#include <vector>

namespace ingot {

struct TextLine {
  /// Counts from 1.
  int64_t number;
  std::string text;
};

/// The lines that are not blank, trimmed and in UTF-8. With `keepsTabs`, tabs are not trimmed,
/// since they delimit empty fields.
Expected<std::vector<TextLine>> splitLines(StringRef bytes, bool keepsTabs = false);
/// splitLines() for a file. Errors name the file.
Expected<std::vector<TextLine>> readLines(StringRef path);

/// The trimmed fields of a CSV row, without their quotes and without empty ones at the end.
std::vector<std::string> splitFields(StringRef line, char separator);

/// A three-way comparison in which runs of digits compare by value, so that "2" precedes "010".
int compareNumerically(StringRef first, StringRef second);

} // namespace ingot
