#include "Layers.h"

#include "ingot/Support/Option.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot::qdq {

static std::string describeChoice(const PrecisionChoice &choice) {
  switch (choice.cause) {
  case PrecisionChoice::MinSqnr:
    return "output '" + choice.output + "' misses the accuracy floor with fewer bits";
  case PrecisionChoice::DominantNoise:
    return "in int8 it causes most of the noise of output '" + choice.output + "'";
  case PrecisionChoice::OutputHead:
    return "it is a small head of output '" + choice.output + "'";
  case PrecisionChoice::Tuner:
    return "the tuner chose it";
  }
  llvm_unreachable("unknown cause");
}

/// Where float is unwelcome, a promotion that the floor does not require is dropped, and one that
/// it does require is first tried in int16. The accuracy estimate restores float if necessary.
static Precision avoidFloat(const PrecisionChoice &choice) {
  if (choice.precision != Precision::Float)
    return choice.precision;
  return choice.cause == PrecisionChoice::MinSqnr ? Precision::Int16 : Precision::Auto;
}

PrecisionRequests::PrecisionRequests(const Profile &profile, const QuantizationOptions &options) {
  const bool hasOption = options.precision != Precision::Auto;
  defaultRequest = {.precision = options.precision,
                    .reason = "set by " + formatOption("quantization-precision"),
                    .isFixed = hasOption,
                    .usesNoiseModel = !hasOption};
  const bool prefersIntegers = (options.hasIntegerIo() || options.requireAllQuantized) &&
                               profile.accuracy && options.minSqnrDb > 0;
  for (const auto &[name, precision] : profile.layers) {
    const PrecisionChoice *choice = profile.findChoice(name);
    if (profile.isPrecisionFixed(name))
      byLayer[name] = {.precision = precision,
                       .reason = choice ? describeChoice(*choice) : "set in the profile",
                       .isFixed = !choice,
                       .usesNoiseModel = false};
    else if (choice && options.precision != Precision::Int8)
      promote(name, prefersIntegers ? avoidFloat(*choice) : precision, describeChoice(*choice));
  }
}

const PrecisionRequest &PrecisionRequests::get(const std::string &layer) const {
  const auto found = byLayer.find(layer);
  return found == byLayer.end() ? defaultRequest : found->second;
}

bool PrecisionRequests::promote(const std::string &layer, Precision precision, std::string reason) {
  PrecisionRequest &request = byLayer.try_emplace(layer, defaultRequest).first->second;
  if (precision <= request.precision)
    return false;
  request.precision = precision;
  request.reason = std::move(reason);
  return true;
}

} // namespace ingot::qdq
