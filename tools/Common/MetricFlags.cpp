#include "MetricFlags.h"

#include "Flags.h"
#include "JsonChannel.h"
#include "ingot/Support/Option.h"

namespace ingot {

void addMetricFlags(CommandLine &commandLine, MetricOptions &options) {
  commandLine.beginGroup("Metric");
  commandLine.addChoice<MetricKind>("metric",
                                    "By default top1 with labels, agreement with float's top class "
                                    "for another classifier, and otherwise r2.",
                                    options.kind,
                                    {{"top1", MetricKind::Top1},
                                     {"agreement", MetricKind::Agreement},
                                     {"r2", MetricKind::R2},
                                     {"cosine", MetricKind::Cosine}});
  commandLine.add("metric-command=COMMAND",
                  "Your own metric. It is given a directory with each output over all samples, as "
                  "0.npy, 1.npy, ..., and prints a number last. Higher is better.",
                  options.command);
  commandLine.add("metric-callback", "Request each score through -json-fd, instead of a command.",
                  [&](StringRef text) -> Error {
                    if (!INGOT_TRY(CommandLine::parseBoolean(text)))
                      return Error::success();
                    if (!isJsonChannelOpen())
                      return makeError("scores are requested through {0}; add that",
                                       formatOption("json-fd", "N"));
                    options.command = "callback";
                    options.callback = requestMetricScore;
                    return Error::success();
                  });
  addInputFile(commandLine, "dataset-labels=FILE",
               "A class number for each sample, as .npy or text.", options.labelsPath);
  commandLine.addInteger("label-offset=N", "The index in the output of class 0.",
                         options.labelOffset, -INT32_MAX, INT32_MAX);
  commandLine.addCheck([&] {
    if (options.callback)
      return commandLine.rejectFlags({"metric", "metric-command"},
                                     "with a metric callback; drop it");
    return options.command.empty()
               ? Error::success()
               : commandLine.rejectFlags({"metric"}, "with -metric-command; drop one of the two");
  });
}

} // namespace ingot
