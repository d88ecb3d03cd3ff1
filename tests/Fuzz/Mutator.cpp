#include "Mutator.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <cmath>
#include <random>

extern "C" size_t LLVMFuzzerMutate(char *bytes, size_t size, size_t maxSize);

namespace ingot::fuzz {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string mutateBytes(std::string bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
  return bytes;
}

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  size_t randomBelow(size_t count) { return random() % count; }

  void mutate(Message &root) {
    candidates.clear();
    collectFields(root);
    if (candidates.empty())
      return;
    auto [message, field] = candidates[randomBelow(candidates.size())];
    const auto *reflection = message->GetReflection();
    const int count = field->is_repeated() ? reflection->FieldSize(*message, field) : 0;
    if (randomBelow(field->cpp_type() == Field::CPPTYPE_MESSAGE ? 2 : 6) != 0)
      return setField(*message, field, count == 0 ? 0 : static_cast<int>(randomBelow(count + 1)),
                      count);
    if (count == 0)
      return reflection->ClearField(message, field);
    reflection->SwapElements(message, field, static_cast<int>(randomBelow(count)), count - 1);
    reflection->RemoveLast(message, field);
  }

private:
  void collectFields(Message &message) {
    const auto *reflection = message.GetReflection();
    std::vector<const Field *> fields;
    reflection->ListFields(message, &fields);
    for (const Field *field : fields) {
      // Numbers are where most faults are.
      const bool isNumber = field->cpp_type() < Field::CPPTYPE_STRING;
      candidates.insert(candidates.end(), isNumber ? 4 : 1, {&message, field});
      const int count = field->is_repeated() ? reflection->FieldSize(message, field) : 1;
      for (int i = 0; i < count && !isNumber; ++i) {
        if (field->cpp_type() == Field::CPPTYPE_MESSAGE)
          collectFields(field->is_repeated()
                            ? *reflection->MutableRepeatedMessage(&message, field, i)
                            : *reflection->MutableMessage(&message, field));
        else
          words.push_back(field->is_repeated() ? reflection->GetRepeatedString(message, field, i)
                                               : reflection->GetString(message, field));
      }
    }
  }

  int64_t randomInteger() {
    constexpr int64_t extremes[] = {0,         0,         -1,        1 << 16,          1 << 24,
                                    INT32_MAX, INT32_MIN, INT64_MAX, int64_t{1} << 33, INT64_MIN};
    return randomBelow(2) ? extremes[randomBelow(std::size(extremes))]
                          : static_cast<int64_t>(randomBelow(20)) - 4;
  }

  float randomFloat() {
    constexpr float extremes[] = {NAN, INFINITY, -INFINITY, 1e-30, 0.5};
    return randomBelow(2) ? extremes[randomBelow(std::size(extremes))]
                          : static_cast<float>(randomInteger());
  }

  std::string randomString() {
    std::string word = words.empty() ? "" : words[randomBelow(words.size())];
    return randomBelow(4) ? word : mutateBytes(word);
  }

  /// Sets a field, or element `index` of its `count`. The index past the end appends.
  void setField(Message &message, const Field *field, int index, int count) {
    const auto *reflection = message.GetReflection();
#define INGOT_SET(TYPE, VALUE)                                                                     \
  (!field->is_repeated() ? reflection->Set##TYPE(&message, field, VALUE)                           \
   : index < count       ? reflection->SetRepeated##TYPE(&message, field, index, VALUE)            \
                         : reflection->Add##TYPE(&message, field, VALUE))
    switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return INGOT_SET(Int32, static_cast<int32_t>(randomInteger()));
    case Field::CPPTYPE_INT64:
      return INGOT_SET(Int64, randomInteger());
    case Field::CPPTYPE_FLOAT:
      return INGOT_SET(Float, randomFloat());
    case Field::CPPTYPE_STRING:
      return INGOT_SET(String, randomString());
    case Field::CPPTYPE_MESSAGE:
      if (index < count)
        reflection->AddMessage(&message, field)
            ->CopyFrom(reflection->GetRepeatedMessage(message, field, index));
      return;
    default:
      return;
    }
#undef INGOT_SET
  }

  std::minstd_rand random;
  std::vector<std::pair<Message *, const Field *>> candidates;
  std::vector<std::string> words;
};

} // namespace

std::string mutateMessage(Message &scratch, std::string bytes, unsigned seed) {
  Mutator mutator(seed);
  if (mutator.randomBelow(10) == 0 || !scratch.ParseFromString(bytes))
    return mutateBytes(std::move(bytes));
  do
    mutator.mutate(scratch);
  while (mutator.randomBelow(3) == 0);
  return scratch.SerializeAsString();
}

} // namespace ingot::fuzz
