// Parses a text file that lists samples.
#include "ingot/Data/SampleFiles.h"

#include "LabelColumn.h"
#include "Table.h"
#include "Text.h"
#include "ingot/Support/Files.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot {
namespace {

using Fields = std::vector<std::string>;

constexpr char separators[] = {',', ';', '\t', '|', ' '};

struct ListRow {
  Fields fields;
  char separator;
  /// The index of the field that names the file, which is at `path`.
  size_t pathColumn;
  std::string path;
};

std::optional<std::string> findFile(std::string name, ArrayRef<std::string> directories) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    for (const std::string &directory : directories) {
      std::string path = llvm::sys::path::is_absolute(name) ? name : joinPath(directory, name);
      if (llvm::sys::fs::is_regular_file(path))
        return path;
    }
    std::ranges::replace(name, '\\', '/');
  }
  return std::nullopt;
}

/// Parses a line in which an unquoted path may contain the separator: the longest run of fields
/// that names a file is the path.
std::optional<ListRow> parseUnquotedPath(StringRef line, char separator,
                                         ArrayRef<std::string> directories) {
  constexpr size_t maxPieceCount = 32;
  SmallVector<StringRef> pieces;
  line.split(pieces, separator, maxPieceCount, /*KeepEmpty=*/false);
  for (size_t length = pieces.size(); length > 1; --length) {
    for (size_t first = 0; first + length <= pieces.size(); ++first) {
      const size_t begin = pieces[first].begin() - line.begin();
      const size_t end = pieces[first + length - 1].end() - line.begin();
      const std::string name = line.slice(begin, end).trim().str();
      const std::optional<std::string> path = findFile(name, directories);
      if (!path)
        continue;
      Fields fields = splitFields(line.take_front(begin), separator);
      const size_t pathColumn = fields.size();
      fields.push_back(name);
      llvm::append_range(fields, splitFields(line.substr(end + 1), separator));
      return ListRow{fields, separator, pathColumn, *path};
    }
  }
  return std::nullopt;
}

/// A path may contain any separator, so the correct parse of a line is the one that names a file.
std::optional<ListRow> parseRow(StringRef line, ArrayRef<std::string> directories) {
  for (char separator : separators) {
    if (separator == ' ') {
      line = line.rtrim(", ");
      if (std::optional<ListRow> row = parseUnquotedPath(line, separator, directories))
        return row;
    }
    const Fields fields = splitFields(line, separator);
    for (auto [column, field] : llvm::enumerate(fields))
      if (std::optional<std::string> path = findFile(field, directories))
        return ListRow{fields, separator, column, *path};
  }
  return parseUnquotedPath(line, ',', directories);
}

/// Whether a line that names no file is a title: it has no extension, directory or label.
bool isTitleLine(StringRef line) {
  SmallVector<StringRef> fields;
  llvm::SplitString(line, fields, ",;|\t\"");
  return llvm::none_of(fields, [](StringRef field) {
    field = field.trim();
    StringRef extension = field.rsplit('.').second;
    return (!extension.empty() && llvm::isAlpha(extension[0])) ||
           (!field.contains(' ') && field.find_first_of("/\\") != StringRef::npos) ||
           (!field.empty() && llvm::all_of(field, llvm::isDigit));
  });
}

/// Returns one title for each column of `table`, or std::nullopt if the line is not its header.
std::optional<Fields> parseHeader(StringRef line, const ListTable &table, char rowSeparator) {
  const bool isComment = line.starts_with("#");
  const size_t columnCount = table.columns.size();
  for (char separator : llvm::concat<const char>(ArrayRef(rowSeparator), separators)) {
    Fields titles = splitFields(line.ltrim("# "), separator);
    if (titles.size() < 2 && table.pathColumn == 0)
      continue;
    // pandas and R give the column of row numbers no title.
    if (table.pathColumn > 0 && titles.size() + 1 == columnCount &&
        isPathTitle(titles[table.pathColumn - 1]))
      titles.insert(titles.begin(), "");
    if (titles.size() < columnCount || (separator == ' ' && titles.size() > columnCount))
      continue;
    titles.resize(columnCount);
    // Words with spaces between them may be prose that only has the right number of words.
    const bool mayBeProse = separator == ' ' || (isComment && line.ltrim("# ").contains(' '));
    if (isLabelTitle(titles[table.pathColumn]) && mayBeProse)
      continue;
    if (!mayBeProse || isPathTitle(titles[table.pathColumn]) ||
        llvm::any_of(titles, isLabelTitle) || llvm::any_of(titles, isMetadataTitle))
      return titles;
  }
  return std::nullopt;
}

