// The report as a page. All text from a model goes through escapeHtml().
#include "Style.h"
#include "ingot/Driver/Report.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

using llvm::formatv;

std::string escapeHtml(StringRef text) {
  std::string result;
  llvm::raw_string_ostream out(result);
  llvm::printHTMLEscaped(toValidUtf8(text), out);
  return result;
}

std::string formatNumber(double value, int digits = 3) {
  return formatv("{0}", llvm::format("%.*g", digits, value));
}

/// Three digits, in the first of `units` that keeps them below 1000. Units are 1000 times apart.
std::string formatWithUnit(double value, ArrayRef<StringRef> units) {
  while (value >= 999.5 && units.size() > 1) {
    value /= 1000;
    units = units.drop_front();
  }
  return formatNumber(value) + " " + units.front().str();
}

std::string formatDuration(double seconds) {
  return formatWithUnit(seconds * 1e6, {"µs", "ms", "s"});
}
std::string formatBytes(double count) { return formatWithUnit(count, {"B", "kB", "MB", "GB"}); }
std::string formatRatio(double a, double b) {
  return a > 0 && b > 0 ? formatv("{0:f2}×", a / b).str() : "–";
}
std::string formatDecibels(std::optional<double> value) {
  return value ? formatv("{0:f1} dB", *value).str() : "–";
}

std::string formatBar(StringRef style, double value, double full) {
  return formatv("<i class={0} style='width:{1:f1}%'></i>", style,
                 full > 0 ? 100 * value / full : 0);
}

std::string formatNameCell(const LayerSummary &layer) {
  return formatv("<td><code>{0}</code>{1}<td>{2}", escapeHtml(layer.name),
                 layer.reason.empty() ? "" : "<small>" + escapeHtml(layer.reason) + "</small>",
                 getName(layer.precision));
}

class Page {
public:
  Page(raw_ostream &out, const Report &report) : out(out), report(report) {}

  void print() {
    out << "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
           "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
           "<meta http-equiv=Content-Security-Policy "
           "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        << "<title>" << escapeHtml(report.model) << ": quantization report</title>\n<style>"
        << reportStyle << "</style>\n<h1>" << escapeHtml(report.model) << "</h1>\n"
        << "<p>Quantization report for " << escapeHtml(report.target) << "</p>\n"
        << "<nav><a href=#errors>Errors</a><a href=#time>Time</a><a href=#memory>Memory</a>"
           "<a href=#tensors>Tensors</a></nav>\n";
    printHeadlines();
    printErrors();
    printTimes();
    printMemory();
    printTensors();
    out << "</html>\n";
  }

private:
  void printHeadlines() {
    auto printCard = [&](StringRef title, const std::string &value, const std::string &detail) {
      out << formatv("<div><small>{0}</small><b>{1}</b>{2}</div>\n", title, value, detail);
    };
    const Report::Variant &before = report.floatVariant, &after = report.quantizedVariant;
    out << "<section class=cards>\n";
    if (after.score) {
      std::string title = escapeHtml(report.metric);
      title[0] = llvm::toUpper(title[0]);
      printCard(
          title, formatNumber(*after.score, 5),
          formatv("float {0}, on {1} samples", formatNumber(*before.score, 5), report.sampleCount));
      printCard("Output SQNR", formatDecibels(report.outputSqnrDb), "against float");
    } else {
      printCard("Accuracy", "–", "add <code>-input-dataset</code> to measure it");
    }
    printCard("Time of a run", formatDuration(after.seconds),
              "float " + formatDuration(before.seconds) + "; speed-up " +
                  formatRatio(before.seconds, after.seconds));
    printCard("Multiply-adds in int8", formatv("{0:p1}", report.int8Fraction),
              "weights " + formatBytes(after.weightBytes) + "; float " +
                  formatBytes(before.weightBytes));
    out << "</section>\n<ul>\n";
    for (const OutputAccuracy &output : report.outputs)
      out << "<li>As the accuracy floor measures it, <code>" << escapeHtml(output.name)
          << "</code> has " << output.describe() << ".\n";
    for (const std::string &note : report.notes)
      out << "<li>" << escapeHtml(note) << ".\n";
    out << "</ul>\n";
  }

  void printHeading(StringRef id, StringRef title, const Twine &text) {
    out << "<h2 id=" << id << '>' << title << "</h2>\n<p>" << text << "</p>\n";
  }

