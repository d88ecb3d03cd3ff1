// The part of main() that all tools share.
#pragma once

#include "CommandLine.h"

#include "llvm/Support/JSON.h"

namespace ingot {

/// Adds the general flags, parses the arguments, calls `body`, and returns the exit status. A
/// failure is reported as an error message, and a crash reports the CrashContext stack.
int runTool(CommandLine &commandLine, int argc, const char *const *argv,
            function_ref<Error()> body);

/// Checks the command's FileAccessPlan, and then opens the log file. `body` calls this as soon as
/// it has declared all its files, and before it writes any.
Error checkFileAccess(CommandLine &commandLine);

/// Prints results to stdout and to the log file. With -json-fd, a record of the text and `fields`
/// replaces stdout.
void printResults(function_ref<void(raw_ostream &)> print, llvm::json::Object fields = {});

} // namespace ingot
