#include "Flags.h"

#include "ingot/Support/Option.h"

namespace ingot {

static Error checkQuantizationFlags(const CommandLine &commandLine, const ToolOptions &options) {
  const QuantizationOptions &quantization = options.pipeline.quantization;
  if (quantization.mode == QuantizationMode::Dynamic && options.profilePath.empty() &&
      quantization.minSqnrDb > 0)
    INGOT_TRY(commandLine.rejectFlags(
        {"min-sqnr"}, "in dynamic mode, which has no samples to measure; use model-tuner"));
  if (quantization.mode == QuantizationMode::Dynamic)
    return commandLine.rejectFlags(
        {"quantization-calibration", "calibration-percentile", "row-scales"},
        "under " + formatOption("quantization-mode", "dynamic") +
            ", which calibrates nothing; drop it");
  if (StringRef name = commandLine.findGivenFlag("Quantization");
      !name.empty() && options.profilePath.empty())
    return makeError(
        "{0} does nothing without a profile; add {1} (model-profiler writes one) or {2}",
        formatOption(name), formatOption("load-profile", "FILE"),
        formatOption("quantization-mode", "dynamic"));
  if (quantization.calibration != Calibration::Percentile)
    return commandLine.rejectFlags(
        {"calibration-percentile"},
        "without " + formatOption("quantization-calibration", "percentile") + "; add that");
  return Error::success();
}

static Error parseIoType(StringRef text, std::map<std::string, ElemType> &types) {
  // A tensor's name may contain commas.
  const auto [name, typeName] = text.rsplit(',');
  if (typeName.empty())
    return makeError("'{0}' names no type; write NAME,TYPE", text);
  const ElemType type = INGOT_TRY(CommandLine::parseChoice(typeName.trim(), getIoTypeNames()));
  if (types.try_emplace(name.str(), type).first->second != type)
    return makeError("'{0}' is given two types; keep one", name);
  return Error::success();
}

void addQuantizationFlags(CommandLine &commandLine, ToolOptions &options) {
  QuantizationOptions &quantization = options.pipeline.quantization;
  commandLine.beginGroup("Quantization");
  addInputFile(commandLine, "load-profile=FILE",
               "Quantize to int8 with this profile from model-profiler.", options.profilePath);
  commandLine.addChoice<QuantizationMode>(
      "quantization-mode", "Dynamic needs no profile: it scales activations at run time.",
      quantization.mode, getModeNames());
  commandLine.addChoice<Calibration>("quantization-calibration",
                                     "How each tensor's range is chosen; none keeps its minimum "
                                     "and maximum.",
                                     quantization.calibration, getCalibrationNames());
  commandLine.addReal("calibration-percentile=P", "The percentage of values to keep in range.",
                      quantization.percentile, 50, 100);
  commandLine.addChoice<Schema>("quantization-schema",
                                "The scales and zero points that activations may have.",
                                quantization.schema, getSchemaNames());
  commandLine.addChoice<Precision>(
      "quantization-precision",
      "Of activations. By default Int8, with promotions where accuracy needs them.",
      quantization.precision, {{"Int8", Precision::Int8}, {"Int16", Precision::Int16}});
  commandLine.add("enable-channelwise|enable-rowwise",
                  "One weight scale per output channel. On, unless =false.",
                  quantization.perChannelWeights);
  commandLine.add("bias-correction", "Cancel the mean error of rounded weights; =false disables.",
                  quantization.biasCorrection);
  commandLine.add("equalization", "Give each channel its own scale; =false disables.",
                  quantization.equalization);
  commandLine.add("row-scales", "Scale a transformer's tokens at run time; =false disables.",
                  quantization.rowScales);
  commandLine.addList("keep-original-precision-for-nodes=LIST",
                      "Keep in float these node names, glob patterns or operator types.",
                      quantization.keepInFloat);
  commandLine.add("assert-all-nodes-quantized", "Fail if any other layer stays in float.",
                  quantization.requireAllQuantized);
  addMinSqnrFlag(commandLine, quantization);
  commandLine.addUnsupportedFlag("quantization-precision-bias", "biases are always 32 bits");
  commandLine.addUnsupportedFlag("calibrate-constants", "weights keep their whole range");
  commandLine.addCheck([&] {
    for (StringRef name : getStoredOptionNames())
      if (commandLine.isGiven(name))
        quantization.explicitOptions.insert(name.str());
    return checkQuantizationFlags(commandLine, options);
  });
}

void addMinSqnrFlag(CommandLine &commandLine, QuantizationOptions &options) {
  commandLine.addReal(
      "min-sqnr=DB", "The accuracy floor of every output. The default is 20; 0 disables the check.",
      options.minSqnrDb, 0, 100);
}

void addIoTypeFlags(CommandLine &commandLine, ToolOptions &options) {
  QuantizationOptions &quantization = options.pipeline.quantization;
  commandLine.add(
      "convert-placeholders",
      "Make float inputs and outputs uint8. The header has their scales and zero points.",
      quantization.convertPlaceholders);
  commandLine.add("input-type=NAME,TYPE", "The type of one input: float, uint8, int8 or int16.",
                  [&](StringRef text) { return parseIoType(text, quantization.inputTypes); });
  commandLine.add("output-type=NAME,TYPE", "The same for one output.",
                  [&](StringRef text) { return parseIoType(text, quantization.outputTypes); });
  commandLine.addCheck([&] {
    return options.profilePath.empty()
               ? commandLine.rejectFlags({"convert-placeholders", "input-type", "output-type"},
                                         "without " + formatOption("load-profile") + "; add that")
               : Error::success();
  });
}

} // namespace ingot
