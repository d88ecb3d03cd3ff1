// From a model to the files that a program links.
#pragma once

#include "ingot/Backends/BundleInterface.h"
#include "ingot/Driver/Pipeline.h"

namespace ingot {

enum class BundleApi : uint8_t { Ingot, GlowStatic, GlowDynamic };

struct BundleOptions {
  /// Names the files and the functions, once it is made a C identifier.
  std::string name = "model";
  BundleApi api = BundleApi::Ingot;
  /// The name of Glow's entry point. By default `name`.
  std::string entryName;
  /// If not empty, the bundle holds a variant for each, instead of one for the target's CPU.
  std::vector<std::string> cpus;
  /// Symbolic dimensions that take several values. Each combination gets its own functions.
  std::map<std::string, std::vector<int64_t>> symbolValues;
  std::string weightsSection;
  /// Adds NAME.s.
  bool withAssembly = false;
  /// Adds NAME.so.
  bool withSharedLibrary = false;
  /// The C compiler that links NAME.so.
  std::string linker = "cc";
};

struct Bundle {
  std::string name;
  std::vector<BundleNetwork> networks;
  ObjectCode object;
  QuantizationSummary quantization;
  /// The contents of the files beside NAME.o, by file name suffix.
  std::map<std::string, std::string> auxiliaryFiles;
  /// NAME.weights.txt is six times the size of NAME.weights.bin, so it is made as it is written.
  bool hasWeightsText = false;
  /// The files that write() must not replace or remove.
  std::vector<std::string> modelFilePaths;

  /// The suffixes of all files, starting with ".o".
  std::vector<std::string> suffixes() const;
  /// Writes all the files, or none.
  Error write(StringRef directory) const;
  void printSummary(raw_ostream &out) const;
};

/// The name of the model's file or directory. "_model" is appended if, under `options`, the
/// bundle's header or function would otherwise collide with one of the platform's.
std::string getDefaultBundleName(ArrayRef<std::string> modelPaths, BundleOptions options = {});

Expected<Bundle> compileBundle(const Model &model, const PipelineOptions &pipeline,
                               const BundleOptions &options);

} // namespace ingot
