#include "ingot/Support/FileAccessPlan.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

#include <map>

namespace ingot {

namespace fs = llvm::sys::fs;

/// The device and inode of a regular file, which all links to it share.
static std::optional<fs::UniqueID> getFileId(StringRef path) {
  fs::file_status status;
  if (fs::status(path, status) || !fs::is_regular_file(status))
    return std::nullopt;
  return status.getUniqueID();
}

/// Whether two outputs are one file, or one is a parent directory of the other. Any number of
/// outputs may go to a device or a pipe.
static bool doOutputsCollide(StringRef first, StringRef second) {
  if (fs::exists(first) && fs::exists(second))
    return getFileId(first) && getFileId(first) == getFileId(second);
  const std::string firstTarget = resolvePath(first) + "/";
  const std::string secondTarget = resolvePath(second) + "/";
  return firstTarget.starts_with(secondTarget) || secondTarget.starts_with(firstTarget);
}

void FileAccessPlan::addInput(StringRef path, const Twine &role) {
  if (!path.empty())
    inputs.push_back({path.str(), role.str()});
}

void FileAccessPlan::addInputs(ArrayRef<std::string> paths, const Twine &role) {
  for (const std::string &path : paths)
    addInput(path, role);
}

void FileAccessPlan::addOutput(StringRef path, const Twine &role, FileKind kind) {
  auto isRepeated = [&](const Output &output) {
    return output.path == path && output.role == role.str();
  };
  if (!path.empty() && llvm::none_of(outputs, isRepeated))
    outputs.push_back({path.str(), role.str(), std::move(kind)});
}

void FileAccessPlan::addRemoval(StringRef path, const Twine &role) {
  outputs.push_back({path.str(), role.str(), std::nullopt});
}

Error FileAccessPlan::checkOutputs(function_ref<bool(const Output &)> isSelected) const {
  const auto selected = llvm::make_filter_range(outputs, isSelected);
  std::map<fs::UniqueID, const Output *> existingOutputs;
  for (const Output &output : selected)
    if (std::optional<fs::UniqueID> id = getFileId(output.path))
      existingOutputs.emplace(*id, &output);

  for (const Input &input : existingOutputs.empty() ? ArrayRef<Input>() : ArrayRef(inputs)) {
    const std::optional<fs::UniqueID> id = getFileId(input.path);
    if (!id || !existingOutputs.contains(*id))
      continue;
    const Output &output = *existingOutputs.at(*id);
    return makeError("cannot {0} '{1}' ({2}): it is the same file as '{3}' ({4}), which this "
                     "command reads; choose another output path",
                     output.kind ? "write" : "remove", output.path, output.role, input.path,
                     input.role);
  }
  for (const Output &output : selected)
    for (const Output &other : outputs)
      if (&other != &output && doOutputsCollide(output.path, other.path))
        return makeError("'{0}' ({1}) and '{2}' ({3}) would overwrite each other; give each output "
                         "its own path",
                         output.path, output.role, other.path, other.role);
  for (const Output &output : selected) {
    if (!output.kind || !fs::exists(output.path))
      continue;
    INGOT_TRY(withContext(checkReplaceable(output.path, *output.kind), output.role));
    INGOT_TRY(withContext(checkWritableFile(output.path), output.role));
  }
  return Error::success();
}

Error FileAccessPlan::check() const {
  return checkOutputs([](const Output &) { return true; });
}

Error FileAccessPlan::checkOutput(StringRef path) const {
  return checkOutputs([&](const Output &output) { return output.path == path; });
}

std::vector<std::string> FileAccessPlan::getInputPaths() const {
  llvm::StringSet<> seen;
  std::vector<std::string> paths;
  for (const Input &input : inputs)
    if (seen.insert(input.path).second)
      paths.push_back(input.path);
  return paths;
}

} // namespace ingot
