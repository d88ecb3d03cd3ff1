// Samples that are rows, or windows of rows, of CSV and TSV files.
#include "Table.h"
#include "TensorReader.h"
#include "Window.h"
#include "ingot/Support/Files.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

using ColumnIndices = SmallVector<size_t>;

ColumnIndices getAllColumns(const Table &table) {
  return llvm::to_vector(llvm::seq(table.columns.size()));
}

bool hasNumbers(const ListColumn &column) {
  return llvm::any_of(column.values,
                      [](StringRef value) { return parseTableNumber(value).has_value(); });
}

/// Whether the values move in one direction, as those of a clock or a counter do. A clock may
/// restart, and may be coarser than the sampling interval.
bool isMonotonic(const ListColumn &column) {
  std::vector<double> steps;
  std::optional<double> previous;
  for (StringRef text : column.values) {
    const std::optional<double> value = parseTableNumber(text);
    if (value && previous)
      steps.push_back(*value - *previous);
    previous = value;
  }
  const int64_t riseCount = llvm::count_if(steps, [](double step) { return step > 0; }),
                fallCount = llvm::count_if(steps, [](double step) { return step < 0; });
  const auto [reversalCount, advanceCount] = std::minmax(riseCount, fallCount);
  if (advanceCount < 2)
    return false;
  // A few values are often sorted by chance, but are seldom evenly spaced.
  constexpr size_t minStepCount = 7;
  if (steps.size() < minStepCount)
    return llvm::all_equal(steps);
  return reversalCount == 0 || 10 * advanceCount >= 9 * std::ssize(steps);
}

/// The column that `labelColumn` selects, or else the only one that is titled as the labels.
Expected<std::optional<size_t>> findLabelColumn(const Table &table, StringRef labelColumn) {
  if (!labelColumn.empty())
    return selectLabelColumn(table, labelColumn);
  // A regression target is no class label.
  auto isRealNumber = [](StringRef text) {
    return parseTableNumber(text) && !parseClassNumber(text);
  };
  ListTable candidates{.hasHeader = true};
  for (const ListColumn &column : table.columns) {
    const bool isCandidate =
        isLabelTitle(column.title) && llvm::none_of(column.values, isRealNumber);
    candidates.columns.push_back(isCandidate ? column : ListColumn());
  }
  candidates.pathColumn = candidates.columns.size();
  return inferLabelColumn(candidates);
}

/// `selector` is a comma-separated list of titles, column numbers from 1, and ranges such as 2-7.
Expected<ColumnIndices> selectFeatureColumns(const Table &table, StringRef selector) {
  ColumnIndices indices;
  for (StringRef item : llvm::split(selector, ',')) {
    item = item.trim();
    const auto titled = llvm::filter_to_vector(getAllColumns(table), [&](size_t index) {
      return !item.empty() && item.equals_insensitive(table.columns[index].title);
    });
    auto [firstText, lastText] = item.split('-');
    size_t first = 0, last = 0;
    if (titled.size() == 1)
      indices.push_back(titled[0]);
    else if (llvm::to_integer(firstText, first, 10) &&
             llvm::to_integer(item.contains('-') ? lastText : firstText, last, 10) && first >= 1 &&
             first <= last && last <= table.columns.size())
      llvm::append_range(indices, llvm::seq(first - 1, last));
    else
      return makeError("'{0}' in {1} selects {2}; the table has {3}", item,
                       formatOption("feature-columns"),
                       titled.empty() ? "no column" : "several columns",
                       formatColumns(table, getAllColumns(table)));
  }
  return indices;
}

/// The columns of numbers, without timestamps, row identifiers and labels.
Expected<ColumnIndices> inferFeatureColumns(const Table &table, std::optional<size_t> labelColumn,
                                            const IoTensorInfo &input) {
  const ColumnIndices indices = llvm::filter_to_vector(getAllColumns(table), [&](size_t index) {
    const ListColumn &column = table.columns[index];
    const bool isMetadata =
        !column.title.empty() &&
        (isTimeTitle(column.title) || isRowIdTitle(column.title) || isLabelTitle(column.title));
    return index != labelColumn && !isMetadata && hasNumbers(column);
  });
  auto makeAmbiguityError = [&](const std::string &reason) {
    return makeError("the feature columns are ambiguous: {0}. The table has {1}; select the "
                     "features with {2}",
                     reason, formatColumns(table, getAllColumns(table)),
                     formatOption("feature-columns", "TITLE|NUMBER|FIRST-LAST,..."));
  };
  if (indices.empty() || !WindowLayout::infer(input, indices.size()))
    return makeAmbiguityError(
        llvm::formatv("{0} hold numbers other than timestamps, row numbers and labels, but {1}",
                      indices.size(), describeInputShape(input)));
  for (size_t index : indices)
    if (isMonotonic(table.columns[index]))
      return makeAmbiguityError(formatColumns(table, index) +
                                " rises or falls steadily, as a timestamp or a row number would");
  return indices;
}

