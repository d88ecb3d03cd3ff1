#include "Common/Compositions/Random.h"

#include <array>
#include <numbers>

namespace ingot::importer::compose {
namespace {

using enum ElemType;

/// Two U32 words, the low one first.
using Block = std::array<Expr, 2>;

Block splitWords(const Expr &x) { return {cast(x, U32), cast(shiftRight(cast(x, U64), 32), U32)}; }

Block applyThreefry(const Block &key, const Block &counter) {
  constexpr int roundCount = 20, roundsPerInjection = 4;
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t keyParity = 0x1BD11BDA;
  const std::array schedule = {key[0], key[1], key[0] ^ key[1] ^ keyParity};
  Expr low = counter[0] + key[0], high = counter[1] + key[1];
  for (int round = 1; round <= roundCount; ++round) {
    const int rotation = rotations[(round - 1) % rotations.size()];
    low = low + high;
    high = (shiftLeft(high, rotation) | shiftRight(high, 32 - rotation)) ^ low;
    if (round % roundsPerInjection == 0) {
      const int injection = round / roundsPerInjection;
      low = low + schedule[injection % 3];
      high = high + (schedule[(injection + 1) % 3] + injection);
    }
  }
  return {low, high};
}

/// Applies `transform` to the block whose counter is each element's index.
Node *mapRandomBlocks(Builder &b, Node *key, ShapeRef shape,
                      function_ref<Expr(const Block &)> transform) {
  if (Error error = checkShape(shape))
    return b.fail(std::move(error));
  const int64_t count = countElements(shape);
  const Block counter = count <= INT32_MAX ? Block{cast(Expr::index(0, I32), U32), Expr(U32, 0)}
                                           : splitWords(Expr::index(0));
  const Expr body = transform(applyThreefry(splitWords(Expr::operand(0, U64)), counter));
  return b.reshape(b.map(key, body, {count}), shape);
}

/// The leading `bitCount` bits of a word, as a fraction in [0, 1). `bitCount` is at most 31.
Expr convertToFraction(const Expr &word, int bitCount, ElemType type) {
  return cast(cast(shiftRight(word, 32 - bitCount), I32), type) *
         (1.0 / static_cast<double>(int64_t{1} << bitCount));
}

} // namespace

Node *deriveRandomKey(Builder &b, Node *key, Node *streamId) {
  return b.map(key, streamId, [](const Expr &parent, const Expr &id) {
    const auto [low, high] = applyThreefry(splitWords(parent), splitWords(id));
    return cast(low, U64) | shiftLeft(cast(high, U64), 32);
  });
}

Node *buildUniform(Builder &b, Node *key, ShapeRef shape, ElemType type) {
  // Each value has as many bits as the type's significand, so none rounds up to 1.
  return mapRandomBlocks(b, key, shape, [&](const Block &words) {
    if (type == F32)
      return convertToFraction(words[0], 24, F32);
    return convertToFraction(words[0], 27, F64) + convertToFraction(words[1], 26, F64) * 0x1p-27;
  });
}

Node *buildNormal(Builder &b, Node *key, ShapeRef shape, ElemType type) {
  // The Box-Muller transform. The offset of half a step keeps the logarithm finite.
  return mapRandomBlocks(b, key, shape, [&](const Block &words) {
    const Expr radius = sqrt(abs(log(convertToFraction(words[0], 31, type) + 0x1p-32) * 2));
    return radius * cos(convertToFraction(words[1], 31, type) * (2 * std::numbers::pi));
  });
}

} // namespace ingot::importer::compose
