// Writes a bundle's files to a directory, replacing those of an earlier bundle.
#include "ingot/Driver/BundleFiles.h"

#include "BundleFileKinds.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace ingot {

/// The files of an earlier bundle that the new one does not overwrite, and that would otherwise be
/// used with its header.
static std::vector<std::string> findStaleFiles(StringRef stem, ArrayRef<std::string> suffixes) {
  std::vector<std::string> paths;
  const std::vector<StringRef> allSuffixes = getAllBundleSuffixes();
  for (StringRef suffix : llvm::reverse(allSuffixes))
    if (std::string path = (stem + suffix).str();
        !llvm::is_contained(suffixes, suffix) &&
        isFileOfKind(path, getBundleFileKind(stem, suffix)))
      paths.push_back(std::move(path));
  return paths;
}

static void addOutputs(FileAccessPlan &plan, const std::string &stem,
                       ArrayRef<std::string> suffixes) {
  const std::string role = formatOption("emit-bundle");
  for (const std::string &suffix : suffixes)
    plan.addOutput(stem + suffix, role, getBundleFileKind(stem, suffix));
  for (const std::string &path : findStaleFiles(stem, suffixes))
    plan.addRemoval(path, "a file of the earlier bundle");
}

void addBundleOutputs(FileAccessPlan &plan, StringRef directory, const BundleOptions &options) {
  std::vector<std::string> suffixes = {".o", ".h"};
  if (options.withAssembly)
    suffixes.emplace_back(".s");
  if (options.withSharedLibrary)
    suffixes.emplace_back(".so");
  if (options.api != BundleApi::Ingot)
    suffixes.emplace_back(".weights.bin");
  if (options.api == BundleApi::GlowStatic)
    suffixes.emplace_back(".weights.txt");
  addOutputs(plan, joinPath(directory, toIdentifier(options.name)), suffixes);
}

std::vector<std::string> Bundle::suffixes() const {
  std::vector<std::string> result = {".o"};
  llvm::append_range(result, llvm::make_first_range(auxiliaryFiles));
  if (hasWeightsText)
    result.emplace_back(".weights.txt");
  return result;
}

Error Bundle::write(StringRef directory) const {
  ScopedLogStage stage("writing the bundle");
  const std::string stem = joinPath(directory, name);
  FileAccessPlan plan;
  plan.addInputs(modelFilePaths, "the model");
  addOutputs(plan, stem, suffixes());
  INGOT_TRY(plan.check());

  OutputFiles files;
  for (const std::string &suffix : suffixes())
    INGOT_TRY(files.add(stem + suffix, getBundleFileKind(stem, suffix), [&](raw_ostream &out) {
      if (suffix == ".weights.txt")
        printWeightsAsText(out, auxiliaryFiles.at(".weights.bin"));
      else
        out << (suffix == ".o" ? llvm::toStringRef(object.bytes) : auxiliaryFiles.at(suffix));
    }));
  for (const std::string &path : findStaleFiles(stem, suffixes()))
    if (std::error_code failure = llvm::sys::fs::remove(path))
      return makeError("cannot remove '{0}', a file of the earlier bundle: {1}; delete it", path,
                       failure.message());
  return files.commit();
}

} // namespace ingot