/// Aligns the rows at their path columns. The header is the last line of `preamble` that fits.
ListTable buildTable(ArrayRef<ListRow> rows, ArrayRef<std::string> preamble) {
  ListTable table;
  for (const ListRow &row : rows)
    table.pathColumn = std::max(table.pathColumn, row.pathColumn);
  for (auto [rowIndex, row] : llvm::enumerate(rows)) {
    const size_t offset = table.pathColumn - row.pathColumn;
    while (table.columns.size() < offset + row.fields.size())
      table.columns.push_back({"", Fields(rows.size())});
    for (auto [column, field] : llvm::enumerate(row.fields))
      table.columns[offset + column].values[rowIndex] = field;
  }
  for (StringRef line : llvm::reverse(preamble)) {
    if (std::optional<Fields> titles = parseHeader(line, table, rows[0].separator)) {
      for (auto [column, title] : llvm::zip_equal(table.columns, *titles))
        column.title = title;
      table.hasHeader = true;
      break;
    }
  }
  return table;
}

/// Whether the first lines have numbers, and name no sample, whether it exists or not.
bool isFeatureTable(ArrayRef<TextLine> lines, ArrayRef<std::string> directories) {
  constexpr size_t probeCount = 64;
  bool hasNumbers = false;
  for (const TextLine &line : lines.take_front(probeCount)) {
    SmallVector<StringRef> words;
    llvm::SplitString(line.text, words, ",;|\t \"");
    auto isNumber = [](StringRef word) { return parseTableNumber(word).has_value(); };
    if (line.text[0] == '#' || words.empty())
      continue;
    // A table's title may name the table's own file.
    auto isSampleName = [](StringRef word) {
      return inferSampleFormat(word).value_or(SampleFormat::Table) != SampleFormat::Table;
    };
    if (llvm::any_of(words, isSampleName) ||
        (!llvm::all_of(words, isNumber) && parseRow(line.text, directories)) ||
        (words.size() <= 2 && findFile(words[0].str(), directories)))
      return false;
    hasNumbers |= llvm::any_of(words, isNumber);
  }
  return hasNumbers;
}

} // namespace

Expected<SampleListing> readSampleList(StringRef path, StringRef baseDirectory,
                                       StringRef labelColumn, bool mayBeTable) {
  std::vector<std::string> directories = {baseDirectory.str()};
  if (baseDirectory.empty()) {
    StringRef parent = llvm::sys::path::parent_path(path);
    directories = {parent.str(), joinPath(parent, llvm::sys::path::stem(path)), ""};
  }
  std::shared_ptr<llvm::MemoryBuffer> contents = INGOT_TRY(readFile(path));
  const std::vector<TextLine> lines =
      INGOT_TRY(withContext(splitLines(contents->getBuffer()), "'" + path + "'"));
  if (mayBeTable && isFeatureTable(lines, directories))
    return SampleListing{.files = {{path.str()}}, .tableContents = contents};

  std::vector<ListRow> rows;
  std::vector<std::string> preamble;
  for (const TextLine &line : lines) {
    const bool isComment = line.text[0] == '#';
    // A line that starts with '#' is a sample only if its file's name does.
    if (std::optional<ListRow> row = parseRow(line.text, directories);
        row && (!isComment || row->pathColumn == 0)) {
      rows.push_back(std::move(*row));
      continue;
    }
    if (!isComment && (!rows.empty() || !isTitleLine(line.text)))
      return makeError("'{0}', line {1}: '{2}' names no file in '{3}'; correct or remove the line",
                       path, line.number, line.text, directories[0].empty() ? "." : directories[0]);
    if (!isComment)
      logNote(llvm::formatv("'{0}': line {1}, '{2}', is a title", path, line.number, line.text));
    if (rows.empty() && (!isComment || isTitleLine(line.text)))
      preamble.push_back(line.text);
  }
  if (rows.empty())
    return makeError(
        "'{0}' lists no file that exists; write one path, or one row of features, on each line",
        path);

  const ListTable table = buildTable(rows, preamble);
  SampleListing listing;
  std::optional<size_t> column;
  if (Error failure =
          (labelColumn.empty() ? inferLabelColumn(table) : selectLabelColumn(table, labelColumn))
              .moveInto(column))
    listing.labelError = llvm::toString(withContext(std::move(failure), "'" + path + "'"));
  for (auto [index, row] : llvm::enumerate(rows))
    listing.files.push_back({row.path, column ? table.columns[*column].values[index] : ""});
  return listing;
}

} // namespace ingot
