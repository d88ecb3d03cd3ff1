// User errors are llvm::Errors that gain context as they propagate. Internal bugs are assertions.
#pragma once

#include "ingot/Support/LLVM.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot {

/// An error whose message is an llvm::formatv string. Name the cause, then the remedy.
template <typename... Values> Error makeError(const char *format, Values &&...values) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Values>(values)...).str());
}

/// Prefixes the message of a failure with "context: ". Success passes through.
Error withContext(Error error, const Twine &context);

template <typename T> Expected<T> withContext(Expected<T> value, const Twine &context) {
  if (value)
    return value;
  return withContext(value.takeError(), context);
}

/// Describes the current operation, for the report of an internal failure.
class CrashContext {
public:
  explicit CrashContext(const Twine &description);
  ~CrashContext();
  CrashContext(const CrashContext &) = delete;
  CrashContext &operator=(const CrashContext &) = delete;

  /// Prints this thread's contexts, innermost first, as "  while ..." lines.
  static void printAll(raw_ostream &out);

private:
  std::string description;
  const CrashContext *outer;
};

namespace detail {
inline Error takeFailure(Error &error) { return std::move(error); }
template <typename T> Error takeFailure(Expected<T> &value) { return value.takeError(); }
inline void takeValue(Error &) {}
template <typename T> T takeValue(Expected<T> &value) { return std::move(*value); }
} // namespace detail

} // namespace ingot

/// Yields the value of an Expected (nothing for an Error), or returns its failure to the caller.
#define INGOT_TRY(...)                                                                             \
  ({                                                                                               \
    auto triedValue = (__VA_ARGS__);                                                               \
    if (::llvm::Error triedFailure = ::ingot::detail::takeFailure(triedValue))                     \
      return triedFailure;                                                                         \
    ::ingot::detail::takeValue(triedValue);                                                        \
  })
