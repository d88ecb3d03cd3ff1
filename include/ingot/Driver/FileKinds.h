// How each kind of output is recognized, so that a new output replaces only an earlier one.
#pragma once

#include "ingot/Support/Files.h"

namespace ingot {

FileKind getProfileFileKind();
FileKind getTuningHistoryFileKind();
/// HTML or JSON.
FileKind getReportFileKind();
FileKind getExportedModelFileKind();
FileKind getDotFileKind();

} // namespace ingot