  /// Rows past the first few are folded away.
  void printTable(StringRef header, ArrayRef<std::string> rows) {
    constexpr size_t visibleRowCount = 12;
    auto print = [&](ArrayRef<std::string> some) {
      out << "<div class=table><table>\n<tr>" << header << '\n';
      for (const std::string &row : some)
        out << "<tr>" << row << '\n';
      out << "</table></div>\n";
    };
    if (rows.size() <= visibleRowCount + visibleRowCount / 2)
      return print(rows);
    print(rows.take_front(visibleRowCount));
    out << "<details><summary>" << rows.size() - visibleRowCount << " more layers</summary>\n";
    print(rows.drop_front(visibleRowCount));
    out << "</details>\n";
  }

  void printErrors() {
    const bool isMeasured = report.sampleCount > 0;
    printHeading(
        "errors", "Error at each layer",
        isMeasured ? "Worst first. <em>Alone</em> is the signal-to-noise ratio (SQNR) at the "
                     "model's outputs when only that layer is quantized; each 6 dB less doubles "
                     "the error. Int16 removes the part from <em>activations</em>, and float also "
                     "that from <em>weights</em>. <em>Accumulated</em> is at the layer's own "
                     "result, with every layer quantized."
                   : "Worst first, by the signal-to-noise ratio (SQNR) of the layer's input, as "
                     "estimated from the profile. With <code>-input-dataset</code>, each layer's "
                     "effect on the outputs is measured instead.");
    auto getSqnr = [&](const Report::Layer &layer) {
      return isMeasured ? layer.isolatedSqnrDb : layer.estimatedInputSqnrDb;
    };
    auto getAmplitude = [](std::optional<double> sqnr) {
      return sqnr ? std::pow(10, -*sqnr / 20) : 0;
    };
    double worst = 0;
    for (const Report::Layer &layer : report.layers)
      worst = std::max(worst, getAmplitude(getSqnr(layer)));
    std::vector<std::string> rows;
    for (const Report::Layer &layer : report.layers) {
      const std::optional<double> sqnr = getSqnr(layer);
      const char *style = sqnr < 20 ? "bad" : sqnr < 30 ? "fair" : "quantized";
      rows.push_back(formatv("{0}<td class=bars>{1}<td><b>{2}</b>", formatNameCell(layer.summary),
                             sqnr ? formatBar(style, getAmplitude(sqnr), worst) : "",
                             formatDecibels(sqnr)));
      if (isMeasured)
        for (auto part : {layer.activationSqnrDb, layer.weightSqnrDb, layer.accumulatedSqnrDb})
          rows.back() += "<td>" + formatDecibels(part);
    }
    printTable(
        std::string("<th>Layer<th>Precision<th class=bars>Size of the error") +
            (isMeasured ? "<th>Alone<th>Activations<th>Weights<th>Accumulated" : "<th>Input"),
        rows);
  }

  static constexpr const char *pairedHeader =
      "<th class=bars><span class=float>■</span> float <span class=quantized>■</span> quantized"
      "<th>Float<th>Quantized";

  static std::string formatPairedCells(double before, double after, double full,
                                       std::string (*print)(double)) {
    return formatv("<td class=bars>{0}{1}<td>{2}<td><b>{3}</b>", formatBar("float", before, full),
                   formatBar("quantized", after, full), print(before), print(after));
  }

  void printTimes() {
    printHeading("time", "Time per layer",
                 "Slowest first, on one thread of the machine that made this report. A layer "
                 "includes the operators that are fused into it.");
    std::vector<Report::Layer> layers = report.layers;
    std::ranges::stable_sort(layers, std::greater(), &Report::Layer::quantizedSeconds);
    double longest = 0;
    for (const Report::Layer &layer : layers)
      longest = std::max({longest, layer.floatSeconds, layer.quantizedSeconds});
    std::vector<std::string> rows;
    for (const Report::Layer &layer : layers)
      rows.push_back(formatv(
          "{0}{1}<td>{2}<td>{3}", formatNameCell(layer.summary),
          formatPairedCells(layer.floatSeconds, layer.quantizedSeconds, longest, formatDuration),
          formatRatio(layer.floatSeconds, layer.quantizedSeconds),
          formatWithUnit(layer.summary.multiplyAdds, {"", "k", "M", "G", "T"})));
    printTable(
        formatv("<th>Layer<th>Precision{0}<th>Speed-up<th>Multiply-adds", pairedHeader).str(),
        rows);
  }

