#include "LabelColumn.h"

#include "ingot/Support/Option.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <cmath>

namespace ingot {
namespace {

using ColumnIndices = SmallVector<size_t>;

/// Matches the title's letters and digits, ignoring case: "Class ID" as "classid".
bool matchesTitle(StringRef title, StringRef pattern) {
  std::string normalized = title.lower();
  std::erase_if(normalized, [](char c) { return llvm::isASCII(c) && !llvm::isAlnum(c); });
  return llvm::Regex(pattern).match(normalized);
}

bool hasClassNumbers(const ListColumn &column) {
  return llvm::any_of(column.values,
                      [](StringRef value) { return parseClassNumber(value).has_value(); });
}

bool hasValues(const ListColumn &column) {
  return llvm::any_of(column.values, [](StringRef value) { return !value.empty(); });
}

/// Whether the values are 0, 1, 2, ... or 1, 2, 3, ...
bool countsRows(const ListColumn &column) {
  const int64_t first = parseClassNumber(column.values[0]).value_or(-1);
  return (first == 0 || first == 1) &&
         llvm::all_of(llvm::enumerate(column.values), [&](const auto &entry) {
           return parseClassNumber(entry.value()) == first + static_cast<int64_t>(entry.index());
         });
}

Error makeAmbiguityError(const ListTable &table, ArrayRef<size_t> candidates) {
  return makeError("the label column is ambiguous: {0} could hold the class numbers; select one "
                   "with {1}, or pass {2}",
                   formatColumns(table, candidates), formatOption("label-column", "TITLE|NUMBER"),
                   formatOption("label-column", "none"));
}

/// Several candidates are unambiguous only if their values are the same.
Expected<std::optional<size_t>> selectOnlyCandidate(const ListTable &table,
                                                    ArrayRef<size_t> candidates) {
  auto getValues = [&](size_t index) { return ArrayRef(table.columns[index].values); };
  if (!llvm::all_equal(llvm::map_range(candidates, getValues)))
    return makeAmbiguityError(table, candidates);
  return candidates[0];
}

template <typename Predicate>
ColumnIndices filterColumns(const ListTable &table, ArrayRef<size_t> indices, Predicate predicate) {
  return llvm::filter_to_vector(indices,
                                [&](size_t index) { return predicate(table.columns[index]); });
}

Expected<std::optional<size_t>> inferFromTitles(const ListTable &table, ArrayRef<size_t> indices) {
  const ColumnIndices titled = filterColumns(
      table, indices, [](const ListColumn &column) { return isLabelTitle(column.title); });
  if (const ColumnIndices numeric = filterColumns(table, titled, hasClassNumbers); !numeric.empty())
    return selectOnlyCandidate(table, numeric);
  // A column of class names, which is an error when its labels are read.
  if (!titled.empty())
    return titled[0];
  const ColumnIndices unknown = filterColumns(table, indices, [](const ListColumn &column) {
    return hasClassNumbers(column) && !isRowIdTitle(column.title);
  });
  if (!unknown.empty())
    return makeAmbiguityError(table, unknown);
  return std::nullopt;
}

Expected<std::optional<size_t>> inferFromValues(const ListTable &table, ArrayRef<size_t> indices) {
  ColumnIndices numeric = filterColumns(table, indices, hasClassNumbers);
  if (numeric.empty())
    return indices.empty() ? std::nullopt : std::optional(indices[0]);
  if (numeric[0] < table.pathColumn && countsRows(table.columns[numeric[0]])) {
    if (numeric.size() == 1)
      return makeAmbiguityError(table, numeric);
    numeric.erase(numeric.begin());
  }
  return selectOnlyCandidate(table, numeric);
}

} // namespace

std::optional<int64_t> parseClassNumber(StringRef text) {
  if (double value = 0; !text.empty() && llvm::to_float(text, value) && value >= 0 &&
                        value <= INT32_MAX && value == std::floor(value))
    return static_cast<int64_t>(value);
  return std::nullopt;
}

bool isLabelTitle(StringRef title) {
  return matchesTitle(title, "^((true|gt|groundtruth|image)?"
                             "(class|classes|labels?|classlabel|targets?|category)"
                             "(ids?|idx|index|no|num|number|name)?|ytrue|gt|groundtruth)$");
}

bool isRowIdTitle(StringRef title) {
  return matchesTitle(title, "^(unnamed[0-9]*|(row|image|img|file|sample)?(id|idx|index|no)?)$");
}

bool isTimeTitle(StringRef title) {
  return matchesTitle(title,
                      "time|^date|epoch|elapsed|^(t|ts|ticks?|millis|micros|secs?|seconds|ms)$|"
                      "^ts?(s|ms|us|ns|sec)$");
}

std::string formatColumns(const ListTable &table, ArrayRef<size_t> indices) {
  auto formatColumn = [&](size_t index) {
    const std::string &title = table.columns[index].title;
    return std::to_string(index + 1) + (title.empty() ? "" : " ('" + title + "')");
  };
  constexpr size_t maxListedCount = 40;
  std::string text =
      (indices.size() == 1 ? "column " : "columns ") +
      llvm::join(llvm::map_range(indices.take_front(maxListedCount), formatColumn), ", ");
  if (indices.size() > maxListedCount)
    text += ", ..., " + formatColumn(indices.back());
  return text;
}

bool isPathTitle(StringRef title) {
  return matchesTitle(title, "path|file|name|image|img|photo|picture|sample|input|^ur[il]$");
}

bool isMetadataTitle(StringRef title) {
  return matchesTitle(title, "^(k?fold|split|group|subject|width|height|size|weight|id|idx|index)"
                             "(id|idx|index|no)?$");
}

Expected<std::optional<size_t>> inferLabelColumn(const ListTable &table) {
  ColumnIndices indices = llvm::to_vector(llvm::seq(table.columns.size()));
  llvm::erase(indices, table.pathColumn);
  indices = filterColumns(table, indices, hasValues);
  return table.hasHeader ? inferFromTitles(table, indices) : inferFromValues(table, indices);
}

Expected<std::optional<size_t>> selectLabelColumn(const ListTable &table, StringRef selector) {
  const ColumnIndices indices = llvm::to_vector(llvm::seq(table.columns.size()));
  const ColumnIndices titled = filterColumns(table, indices, [&](const ListColumn &column) {
    return selector.equals_insensitive(column.title);
  });
  if (!titled.empty())
    return selectOnlyCandidate(table, titled);
  if (selector.equals_insensitive("none"))
    return std::nullopt;
  if (size_t number = 0;
      llvm::to_integer(selector, number, 10) && number >= 1 && number <= indices.size())
    return number - 1;
  return makeError("{0} selects no column; the file has {1}",
                   formatOption("label-column", selector), formatColumns(table, indices));
}

} // namespace ingot
