// How accuracy is measured, for tuning and for reports.
#pragma once

#include "CommandLine.h"
#include "ingot/Driver/Tuning.h"

namespace ingot {

void addMetricFlags(CommandLine &commandLine, MetricOptions &options);

} // namespace ingot