class TableReader : public TensorReader {
public:
  Error addFile(StringRef path, StringRef bytes, const SampleOptions &options) {
    const Table table = INGOT_TRY(Table::parse(bytes));
    std::optional<size_t> labelColumn;
    if (Error failure = findLabelColumn(table, options.labelColumn).moveInto(labelColumn)) {
      if (!options.labelColumn.empty())
        return failure;
      setLabelError(path, llvm::toString(std::move(failure)));
    }
    const ColumnIndices features = INGOT_TRY(
        options.featureColumns.empty() ? inferFeatureColumns(table, labelColumn, options.input)
                                       : selectFeatureColumns(table, options.featureColumns));
    INGOT_TRY(setFeatures(table, features, options));
    rowsByFile.push_back(INGOT_TRY(table.readNumbers(features)));

    const int64_t rowCount = std::ssize(table.lineNumbers);
    const int64_t length = layout.stepCount.value_or(rowCount);
    if (rowCount < length)
      return makeError("it has {0} rows, but one window needs {1}, since {2}; give more rows",
                       rowCount, length, describeInputShape(options.input));
    for (int64_t start = 0; start + length <= rowCount; start += length) {
      windows.push_back({rowsByFile.size() - 1, start, length, table.lineNumbers[start],
                         table.lineNumbers[start + length - 1]});
      if (labelColumn)
        addLabel(path, ArrayRef(table.columns[*labelColumn].values).slice(start, length));
    }
    unusedRowCount += rowCount % length;
    return Error::success();
  }

  void logSummary(StringRef inputName) const {
    std::string text = llvm::formatv("features for '{0}': {1}", inputName, featureDescription);
    if (layout.stepCount > 1)
      text += llvm::formatv(", in {0} windows of {1} rows", windows.size(), *layout.stepCount);
    if (unusedRowCount > 0)
      text += llvm::formatv("; {0} trailing rows fill no window", unusedRowCount);
    logNote(text);
  }

  int64_t size() const override { return windows.size(); }
  size_t getFileIndex(int64_t index) const override { return windows[index].fileIndex; }
  std::string getNameSuffix(int64_t index) const override {
    const Window &window = windows[index];
    return ":" + std::to_string(window.firstLine) +
           (window.length > 1 ? "-" + std::to_string(window.lastLine) : "");
  }

  Expected<Tensor> read(int64_t index) const override {
    const Window &window = windows[index];
    const Tensor &rows = rowsByFile[window.fileIndex];
    const int64_t width = rows.shape()[1];
    return layout.makeSample(Tensor::from<double>(
        {window.length, width},
        rows.values<double>().slice(window.start * width, window.length * width)));
  }

private:
  struct Window {
    size_t fileIndex;
    int64_t start, length, firstLine, lastLine;
  };

  /// The first file determines the features, and the others must have the same ones.
  Error setFeatures(const Table &table, ArrayRef<size_t> features, const SampleOptions &options) {
    std::vector<std::string> titles;
    for (size_t index : features)
      titles.push_back(StringRef(table.columns[index].title).lower());
    if (!rowsByFile.empty()) {
      if (titles == featureTitles ||
          (!options.featureColumns.empty() && titles.size() == featureTitles.size()))
        return Error::success();
      return makeError("its features are {0}, but those of the first file are {1}; select them "
                       "with {2}",
                       formatColumns(table, features), featureDescription,
                       formatOption("feature-columns"));
    }
    const std::optional<WindowLayout> inferred =
        WindowLayout::infer(options.input, features.size());
    if (!inferred)
      return makeError("{0} selects {1} columns, but {2}; they must fill a whole sample, or match "
                       "exactly one axis of a window",
                       formatOption("feature-columns"), features.size(),
                       describeInputShape(options.input));
    layout = *inferred;
    featureTitles = titles;
    featureDescription = formatColumns(table, features);
    return Error::success();
  }

  /// For the last window, whose rows have `rowLabels`.
  void addLabel(StringRef path, ArrayRef<std::string> rowLabels) {
    if (!llvm::all_equal(rowLabels))
      setLabelError(path, llvm::formatv("the window in lines {0} to {1} has different labels; pass "
                                        "{2}, or put each recording in its own file",
                                        windows.back().firstLine, windows.back().lastLine,
                                        formatOption("label-column", "none")));
    labels.resize(windows.size());
    labels.back() = rowLabels[0];
  }

  void setLabelError(StringRef path, const std::string &message) {
    if (labelError.empty())
      labelError = "'" + path.str() + "': " + message;
  }

  WindowLayout layout;
  std::vector<std::string> featureTitles;
  std::string featureDescription;
  std::vector<Tensor> rowsByFile;
  std::vector<Window> windows;
  int64_t unusedRowCount = 0;
};

} // namespace

Expected<TensorReaderPtr> openTables(const SampleListing &listing, const SampleOptions &options) {
  auto reader = std::make_shared<TableReader>();
  for (const SampleFile &file : listing.files) {
    std::shared_ptr<llvm::MemoryBuffer> contents = listing.tableContents;
    if (!contents)
      contents = INGOT_TRY(readFile(file.path));
    INGOT_TRY(withContext(reader->addFile(file.path, contents->getBuffer(), options),
                          "'" + file.path + "'"));
  }
  reader->logSummary(options.input.name);
  return reader;
}

} // namespace ingot
