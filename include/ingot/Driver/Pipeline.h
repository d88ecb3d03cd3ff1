// The compilation pipeline, from a model to executable code:
//
//     importGraph -> prepareGraph -> makeExecutable or compileBundle
//                 -> profiling
#pragma once

#include "ingot/Backends/Compile.h"
#include "ingot/Importer/Importer.h"
#include "ingot/Quantization/Quantization.h"

namespace ingot {

enum class Backend : uint8_t { CPU, Interpreter };

struct DumpOptions {
  /// Whether to print the graph that is passed to the backend.
  bool graph = false;
  /// The DOT file for that graph, or empty.
  std::string dotPath;
  /// The passes, from getPassNames(), after which the graph is printed.
  std::vector<std::string> printAfter;
  raw_ostream *out = &llvm::outs();
};

struct PipelineOptions {
  ImportOptions import;
  /// The graph is quantized if there is a profile, or if the mode is dynamic.
  std::optional<Profile> profile;
  QuantizationOptions quantization;
  Backend backend = Backend::CPU;
  CompileOptions compile;
  int threads = 1;
  /// For the random operators of a model that is run or exported. A bundle takes it as an argument.
  uint64_t randomSeed = 0;
  DumpOptions dump;

  bool quantizes() const { return profile || quantization.mode == QuantizationMode::Dynamic; }
};

Expected<std::unique_ptr<Model>> openModel(ArrayRef<std::string> paths);

/// Fails if the profile is for another model. Errors name the file.
Expected<Profile> loadProfile(StringRef path, const Model &model);

/// Imports the model and optimizes the graph.
Expected<Graph> importGraph(const Model &model, const PipelineOptions &options);

/// Quantizes a graph from importGraph(), if `options` request it, and prepares it for a backend.
Expected<QuantizationSummary> prepareGraph(Graph &graph, const PipelineOptions &options);

/// `options.compile`, with a hook for any lowering passes in `options.dump`, which it refers to.
CompileOptions getCompileOptions(const PipelineOptions &options);

/// For a graph from prepareGraph(). With the CPU backend the result is a JitExecutable.
Expected<std::unique_ptr<Executable>> makeExecutable(Graph graph, const PipelineOptions &options);

/// The valid values of DumpOptions::printAfter.
std::vector<StringRef> getPassNames();

/// Writes the requested dumps of the final graph.
Error dumpGraph(const Graph &graph, const DumpOptions &options);

} // namespace ingot
