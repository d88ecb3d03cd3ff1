// Identifies the column of a sample list that holds the labels.
#pragma once

#include "ingot/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot {

struct ListColumn {
  /// Empty if the list has no header.
  std::string title;
  /// One for each row.
  std::vector<std::string> values;
};

struct ListTable {
  std::vector<ListColumn> columns;
  size_t pathColumn = 0;
  bool hasHeader = false;
};

/// A non-negative integer, which a spreadsheet may write as "7.0".
std::optional<int64_t> parseClassNumber(StringRef text);

/// Such as "label", "Class ID" or "target_index".
bool isLabelTitle(StringRef title);
/// Such as "id", "row_index" or an empty title.
bool isRowIdTitle(StringRef title);
/// Such as "timestamp_ms", "Time (s)" or "t".
bool isTimeTitle(StringRef title);
/// Such as "path", "filename" or "image_id".
bool isPathTitle(StringRef title);
/// Such as "fold", "width" or "id": a column of numbers that are not labels.
bool isMetadataTitle(StringRef title);

/// Such as "columns 2 ('ax'), 3 ('ay')".
std::string formatColumns(const ListTable &table, ArrayRef<size_t> indices);

/// Returns std::nullopt if the list has no labels, and fails if the column is ambiguous.
Expected<std::optional<size_t>> inferLabelColumn(const ListTable &table);

/// `selector` is a column's title, its number from 1, or "none".
Expected<std::optional<size_t>> selectLabelColumn(const ListTable &table, StringRef selector);

} // namespace ingot
