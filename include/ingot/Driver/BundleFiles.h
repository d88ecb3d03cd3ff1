// The files that writing a bundle creates, replaces and removes.
#pragma once

#include "ingot/Driver/Bundle.h"
#include "ingot/Support/FileAccessPlan.h"

namespace ingot {

/// Adds to `plan` what Bundle::write() will do in `directory`, so that it can be checked before
/// the bundle is compiled.
void addBundleOutputs(FileAccessPlan &plan, StringRef directory, const BundleOptions &options);

} // namespace ingot
