// The part of a header that keeps code off a CPU that cannot run it. It is C in the header, and not
// code in the object, because it caches its result and on Arm must ask the operating system.
#pragma once

#include "HeaderText.h"

namespace ingot {

/// Prints the comment that precedes an entry point's declaration.
using CommentPrinter = function_ref<void(const EntryPoint &)>;

/// For a network with one variant: declares its entry points. If the object has a CPU check, a call
/// through these declarations returns -1 on a CPU that fails it.
void printCheckedEntryPoints(raw_ostream &out, const VariantInfo &variant, const ObjectCode &object,
                             CommentPrinter printComment);

/// For a bundle with several CPUs: a macro for each feature, and NAME_detect_cpu.
void printFeatureDetection(raw_ostream &out, StringRef bundleName, const ObjectCode &object);

/// NETWORK_select, which chooses among the network's variants, and entry points that call it.
void printDispatch(raw_ostream &out, StringRef bundleName, const BundleNetwork &network,
                   const ObjectCode &object, CommentPrinter printComment);

} // namespace ingot
