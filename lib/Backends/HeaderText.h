// Text that the headers of Ingot's API and of Glow's share.
#pragma once

#include "ingot/Backends/BundleInterface.h"

namespace ingot {

/// Escapes text from a model or a user, so that it cannot end or extend a C comment.
std::string escapeComment(StringRef text);

/// Comment lines, each starting with " *", that give the tensor's name, type and encoding.
void printTensorComment(raw_ostream &out, const Twine &label, const BundleTensor &tensor);

/// `prefix`_SCALE and `prefix`_ZERO_POINT, if the tensor is quantized.
void printQuantizationMacros(raw_ostream &out, const Twine &prefix, const BundleTensor &tensor);

/// "int symbol(parameters)"
std::string formatPrototype(const Twine &symbol, const EntryPoint &entry);

/// The opening comment, the include guard and `extern "C"`, around what `printBody` prints.
void printHeaderFrame(raw_ostream &out, StringRef name, StringRef guard, const ObjectCode &object,
                      function_ref<void()> printBody);

} // namespace ingot
