// The user's options for generated code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

enum class OptimizeFor : uint8_t { Speed, Size };

/// Names are LLVM's. An empty field is inferred from the others, or else from the host.
struct TargetOptions {
  std::string triple;
  std::string cpu;
  /// Such as "+avx2" or "-avx512f".
  std::vector<std::string> features;
  /// "soft", "softfp" or "hard", as in GCC.
  std::string floatAbi;
  /// By default speed on hosted targets, and size on bare metal.
  std::optional<OptimizeFor> optimizeFor;
  /// By default, on hosted targets.
  std::optional<bool> positionIndependent;
};

} // namespace ingot
