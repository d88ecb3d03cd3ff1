// The connection to a program that runs a tool, as the Python package does. docs/tools.md describes
// the protocol: one JSON object on each line.
#pragma once

#include "ingot/Support/Error.h"

#include "llvm/Support/JSON.h"

namespace ingot {

/// From now on, messages go to `descriptor` and spell options as Python keywords.
Error openJsonChannel(int descriptor);
bool isJsonChannelOpen();

/// Sends `fields`, with "type" added.
void sendJsonRecord(StringRef type, llvm::json::Object fields);

/// Sends a "metric_request" record, and waits for the score in the reply.
Expected<double> requestMetricScore(StringRef outputDirectory);

} // namespace ingot
