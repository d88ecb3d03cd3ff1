// Gets a score from the user's own program or callback.
#include "Metric.h"

#include "ingot/Support/Files.h"
#include "ingot/Support/Subprocess.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace ingot::tuning {

Expected<double> runMetricCommand(const MetricOptions &options, const TemporaryDirectory &directory,
                                  std::optional<Clock::time_point> deadline) {
  const std::string outputDirectory = directory.getPath("outputs");
  if (options.callback)
    return options.callback(outputDirectory);

  const StringRef command = options.command;
  const SubprocessOptions shell = {
      .arguments = {"/bin/sh", "-c", (command.rtrim() + " \"$1\"").str(), "sh", outputDirectory},
      .outputPath = directory.getPath("stdout"),
      .deadline = deadline};
  if (Error failure = runSubprocess(shell, directory))
    return makeError("'{0}' failed ({1}); it is given a directory that holds 0.npy, 1.npy, ... and "
                     "must print a score",
                     command, llvm::toString(std::move(failure)));

  auto file = INGOT_TRY(readFile(shell.outputPath));
  const StringRef text = file->getBuffer().trim();
  const StringRef line = text.substr(text.find_last_of("\r\n") + 1).trim();
  if (double score = 0; !line.empty() && llvm::to_float(line, score) && std::isfinite(score))
    return score;
  return makeError("the last line that '{0}' printed is '{1}'; it must be one finite number, "
                   "higher for a better result",
                   command, line.take_front(200));
}

} // namespace ingot::tuning
