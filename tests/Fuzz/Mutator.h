// Mutates protobuf messages field by field. Most changes to their bytes would not even parse.
#pragma once

#include <string>

namespace google::protobuf {
class Message;
} // namespace google::protobuf

namespace ingot::fuzz {

/// `bytes` with a few fields changed, or occasionally a few bytes. `scratch` gives the message
/// type.
std::string mutateMessage(google::protobuf::Message &scratch, std::string bytes, unsigned seed);

/// Stores a mutation as libFuzzer expects, unless it is too long. Returns the input's size.
inline size_t storeMutation(const std::string &mutated, char *bytes, size_t size, size_t maxSize) {
  return mutated.size() <= maxSize ? mutated.copy(bytes, maxSize) : size;
}

} // namespace ingot::fuzz
