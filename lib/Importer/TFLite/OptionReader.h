// Converts an operator's options to attributes.
#pragma once

#include "Common/SourceModel.h"
#include "Schema.h"

namespace ingot::importer::tflite {

/// One attribute for each field that the file stores and tflite.fbs names.
Attributes readBuiltinOptions(const schema::Operator &op);
/// One attribute for each number in a FlexBuffer map.
Expected<Attributes> readCustomOptions(const schema::Operator &op);

} // namespace ingot::importer::tflite