  void printMemory() {
    printHeading("memory", "Memory",
                 "Of the bundle. Weights and code are read-only; each running call needs a "
                 "workspace.");
    using Variant = Report::Variant;
    constexpr std::pair<const char *, int64_t Variant::*> parts[] = {
        {"Weights", &Variant::weightBytes},
        {"Workspace", &Variant::workspaceBytes},
        {"Code", &Variant::codeBytes}};
    int64_t largest = 0;
    for (auto [title, part] : parts)
      largest = std::max({largest, report.floatVariant.*part, report.quantizedVariant.*part});
    std::vector<std::string> rows;
    for (auto [title, part] : parts) {
      const double before = report.floatVariant.*part, after = report.quantizedVariant.*part;
      rows.push_back(formatv("<td>{0}{1}<td>{2}", title,
                             formatPairedCells(before, after, largest, formatBytes),
                             formatRatio(after, before)));
    }
    printTable(formatv("<th>Part{0}<th>Size against float", pairedHeader).str(), rows);
  }

  void printHistogram(const Report::Activation &tensor) {
    const double width = std::max(double{tensor.span.max} - tensor.span.min, 1e-40);
    auto getCoordinate = [&](double value) {
      return (value - tensor.span.min) / width * tensor.bins.size();
    };
    out << formatv("<svg viewBox='0 0 {0} 100' preserveAspectRatio=none role=img "
                   "aria-label=Histogram>",
                   tensor.bins.size());
    const double from = tensor.quantization ? getCoordinate(tensor.chosen.min) : 0;
    const double to = tensor.quantization ? getCoordinate(tensor.chosen.max) : 0;
    if (tensor.quantization)
      out << formatv("<rect x='{0:f2}' width='{1:f2}' height='100'/>", from, to - from);
    const double tallest = std::log1p(std::max(1.0, *llvm::max_element(tensor.bins)));
    std::map<StringRef, std::string> paths;
    for (auto [bin, count] : llvm::enumerate(tensor.bins))
      if (count > 0)
        paths[!tensor.quantization         ? "float"
              : bin + 1 > from && bin < to ? "quantized"
                                           : "bad"] +=
            formatv("M{0} 100V{1:f0}h.85V100z", bin, 98 - 92 * std::log1p(count) / tallest);
    for (const auto &[style, path] : paths)
      out << "<path class=" << style << " d='" << path << "'/>";
    out << "</svg>";
  }

  void printFigures(bool isQuantized) {
    out << "<div class=tensors>\n";
    for (const Report::Activation &tensor : report.tensors) {
      if (tensor.quantization.has_value() != isQuantized)
        continue;
      out << "<figure><code>" << escapeHtml(tensor.name) << "</code>";
      printHistogram(tensor);
      out << formatv("<small class=axis><span>{0}</span><span>{1}</span></small>",
                     formatNumber(tensor.span.min), formatNumber(tensor.span.max));
      if (isQuantized)
        out << formatv("<figcaption>range {0} to {1}, scale {2}<br>{3}% clipped, about {4:f0} dB"
                       "</figcaption>",
                       formatNumber(tensor.chosen.min), formatNumber(tensor.chosen.max),
                       formatNumber(tensor.quantization->scale),
                       llvm::format("%.3f", 100 * tensor.clippedFraction), tensor.estimatedSqnrDb);
      out << "</figure>\n";
    }
    out << "</div>\n";
  }

  void printTensors() {
    if (report.tensors.empty())
      return printHeading("tensors", "Tensors",
                          "Dynamic quantization chooses ranges at run time, so there are none to "
                          "show.");
    printHeading("tensors", "Tensors",
                 "The values in the profile's " + Twine(report.profiledSampleCount) +
                     " samples, with counts on a logarithmic scale. The band is the chosen range, "
                     "and red values are clipped. Where channels have their own scales, the band "
                     "is the widest channel's.");
    printFigures(/*isQuantized=*/true);
    const size_t others =
        llvm::count_if(report.tensors, [](const auto &tensor) { return !tensor.quantization; });
    if (others == 0)
      return;
    out << "<details><summary>" << others << " tensors that are not stored as integers</summary>\n";
    printFigures(/*isQuantized=*/false);
    out << "</details>\n";
  }

  raw_ostream &out;
  const Report &report;
};

} // namespace

void Report::printHtml(raw_ostream &out) const { Page(out, *this).print(); }

} // namespace ingot
