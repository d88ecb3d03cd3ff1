#include "Flags.h"

#include "ingot/Support/Option.h"

namespace ingot {

static std::string formatFlagName(StringRef spelling) {
  return formatOption(spelling.take_front(spelling.find_first_of("|=")));
}

void addInputFile(CommandLine &commandLine, StringRef spelling, StringRef help, std::string &path) {
  commandLine.add(spelling, help, [&, spelling = spelling.str()](StringRef value) {
    path = value;
    commandLine.getFileAccessPlan().addInput(value, formatFlagName(spelling));
    return Error::success();
  });
}

void addOutputFile(CommandLine &commandLine, StringRef spelling, StringRef help, FileKind kind,
                   std::string &path) {
  commandLine.add(spelling, help, [&path](StringRef value) {
    path = value;
    return checkWritableFile(value);
  });
  // Only the last occurrence is written.
  commandLine.addCheck([&, spelling = spelling.str(), kind = std::move(kind)] {
    commandLine.getFileAccessPlan().addOutput(path, formatFlagName(spelling), kind);
    return Error::success();
  });
}

void addOutputDirectory(CommandLine &commandLine, StringRef spelling, StringRef help,
                        std::string &path) {
  commandLine.add(spelling, help, [&path](StringRef value) {
    path = value;
    return checkWritableDirectory(value);
  });
}

} // namespace ingot
