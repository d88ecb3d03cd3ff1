// The rows of a tool's summary that describe quantization.
#pragma once

#include "ingot/Quantization/Quantization.h"

namespace ingot {

/// Starts a row with its label.
raw_ostream &startSummaryRow(raw_ostream &out, StringRef label);

/// The fraction of int8 work, each layer that is not int8 with the reason, the accuracy and notes.
void printQuantizationSummary(raw_ostream &out, const QuantizationSummary &summary);

void printAccuracySummary(raw_ostream &out, const AccuracySummary &accuracy);

} // namespace ingot
