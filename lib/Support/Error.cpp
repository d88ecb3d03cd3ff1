#include "ingot/Support/Error.h"

namespace ingot {

static thread_local const CrashContext *innermostContext = nullptr;

Error withContext(Error error, const Twine &context) {
  if (!error)
    return error;
  return llvm::createStringError(context + ": " + llvm::toString(std::move(error)));
}

CrashContext::CrashContext(const Twine &description)
    : description(description.str()), outer(std::exchange(innermostContext, this)) {}

CrashContext::~CrashContext() { innermostContext = outer; }

void CrashContext::printAll(raw_ostream &out) {
  for (const CrashContext *context = innermostContext; context; context = context->outer)
    out << "  while " << context->description << '\n';
}

} // namespace ingot
