// A tool's flags, each bound to the variable that it sets.
#pragma once

#include "ingot/Support/FileAccessPlan.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <functional>
#include <memory>
#include <vector>

namespace ingot {

/// Wraps LLVM's parser, without LLVM's own flags and messages.
///
/// A flag's `spelling` is its name, any aliases, and the name of its value: "model|m=PATH".
class CommandLine {
public:
  using Handler = std::function<Error(StringRef value)>;
  template <typename T> using Choices = std::vector<std::pair<StringRef, T>>;

  /// `overview` starts the help, and `example` follows it.
  CommandLine(StringRef tool, StringRef overview, StringRef example);

  /// The title under which the help lists the next flags.
  void beginGroup(StringRef title) { currentGroup = title; }

  /// `handler` is called for each occurrence, in command-line order.
  void add(StringRef spelling, StringRef help, Handler handler);
  /// `handler` is called before any error is detected, because it affects how errors are reported.
  void addEarly(StringRef spelling, StringRef help, Handler handler);
  void add(StringRef spelling, StringRef help, bool &target);
  void add(StringRef spelling, StringRef help, std::string &target);
  /// Each occurrence appends its value.
  void add(StringRef spelling, StringRef help, std::vector<std::string> &target);
  /// Each occurrence appends its comma-separated values.
  void addList(StringRef spelling, StringRef help, std::vector<std::string> &target);

  /// `target` may be optional.
  template <typename T>
  void addInteger(StringRef spelling, StringRef help, T &target, int64_t min, int64_t max) {
    add(spelling, help, [&target, min, max](StringRef value) -> Error {
      target = INGOT_TRY(parseInteger(value, min, max));
      return Error::success();
    });
  }
  template <typename T>
  void addReal(StringRef spelling, StringRef help, T &target, double min, double max) {
    add(spelling, help, [&target, min, max](StringRef value) -> Error {
      target = INGOT_TRY(parseReal(value, min, max));
      return Error::success();
    });
  }
  /// The help shows the choices, so `names` has no "=VALUE".
  template <typename T, typename Target>
  void addChoice(StringRef names, StringRef help, Target &target, Choices<T> choices) {
    add(names.str() + "=" + llvm::join(llvm::make_first_range(choices), "|"), help,
        [&target, choices](StringRef value) -> Error {
          target = INGOT_TRY(parseChoice(value, choices));
          return Error::success();
        });
  }

  /// A flag of Glow's that is unsupported. It is an error that gives `reason`, and has no help.
  void addUnsupportedFlag(StringRef name, StringRef reason) { unsupportedFlags[name] = reason; }
  /// Without this call, an argument that is not a flag is an error.
  void acceptPositional(std::vector<std::string> &target) { positional = &target; }
  /// Runs after all flags are read, for rules that span several.
  void addCheck(std::function<Error()> check) { checks.push_back(std::move(check)); }

  /// Returns false after printing the help or the version.
  Expected<bool> parse(ArrayRef<const char *> arguments);

  bool isGiven(StringRef name) const;
  /// The name of a flag of this group that was given, or "".
  StringRef findGivenFlag(StringRef title) const;
  /// Rejects the first of `names` that was given: "-name does nothing " + `reason`.
  Error rejectFlags(ArrayRef<StringRef> names, StringRef reason) const;

  /// The files that the command reads and writes.
  FileAccessPlan &getFileAccessPlan() { return fileAccessPlan; }

  /// A flag without a value is true.
  static Expected<bool> parseBoolean(StringRef text);
  static Expected<int64_t> parseInteger(StringRef text, int64_t min, int64_t max);
  static Expected<double> parseReal(StringRef text, double min, double max);
  template <typename T> static Expected<T> parseChoice(StringRef text, const Choices<T> &choices) {
    for (const auto &[name, value] : choices)
      if (name.equals_insensitive(text))
        return value;
    return makeError("'{0}' is not a choice; use {1}", text,
                     llvm::join(llvm::make_first_range(choices), ", "));
  }

private:
  struct Flag {
    std::vector<std::string> names;
    std::string valueName, help, group;
    Handler handler;
    bool isGiven = false, isEarly = false;
  };

  Error makeUnknownFlagError(StringRef argument) const;
  void printHelp(raw_ostream &out) const;

  std::string tool, overview, example, currentGroup;
  std::deque<Flag> flags;
  llvm::StringMap<std::string> unsupportedFlags;
  std::vector<std::string> *positional = nullptr;
  std::vector<std::function<Error()>> checks;
  FileAccessPlan fileAccessPlan;
};

} // namespace ingot
