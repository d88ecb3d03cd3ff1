#include "Text.h"

#include "ingot/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace ingot {

Expected<std::vector<TextLine>> splitLines(StringRef bytes, bool keepsTabs) {
  std::string converted;
  if (ArrayRef<char> raw(bytes.data(), bytes.size());
      llvm::hasUTF16ByteOrderMark(raw) && llvm::convertUTF16ToUTF8String(raw, converted))
    bytes = converted;
  bytes.consume_front("\xEF\xBB\xBF");
  if (bytes.contains('\0'))
    return makeError("this is not a text file; save it as UTF-8 text");

  std::vector<TextLine> lines;
  for (int64_t number = 1; !bytes.empty(); ++number) {
    StringRef line = bytes.take_until([](char c) { return c == '\r' || c == '\n'; });
    bytes = bytes.drop_front(line.size());
    bytes.consume_front("\r");
    bytes.consume_front("\n");
    if (!line.trim(" \t,;").empty())
      lines.push_back({number, line.trim(keepsTabs ? " " : " \t\v\f").str()});
  }
  return lines;
}

Expected<std::vector<TextLine>> readLines(StringRef path) {
  return withContext(splitLines(INGOT_TRY(readFile(path))->getBuffer()), "'" + path + "'");
}

std::vector<std::string> splitFields(StringRef line, char separator) {
  std::vector<std::string> fields;
  while (!(line = line.ltrim(' ')).empty()) {
    std::string &field = fields.emplace_back();
    for (bool first = true; line.consume_front("\""); first = false) {
      auto [quoted, rest] = line.split('"');
      field += (first ? "" : "\"") + quoted.str();
      line = rest;
    }
    auto [plain, rest] = line.split(separator);
    field = StringRef(field + plain.str()).trim().str();
    line = rest;
  }
  while (!fields.empty() && fields.back().empty())
    fields.pop_back();
  return fields;
}

static std::string removeLeadingZeros(StringRef text) {
  std::string result;
  for (auto [index, character] : llvm::enumerate(text)) {
    const bool startsNumber = result.empty() || !llvm::isDigit(result.back());
    if (character != '0' || !startsNumber || index + 1 == text.size() ||
        !llvm::isDigit(text[index + 1]))
      result += character;
  }
  return result;
}

int compareNumerically(StringRef first, StringRef second) {
  return StringRef(removeLeadingZeros(first)).compare_numeric(removeLeadingZeros(second));
}

} // namespace ingot
