// The groups of flags that several tools share.
#pragma once

#include "CommandLine.h"
#include "ingot/Driver/Bundle.h"
#include "ingot/Driver/Datasets.h"
#include "ingot/Driver/FileKinds.h"

namespace ingot {

/// The values of the shared flags.
struct ToolOptions {
  std::vector<std::string> modelPaths;
  std::string profilePath;
  PipelineOptions pipeline;
  std::string bundleDirectory;
  std::string depfilePath;
  BundleOptions bundle;

  /// Opens the model, loads its profile, if there is one, into `pipeline`, and declares their files
  /// and the bundle's.
  Expected<std::unique_ptr<Model>> open(CommandLine &commandLine);
};

/// -m, and the flags that bind the model's inputs and outputs.
void addModelFlags(CommandLine &commandLine, ToolOptions &options);
/// -load-profile, and how to quantize.
void addQuantizationFlags(CommandLine &commandLine, ToolOptions &options);
void addMinSqnrFlag(CommandLine &commandLine, QuantizationOptions &options);
/// -convert-placeholders, -input-type and -output-type.
void addIoTypeFlags(CommandLine &commandLine, ToolOptions &options);
/// The machine to generate code for. A tool that runs the code accepts only the host.
void addTargetFlags(CommandLine &commandLine, TargetOptions &options, bool mayCrossCompile);
/// -backend and -threads.
void addBackendFlags(CommandLine &commandLine, PipelineOptions &options);
void addDumpFlags(CommandLine &commandLine, PipelineOptions &options);
/// -input-dataset, and -label-column for a tool that reads labels.
void addDatasetFlags(CommandLine &commandLine, DatasetOptions &options, bool readsLabels = true);
/// Glow's pair of flags for a directory and a list, which each of its tools names differently.
void addListFlags(CommandLine &commandLine, StringRef directoryFlag, StringRef listFlag,
                  DatasetOptions &options);
/// The preprocessing of images.
void addImageFlags(CommandLine &commandLine, DatasetOptions &options);
/// Lists the files of each source, and declares them as inputs.
Error declareSampleFiles(CommandLine &commandLine, DatasetOptions &options);

void addBundleFlags(CommandLine &commandLine, ToolOptions &options);
/// Compiles and writes the bundle that the flags specify, and prints its summary.
Error emitBundle(CommandLine &commandLine, const Model &model, const ToolOptions &options);

/// Flags that name a file, and declare it in the command's FileAccessPlan.
void addInputFile(CommandLine &commandLine, StringRef spelling, StringRef help, std::string &path);
void addOutputFile(CommandLine &commandLine, StringRef spelling, StringRef help, FileKind kind,
                   std::string &path);
/// The caller declares the files in the directory.
void addOutputDirectory(CommandLine &commandLine, StringRef spelling, StringRef help,
                        std::string &path);

} // namespace ingot
