#include "CommandLine.h"

#include "ingot/Support/Option.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"

namespace ingot {

namespace cl = llvm::cl;

namespace {

/// One name of a flag, as LLVM's parser sees it. It only records its occurrences.
class Recorder : public cl::opt<std::string> {
public:
  Recorder(StringRef name, bool takesValue, std::function<void(const std::string &)> record)
      : opt(name, takesValue ? cl::ValueRequired : cl::ValueOptional) {
    setCallback(std::move(record));
  }
};

void printWrapped(raw_ostream &out, StringRef text, size_t column, size_t indent) {
  constexpr size_t lineWidth = 100;
  for (StringRef word : llvm::split(text, ' ')) {
    if (column >= indent && column + word.size() >= lineWidth) {
      out << '\n';
      column = 0;
    }
    size_t gap = column < indent ? indent - column : column > 0;
    out.indent(gap) << word;
    column += gap + word.size();
  }
  out << '\n';
}

/// Puts quotes around an option's name, unless its formatter does.
std::string quoteOption(StringRef name) {
  const std::string option = formatOption(name);
  return option.ends_with('\'') ? option : "'" + option + "'";
}

} // namespace

CommandLine::CommandLine(StringRef tool, StringRef overview, StringRef example)
    : tool(tool), overview(overview), example(example) {}

void CommandLine::add(StringRef spelling, StringRef help, Handler handler) {
  auto [names, valueName] = spelling.split('=');
  Flag flag{{}, valueName.str(), help.str(), currentGroup, std::move(handler)};
  for (StringRef name : llvm::split(names, '|'))
    flag.names.push_back(name.str());
  flags.push_back(std::move(flag));
}

void CommandLine::addEarly(StringRef spelling, StringRef help, Handler handler) {
  add(spelling, help, std::move(handler));
  flags.back().isEarly = true;
}

void CommandLine::add(StringRef spelling, StringRef help, bool &target) {
  add(spelling, help, [&target](StringRef value) -> Error {
    target = INGOT_TRY(parseBoolean(value));
    return Error::success();
  });
}

void CommandLine::add(StringRef spelling, StringRef help, std::string &target) {
  add(spelling, help, [&target](StringRef value) {
    target = value;
    return Error::success();
  });
}

void CommandLine::add(StringRef spelling, StringRef help, std::vector<std::string> &target) {
  add(spelling, help, [&target](StringRef value) {
    target.push_back(value.str());
    return Error::success();
  });
}

void CommandLine::addList(StringRef spelling, StringRef help, std::vector<std::string> &target) {
  add(spelling, help, [&target](StringRef values) {
    for (StringRef value : llvm::split(values, ','))
      if (!value.trim().empty())
        target.push_back(value.trim().str());
    return Error::success();
  });
}

Expected<bool> CommandLine::parseBoolean(StringRef text) {
  if (text.empty())
    return true;
  return parseChoice<bool>(text, {{"true", true}, {"false", false}, {"1", true}, {"0", false}});
}

Expected<int64_t> CommandLine::parseInteger(StringRef text, int64_t min, int64_t max) {
  if (int64_t value = 0; llvm::to_integer(text.trim(), value, 10) && value >= min && value <= max)
    return value;
  return makeError("'{0}' is not a whole number from {1} to {2}", text, min, max);
}

Expected<double> CommandLine::parseReal(StringRef text, double min, double max) {
  text = text.trim();
  if (double value = 0;
      !text.empty() && llvm::to_float(text, value) && value >= min && value <= max)
    return value;
  return makeError("'{0}' is not a number from {1} to {2}", text, llvm::format("%g", min),
                   llvm::format("%g", max));
}

Expected<bool> CommandLine::parse(ArrayRef<const char *> arguments) {
  bool isHelpRequested = false, isVersionRequested = false;
  add("help|h", "Print this help.", isHelpRequested);
  add("version", "Print the version.", isVersionRequested);

  // The first call registers the last of LLVM's own flags, so that the second removes them all.
  cl::getRegisteredOptions();
  cl::ResetCommandLineParser();
  std::vector<std::tuple<Flag *, StringRef, std::string>> occurrences;
  std::deque<Recorder> recorders;
  for (Flag &flag : flags)
    for (StringRef name : flag.names)
      recorders.emplace_back(name, !flag.valueName.empty(), [&, name](const std::string &value) {
        occurrences.emplace_back(&flag, name, value);
      });
  cl::list<std::string> unknown(cl::Sink), positionalArguments(cl::Positional);
  llvm::scope_exit unregister(cl::ResetCommandLineParser);
  std::string diagnostic;
  llvm::raw_string_ostream diagnostics(diagnostic);
  bool parsed = cl::ParseCommandLineOptions(arguments.size(), arguments.data(), "", &diagnostics);

  auto callHandlers = [&](bool isEarly) -> Error {
    for (auto &[flag, name, value] : occurrences) {
      if (flag->isEarly != isEarly)
        continue;
      if (value.empty() && !flag->valueName.empty())
        return makeError("{0} needs a value: {1}", formatOption(name),
                         formatOption(name, flag->valueName));
      flag->isGiven = true;
      INGOT_TRY(withContext(flag->handler(value), formatOption(name)));
    }
    return Error::success();
  };
  INGOT_TRY(callHandlers(/*isEarly=*/true));
  if (!unknown.empty())
    return makeUnknownFlagError(unknown.front());
  if (!parsed && diagnostic.empty())
    return makeError("{0} needs a value; see {1} --help", arguments.back(), tool);
  if (!parsed)
    return makeError("{0}", StringRef(diagnostic).trim());
  for (StringRef argument : arguments.drop_front())
    if (argument.consume_front("@"))
      fileAccessPlan.addInput(argument, "a response file");
  INGOT_TRY(callHandlers(/*isEarly=*/false));
  if (isHelpRequested)
    printHelp(llvm::outs());
  else if (isVersionRequested)
    llvm::outs() << tool << " (Ingot) " INGOT_VERSION ", with LLVM " LLVM_VERSION_STRING "\n";
  if (isHelpRequested || isVersionRequested)
    return false;

  if (positional)
    llvm::append_range(*positional, positionalArguments);
  else if (!positionalArguments.empty())
    return makeError("'{0}' follows no flag; see {1} --help", positionalArguments.front(), tool);
  for (const auto &check : checks)
    INGOT_TRY(check());
  return true;
}

bool CommandLine::isGiven(StringRef name) const {
  return llvm::any_of(flags,
                      [&](const Flag &flag) { return flag.isGiven && flag.names[0] == name; });
}

StringRef CommandLine::findGivenFlag(StringRef title) const {
  for (const Flag &flag : flags)
    if (flag.isGiven && flag.group == title)
      return flag.names[0];
  return {};
}

Error CommandLine::rejectFlags(ArrayRef<StringRef> names, StringRef reason) const {
  for (StringRef name : names)
    if (isGiven(name))
      return makeError("{0} does nothing {1}", formatOption(name), reason);
  return Error::success();
}

Error CommandLine::makeUnknownFlagError(StringRef argument) const {
  const StringRef unknown = argument.split('=').first.ltrim('-');
  if (auto unsupported = unsupportedFlags.find(unknown); unsupported != unsupportedFlags.end())
    return makeError("Ingot has no {0}, because {1}; drop it", formatOption(unknown),
                     unsupported->second);
  StringRef nearest;
  size_t minDistance = 2 + unknown.size() / 4;
  for (const Flag &flag : flags) {
    for (StringRef name : flag.names) {
      size_t distance = name.edit_distance_insensitive(unknown);
      if (unknown.size() >= 4 && name.contains_insensitive(unknown))
        distance = std::min<size_t>(distance, 2);
      if (distance < minDistance && distance < name.size()) {
        minDistance = distance;
        nearest = name;
      }
    }
  }
  if (nearest.empty())
    return makeError("unknown flag {0}; {1} --help lists the flags", quoteOption(unknown), tool);
  return makeError("unknown flag {0}; did you mean {1}?", quoteOption(unknown),
                   quoteOption(nearest));
}

void CommandLine::printHelp(raw_ostream &out) const {
  constexpr size_t helpColumn = 34;
  printWrapped(out, overview, 0, 0);
  out << "\nExample:\n";
  for (StringRef line : llvm::split(example, '\n'))
    out << "  " << line << '\n';
  StringRef group;
  for (const Flag &flag : flags) {
    if (std::exchange(group, flag.group) != flag.group)
      out << '\n' << group << ":\n";
    std::string usage = "  -" + llvm::join(flag.names, ", -");
    if (!flag.valueName.empty())
      usage += "=" + flag.valueName;
    bool fits = usage.size() + 2 <= helpColumn;
    out << usage << (fits ? "" : "\n");
    printWrapped(out, flag.help, fits ? usage.size() : 0, helpColumn);
  }
}

} // namespace ingot
