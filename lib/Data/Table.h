// Parses a CSV or TSV file of numbers, as loggers, spreadsheets and pandas write it.
#pragma once

#include "LabelColumn.h"
#include "ingot/Support/Tensor.h"

namespace ingot {

struct Table : ListTable {
  /// One for each row, counting from 1.
  std::vector<int64_t> lineNumbers;
  char separator = ',';

  /// Finds the separator, the header and the first row. A row of the wrong length is an error.
  static Expected<Table> parse(StringRef bytes);

  /// The columns at `indices`, as float64[rows, columns]. A field that is not a finite number is
  /// an error.
  Expected<Tensor> readNumbers(ArrayRef<size_t> indices) const;
};

/// A number with a decimal point or a decimal comma, or "true" or "false".
std::optional<double> parseTableNumber(StringRef text);

} // namespace ingot
