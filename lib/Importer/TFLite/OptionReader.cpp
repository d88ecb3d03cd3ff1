#include "OptionReader.h"

#include <flatbuffers/flexbuffers.h>

namespace ingot::importer::tflite {
namespace {

/// Null if tflite.fbs does not declare the options' table.
const flatbuffers::TypeTable *findOptionsLayout(schema::BuiltinOptions type) {
  const flatbuffers::TypeTable &members = *schema::BuiltinOptionsTypeTable();
  // Member 0 is NONE.
  for (size_t index = 1; index < members.num_elems; ++index)
    if (members.values[index] == static_cast<int64_t>(type))
      return members.type_refs[members.type_codes[index].sequence_ref]();
  return nullptr;
}

Attribute readField(const flatbuffers::Table &table, flatbuffers::voffset_t offset,
                    flatbuffers::TypeCode code) {
  if (code.is_repeating && code.base_type == flatbuffers::ET_INT)
    return readInts(table.GetPointer<const flatbuffers::Vector<int32_t> *>(offset));
  if (code.is_repeating)
    return UnsupportedReason{"it is not supported"};
  if (code.base_type == flatbuffers::ET_FLOAT)
    return double{table.GetField<float>(offset, 0)};
  if (code.base_type == flatbuffers::ET_INT)
    return int64_t{table.GetField<int32_t>(offset, 0)};
  return int64_t{table.GetField<uint8_t>(offset, 0)};
}

} // namespace

Attributes readBuiltinOptions(const schema::Operator &op) {
  const flatbuffers::TypeTable *layout = findOptionsLayout(op.builtin_options_type());
  if (!layout || !op.builtin_options())
    return {};
  const auto &table = *static_cast<const flatbuffers::Table *>(op.builtin_options());
  Attributes attributes;
  for (size_t index = 0; index < layout->num_elems; ++index) {
    const flatbuffers::voffset_t offset = flatbuffers::FieldIndexToOffset(index);
    if (!StringRef(layout->names[index]).starts_with("unused_") && table.CheckField(offset))
      attributes[layout->names[index]] = readField(table, offset, layout->type_codes[index]);
  }
  return attributes;
}

Expected<Attributes> readCustomOptions(const schema::Operator &op) {
  // The copy is aligned for the widest scalar, which the vector in the file need not be.
  std::vector<uint8_t> bytes, reuseTracker;
  if (op.custom_options())
    bytes.assign(op.custom_options()->begin(), op.custom_options()->end());
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &reuseTracker) ||
      !flexbuffers::GetRoot(bytes).IsMap())
    return makeError("the file is corrupt: the custom options are not a FlexBuffer map");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  Attributes attributes;
  for (size_t index = 0; index < keys.size(); ++index)
    if (const flexbuffers::Reference value = map.Values()[index];
        value.IsNumeric() || value.IsBool())
      attributes[keys[index].AsKey()] = value.AsDouble();
  return attributes;
}

} // namespace ingot::importer::tflite
