#include "HeaderText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

namespace ingot {

/// The length of the visible character that `text` starts with, or 0 if it starts with none.
static size_t getVisibleLength(StringRef text) {
  const llvm::UTF8 *next = text.bytes_begin();
  llvm::UTF32 character = 0;
  bool isVisible = llvm::convertUTF8Sequence(&next, text.bytes_end(), &character,
                                             llvm::strictConversion) == llvm::conversionOK &&
                   llvm::sys::unicode::isPrintable(character) &&
                   !llvm::sys::unicode::isFormatting(character);
  return isVisible ? next - text.bytes_begin() : 0;
}

std::string escapeComment(StringRef text) {
  std::string result;
  while (!text.empty()) {
    // "??" may start a trigraph.
    std::string pair = {result.empty() ? ' ' : result.back(), text[0]};
    bool isSpecial = pair == "*/" || pair == "/*" || pair == "??" || pair[1] == '\\';
    size_t length = isSpecial ? 0 : getVisibleLength(text);
    result += length ? text.take_front(length).str() : "\\x" + llvm::toHex(text.take_front());
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return result;
}

void printTensorComment(raw_ostream &out, const Twine &label, const BundleTensor &tensor) {
  out << " *   " << label << ": \"" << escapeComment(tensor.name) << "\", "
      << (tensor.hasRuntimeShape ? "at most " : "") << getNumpyName(tensor.type.elem)
      << toString(tensor.type.shape) << '\n';
  if (tensor.quantization)
    out << " *     A stored q represents SCALE * (q - ZERO_POINT).\n";
  if (!tensor.preprocessing.empty())
    out << " *     Profiled with: " << escapeComment(tensor.preprocessing) << ".\n";
}

void printQuantizationMacros(raw_ostream &out, const Twine &prefix, const BundleTensor &tensor) {
  if (!tensor.quantization)
    return;
  out << "#define " << prefix << "_SCALE " << llvm::format("%.8ef", tensor.quantization->scale)
      << "\n#define " << prefix << "_ZERO_POINT " << tensor.quantization->zeroPoint << '\n';
}

std::string formatPrototype(const Twine &symbol, const EntryPoint &entry) {
  return ("int " + symbol + "(" + entry.formatParameters() + ")").str();
}

void printHeaderFrame(raw_ostream &out, StringRef name, StringRef guard, const ObjectCode &object,
                      function_ref<void()> printBody) {
  const VariantInfo &baseline = object.getBaselineVariant();
  out << llvm::formatv(
      R"(/* The interface of {0}.o, a neural network compiled by Ingot. Do not edit.
 * Target: {1}, {2}.
)",
      name, escapeComment(object.triple), escapeComment(baseline.cpu));
  if (!baseline.features.empty())
    out << " * The CPU must have: " << escapeComment(llvm::join(baseline.features, " ")) << ".\n";
  out << llvm::formatv(R"( */
#ifndef {0}
#define {0}

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

)",
                       guard);
  printBody();
  out << R"(
#ifdef __cplusplus
}
#endif

#endif
)";
}

} // namespace ingot
