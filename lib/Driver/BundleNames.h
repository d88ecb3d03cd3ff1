// Keeps a bundle's header and functions from colliding with those of the platform.
#pragma once

#include "ingot/Driver/Bundle.h"

namespace ingot {

/// Fails if NAME.h would shadow a system header, or a function would collide with a keyword, with
/// the C library or with another of the bundle's symbols.
Error checkBundleNames(const BundleOptions &options);

} // namespace ingot
