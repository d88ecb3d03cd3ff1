#include "Table.h"

#include "Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

#include <cmath>
#include <map>

namespace ingot {
namespace {

using Fields = std::vector<std::string>;

/// What a program writes for a value that it could not compute, such as "nan" or "#DIV/0!".
bool isErrorValue(StringRef text) {
  static const llvm::Regex pattern("^([-+]?(nan|inf)|#(N/A|[A-Z/0]+[!?]))([,;|\t ]|$)",
                                   llvm::Regex::IgnoreCase);
  return pattern.match(text);
}

bool isComment(const TextLine &line) { return line.text[0] == '#' && !isErrorValue(line.text); }
bool isNumber(StringRef field) { return parseTableNumber(field).has_value(); }

/// '.' or ',', whichever is last in `text`, or 0 if it has neither.
char findDecimalMark(StringRef text) {
  const size_t offset = text.find_last_of(".,");
  return offset == StringRef::npos ? '\0' : text[offset];
}

/// Whether `text` starts with digits in groups of three, as in "1,234" or "1.234.567,8".
bool hasDigitGroups(StringRef text, char groupSeparator) {
  static const llvm::Regex commas("^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\\.[0-9]+)?$"),
      points("^[-+]?[1-9][0-9]{0,2}(\\.[0-9]{3})+(,[0-9]+)?$");
  return (groupSeparator == ',' ? commas : points).match(text);
}

/// Up to 64 evenly spaced lines, counted from the end, where there are no titles.
std::vector<StringRef> selectProbeLines(ArrayRef<TextLine> lines) {
  std::vector<StringRef> probes;
  const int64_t step = ceilDiv(std::ssize(lines), 64);
  for (int64_t index = std::ssize(lines) - 1; index >= 0; index -= step)
    if (!isComment(lines[index]))
      probes.push_back(lines[index].text);
  return probes;
}

char inferSeparator(ArrayRef<StringRef> probes) {
  auto countRows = [&](char separator, bool needsOnlyNumbers) {
    return llvm::count_if(probes, [&](StringRef line) {
      const Fields fields = splitFields(line, separator);
      return (fields.size() > 1 ||
              (separator != ' ' && line.ends_with(StringRef(&separator, 1)))) &&
             (needsOnlyNumbers ? llvm::all_of(fields, isNumber) : llvm::any_of(fields, isNumber));
    });
  };
  // Commas and spaces also occur inside fields, so the other separators have priority.
  const std::pair<char, bool> candidates[] = {{'\t', false}, {';', false}, {'|', false},
                                              {' ', true},   {',', false}, {' ', false}};
  int64_t maxRowCount = 0;
  for (auto [separator, needsOnlyNumbers] : candidates)
    maxRowCount = std::max<int64_t>(maxRowCount, countRows(separator, needsOnlyNumbers));
  for (auto [separator, needsOnlyNumbers] : candidates)
    if (2 * countRows(separator, needsOnlyNumbers) > maxRowCount &&
        4 * maxRowCount >= std::ssize(probes))
      return separator;
  return ';';
}

/// The most common number of fields in a line that has a number. It is 0 if no line has one.
size_t inferFieldCount(ArrayRef<StringRef> probes, char separator) {
  std::map<size_t, int64_t, std::greater<>> lineCounts = {{0, 0}};
  for (StringRef line : probes)
    if (const Fields fields = splitFields(line, separator); llvm::any_of(fields, isNumber))
      ++lineCounts[fields.size()];
  return llvm::max_element(lineCounts, llvm::less_second())->first;
}

/// pandas titles unnamed columns 0, 1, 2, ..., after an empty title for the index.
bool isDefaultPandasHeader(ArrayRef<std::string> fields) {
  const bool hasIndex = !fields.empty() && fields[0].empty();
  return fields.size() >= (hasIndex ? 2 : 3) &&
         llvm::all_of(llvm::enumerate(fields.drop_front(hasIndex)), [](const auto &entry) {
           return entry.value() == std::to_string(entry.index());
         });
}

/// Of the lines with a title for each column, the one with the most distinct titles, since a line
/// of units or of groups repeats itself. A comment is the header only if no other line is.
std::optional<Fields> findHeader(ArrayRef<TextLine> preamble, char separator, size_t fieldCount,
                                 bool startsWithRowNumber) {
  std::optional<Fields> header;
  std::pair<bool, size_t> bestRank;
  for (const TextLine &line : preamble) {
    Fields titles = splitFields(StringRef(line.text).ltrim("# "), separator);
    // R writes no title for the row numbers.
    if (startsWithRowNumber && titles.size() + 1 == fieldCount && titles.size() > 1)
      titles.insert(titles.begin(), "");
    const bool mayBeProse = isComment(line) || separator == ' ';
    if (titles.size() < fieldCount || (mayBeProse && titles.size() > fieldCount))
      continue;
    llvm::StringSet<> distinctTitles;
    distinctTitles.insert_range(titles);
    if (const std::pair<bool, size_t> rank(!isComment(line), distinctTitles.size());
        rank > bestRank) {
      bestRank = rank;
      header = std::move(titles);
    }
  }
  return header;
}

Error makeNoRowsError() {
  return makeError("it has no rows of numbers; write one row of features on each line");
}

} // namespace

std::optional<double> parseTableNumber(StringRef text) {
  if (text.equals_insensitive("true") || text.equals_insensitive("false"))
    return text.equals_insensitive("true");
  std::string plain = text.str();
  if (text.contains('.') && text.contains(',')) {
    const char groupSeparator = findDecimalMark(text) == '.' ? ',' : '.';
    if (!hasDigitGroups(text, groupSeparator))
      return std::nullopt;
    std::erase(plain, groupSeparator);
  }
  std::ranges::replace(plain, ',', '.');
  if (double value = 0;
      !text.empty() && !text.ends_with(",") && llvm::to_float(plain, value) && std::isfinite(value))
    return value;
  return std::nullopt;
}

Expected<Table> Table::parse(StringRef bytes) {
  const std::vector<TextLine> allLines = INGOT_TRY(splitLines(bytes, /*keepsTabs=*/true));
  const std::vector<StringRef> probes = selectProbeLines(allLines);
  Table table;
  const char separator = table.separator = inferSeparator(probes);
  const size_t fieldCount = inferFieldCount(probes, separator);
  if (fieldCount == 0)
    return makeNoRowsError();

  // A short line that starts with text is metadata, such as "Rate,50", and not a damaged row.
  ArrayRef<TextLine> lines = ArrayRef(allLines).drop_until([&](const TextLine &line) {
    const Fields fields = splitFields(line.text, separator);
    if (!fields.empty() && isErrorValue(fields[0]))
      return true;
    return !isComment(line) && llvm::any_of(fields, isNumber) &&
           (isNumber(fields[0]) ||
            (fields.size() >= fieldCount &&
             (separator != ' ' || 2 * llvm::count_if(fields, isNumber) >= std::ssize(fields))));
  });
  if (lines.empty())
    return makeNoRowsError();
  const Fields firstRow = splitFields(lines[0].text, separator);
  std::optional<Fields> header = findHeader(ArrayRef(allLines).drop_back(lines.size()), separator,
                                            fieldCount, firstRow[0] == "0" || firstRow[0] == "1");
  if (!header && lines.size() > 1 && isDefaultPandasHeader(firstRow)) {
    // As titles, the numbers would be confused with column numbers.
    header = Fields(firstRow.size());
    header->front() = firstRow[0].empty() ? "index" : "";
    lines = lines.drop_front();
  } else if (header && header->front().empty()) {
    header->front() = "index";
  }
  table.hasHeader = header.has_value();
  for (const std::string &title : header.value_or(Fields(fieldCount)))
    table.columns.push_back({title, {}});

  for (const TextLine &line : llvm::make_filter_range(lines, std::not_fn(isComment))) {
    Fields fields = splitFields(line.text, separator);
    // A logger writes its header again when it restarts.
    if (header && fields == *header)
      continue;
    const bool hasEmptyLastField = StringRef(line.text).ends_with(StringRef(&separator, 1)) &&
                                   StringRef(line.text).count(separator) + 1 >= fieldCount;
    if (fields.size() > table.columns.size() || (fields.size() < fieldCount && !hasEmptyLastField))
      return makeError("line {0} has {1} fields, but the table has {2} columns; correct or remove "
                       "the line",
                       line.number, fields.size(), table.columns.size());
    fields.resize(table.columns.size());
    for (auto [column, field] : llvm::zip_equal(table.columns, fields))
      column.values.push_back(std::move(field));
    table.lineNumbers.push_back(line.number);
  }
  if (table.lineNumbers.empty())
    return makeNoRowsError();
  return table;
}

Expected<Tensor> Table::readNumbers(ArrayRef<size_t> indices) const {
  Tensor numbers(ElemType::F64, {std::ssize(lineNumbers), std::ssize(indices)});
  double *out = numbers.mutableValues<double>().data();
  // The first field with each decimal mark.
  std::map<char, std::string> examples;
  bool commasMayGroupDigits = separator != ';';
  for (auto [row, lineNumber] : llvm::enumerate(lineNumbers)) {
    for (size_t index : indices) {
      const std::string &field = columns[index].values[row];
      auto describeField = [&]() -> std::string {
        return llvm::formatv("'{0}' in line {1}, {2}", field, lineNumber,
                             formatColumns(*this, index));
      };
      const std::optional<double> value = parseTableNumber(field);
      if (!value)
        return makeError("{0}, is not a finite number; correct or remove the line",
                         describeField());
      *out++ = *value;
      const char mark = findDecimalMark(field);
      if (mark && !examples.contains(mark))
        examples[mark] = describeField();
      if (mark == ',' && commasMayGroupDigits)
        commasMayGroupDigits = hasDigitGroups(field, ',');
    }
  }
  if (examples.size() > 1)
    return makeError("the decimal mark is ambiguous: {0}, has a point, but {1}, has a comma; use "
                     "one decimal mark, and no thousands separators",
                     examples['.'], examples[',']);
  if (examples.contains(',') && commasMayGroupDigits)
    return makeError("{0}, may have a decimal comma or a thousands separator; write the numbers "
                     "without commas",
                     examples[',']);
  return numbers;
}

} // namespace ingot
