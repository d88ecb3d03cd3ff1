#include "Flags.h"
#include "Tool.h"
#include "ingot/Driver/Depfile.h"
#include "ingot/Support/Files.h"
#include "ingot/Support/Option.h"

#include "llvm/Support/Path.h"

namespace ingot {

/// "65536", "64K" or "2M"
static Expected<int64_t> parseBytes(StringRef text) {
  text.consume_back_insensitive("B");
  text.consume_back("i");
  int shift = text.consume_back_insensitive("K")   ? 10
              : text.consume_back_insensitive("M") ? 20
              : text.consume_back_insensitive("G") ? 30
                                                   : 0;
  return INGOT_TRY(CommandLine::parseInteger(text, 0, (int64_t{1} << 40) >> shift)) << shift;
}

/// Fills in what depends on several flags.
static void resolveBundleOptions(CommandLine &commandLine, ToolOptions &options) {
  BundleOptions &bundle = options.bundle;
  if (!commandLine.isGiven("network-name") && !options.modelPaths.empty())
    bundle.name = getDefaultBundleName(options.modelPaths, bundle);
  for (StringRef cpu : llvm::split(options.pipeline.compile.target.cpu, ','))
    if (!cpu.trim().empty() && !llvm::is_contained(bundle.cpus, cpu.trim()))
      bundle.cpus.push_back(cpu.trim().str());
  if (bundle.cpus.size() == 1)
    options.pipeline.compile.target.cpu = bundle.cpus[0];
  commandLine.getFileAccessPlan().addOutput(options.depfilePath, formatOption("depfile"),
                                            getDepfileKind());
}

static Error checkBundleFlags(const CommandLine &commandLine, const ToolOptions &options) {
  auto rejectWithout = [&](ArrayRef<StringRef> flags, const std::string &missingOption) {
    return commandLine.rejectFlags(flags, "without " + missingOption + "; add that");
  };

  if (options.bundleDirectory.empty())
    INGOT_TRY(rejectWithout({"emit-shared", "llvm-save-asm", "depfile"},
                            formatOption("emit-bundle", "DIR")));
  if (options.bundle.api == BundleApi::Ingot)
    INGOT_TRY(commandLine.rejectFlags(
        {"main-entry-name"}, "without " + formatOption("bundle-api", "static") +
                                 " or dynamic; add that, or use " + formatOption("network-name")));
  if (!options.bundle.withSharedLibrary)
    INGOT_TRY(rejectWithout({"linker"}, formatOption("emit-shared")));
  return Error::success();
}

void addBundleFlags(CommandLine &commandLine, ToolOptions &options) {
  BundleOptions &bundle = options.bundle;
  commandLine.beginGroup("Bundle");
  addOutputDirectory(commandLine, "emit-bundle=DIR", "Write NAME.o and NAME.h here.",
                     options.bundleDirectory);
  commandLine.add("depfile=FILE", "Also write the bundle's dependencies, for Make or Ninja.",
                  [&](StringRef path) {
                    options.depfilePath = path;
                    // Its directory may be the bundle's, which need not exist yet.
                    const StringRef directory = llvm::sys::path::parent_path(path);
                    return checkWritableDirectory(directory.empty() ? "." : directory);
                  });
  commandLine.add("network-name=NAME", "By default, the name of the model's file or directory.",
                  bundle.name);
  addIoTypeFlags(commandLine, options);
  commandLine.add("weights-section=NAME", "The ELF section for the weights. By default .rodata.",
                  bundle.weightsSection);
  commandLine.add("max-ram=BYTES",
                  "The maximum total size of inputs, outputs and workspace, such as 64K.",
                  [&](StringRef text) -> Error {
                    options.pipeline.compile.maxRam = INGOT_TRY(parseBytes(text));
                    return Error::success();
                  });
  commandLine.add("emit-shared", "Also write NAME.so.", bundle.withSharedLibrary);
  commandLine.add("linker=PROGRAM", "The C compiler that links NAME.so. The default is cc.",
                  bundle.linker);
  commandLine.addChoice<BundleApi>(
      "bundle-api", "Glow's entry point, header and weight files, in place of Ingot's.", bundle.api,
      {{"static", BundleApi::GlowStatic}, {"dynamic", BundleApi::GlowDynamic}});
  commandLine.add("main-entry-name=NAME",
                  "The name of Glow's entry point. By default, the network's.", bundle.entryName);
  commandLine.add("llvm-save-asm", "Also write NAME.s.", bundle.withAssembly);
  commandLine.addCheck([&] {
    resolveBundleOptions(commandLine, options);
    return checkBundleFlags(commandLine, options);
  });
}

Error emitBundle(CommandLine &commandLine, const Model &model, const ToolOptions &options) {
  Bundle bundle = INGOT_TRY(compileBundle(model, options.pipeline, options.bundle));
  // First, so that a new bundle never has an earlier one's dependencies.
  if (!options.depfilePath.empty())
    INGOT_TRY(writeDepfile(options.depfilePath, joinPath(options.bundleDirectory, bundle.name),
                           commandLine.getFileAccessPlan().getInputPaths()));
  if (!options.bundleDirectory.empty())
    INGOT_TRY(bundle.write(options.bundleDirectory));
  printResults(
      [&](raw_ostream &out) {
        if (options.bundleDirectory.empty()) {
          out << "compiled " << bundle.name << ", and wrote nothing without "
              << formatOption("emit-bundle") << '\n';
        } else {
          out << "wrote " << joinPath(options.bundleDirectory, bundle.name)
              << llvm::join(bundle.suffixes(), ", " + bundle.name);
          out << '\n';
        }
        bundle.printSummary(out);
      },
      llvm::json::Object{{"bundle", bundle.name}});
  return Error::success();
}

} // namespace ingot
