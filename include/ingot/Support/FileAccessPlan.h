// The files that one command reads, writes and removes, checked before it does any work.
#pragma once

#include "ingot/Support/Files.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// A `role` says in a message what a path is for, such as "the model". Empty paths are ignored.
class FileAccessPlan {
public:
  void addInput(StringRef path, const Twine &role);
  void addInputs(ArrayRef<std::string> paths, const Twine &role);
  void addOutput(StringRef path, const Twine &role, FileKind kind);
  /// For a stale output, which the caller has identified with isFileOfKind().
  void addRemoval(StringRef path, const Twine &role);

  /// Fails if an output or a removal is the same file as an input or as another output, under any
  /// name, or if an output would replace a file of another kind. Changes nothing.
  Error check() const;
  /// The same, for only the outputs at `path`.
  Error checkOutput(StringRef path) const;

  /// Each once, in the order of addInput().
  std::vector<std::string> getInputPaths() const;

private:
  struct Input {
    std::string path, role;
  };
  struct Output {
    std::string path, role;
    /// Absent for a removal.
    std::optional<FileKind> kind;
  };

  Error checkOutputs(function_ref<bool(const Output &)> isSelected) const;

  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

} // namespace ingot
