// The generated accessors of tflite.fbs.
#pragma once

#include "ingot/Support/Error.h"
#include "ingot/Support/Shape.h"

#include "tflite_generated.h"

namespace ingot::importer::tflite {

/// An absent vector is empty.
template <typename T> size_t getSize(const flatbuffers::Vector<T> *vector) {
  return vector ? vector->size() : 0;
}

inline Shape readInts(const flatbuffers::Vector<int32_t> *vector) {
  return vector ? Shape(vector->begin(), vector->end()) : Shape();
}

/// `description` names the kind of element in the error for an `index` that is out of range.
template <typename T>
Expected<const T *> getTable(const flatbuffers::Vector<flatbuffers::Offset<T>> *vector,
                             int64_t index, StringRef description) {
  if (index < 0 || index >= getSize(vector))
    return makeError("the file is corrupt: it refers to {0} {1}, but has {2}", description, index,
                     getSize(vector));
  return vector->Get(index);
}

} // namespace ingot::importer::tflite
