// Pack and Unpack. A group of codes forms one integer in a given radix, and those integers form a
// bit stream.
#include "Common/Compositions/Packing.h"
#include "Operators.h"

#include "llvm/Support/MathExtras.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

struct Encoding {
  int64_t radix = 2;
  /// The value of a 1 in each digit of a group.
  Shape digitWeights = {1};
  int64_t groupBits = 1;

  int64_t getGroupSize() const { return std::ssize(digitWeights); }
  int64_t countWords(int64_t codeCount, int64_t wordBits) const {
    return ceilDiv(ceilDiv(codeCount, getGroupSize()) * groupBits, wordBits);
  }
};

Encoding readEncoding(NodeContext &c) {
  if (c.hasAttribute("bits")) {
    const int64_t bits = c.getIntAttribute("bits");
    c.require(!c.hasAttribute("radix") && !c.hasAttribute("group_size"),
              "attribute 'bits' excludes 'radix' and 'group_size'");
    if (!c.require(bits >= 1 && bits <= 8, "bits is {0}, but must be from 1 to 8", bits))
      return {};
    return {.radix = int64_t{1} << bits, .groupBits = bits};
  }
  const int64_t radix = c.getIntAttribute("radix"), groupSize = c.getIntAttribute("group_size");
  c.require(radix >= 2 && radix <= 256 && groupSize >= 1,
            "radix {0} must be from 2 to 256, and group_size {1} positive", radix, groupSize);
  Shape digitWeights;
  int64_t valueCount = 1;
  while (!c.failed() && std::ssize(digitWeights) < groupSize) {
    digitWeights.push_back(valueCount);
    c.require(!llvm::MulOverflow(valueCount, radix, valueCount),
              "radix {0} to the power of group_size {1} exceeds int64", radix, groupSize);
  }
  return c.failed() ? Encoding() : Encoding{radix, digitWeights, llvm::Log2_64_Ceil(valueCount)};
}

int64_t getWordBits(NodeContext &c, ElemType type) {
  c.require(type == U8 || type == U32, "the packed type must be u8 or u32, not {0}", type);
  return 8 * getByteSize(type);
}

void importPack(NodeContext &c) {
  Node *codes = c.getOperand(0);
  const int64_t axis = c.getAxisAttribute(codes->rank(), -1), codeCount = codes->dim(axis);
  const Encoding encoding = readEncoding(c);
  const ElemType wordType = readElemType(c, "output_type", U8);
  const int64_t wordBits = getWordBits(c, wordType), groupSize = encoding.getGroupSize();
  if (!c.require(codes->elem() == U8, "the codes must be u8, not {0}", codes->elem()))
    return;
  Node *groups = moveAxis(c, codes, axis, -1);
  if (groupSize > 1) {
    const int64_t lastAxis = groups->rank() - 1, groupCount = ceilDiv(codeCount, groupSize);
    const Shape zeros(groups->rank(), 0);
    groups = c.pad(groups, zeros,
                   spliceShape(zeros, lastAxis, 1, {groupCount * groupSize - codeCount}), {});
    Node *terms =
        c.map(reshapeAxes(c, groups, lastAxis, 1, {groupCount, groupSize}),
              makeIntVector(c, encoding.digitWeights),
              [](const Expr &digit, const Expr &weight) { return cast(digit, I64) * weight; });
    groups = squeeze(c, c.reduce(terms, ReductionKind::Sum, {-1}), -1);
  }
  Node *words =
      repackBits(c, groups, encoding.groupBits, wordBits, encoding.countWords(codeCount, wordBits));
  c.setResult(moveAxis(c, c.cast(words, wordType), -1, axis));
}

void importUnpack(NodeContext &c) {
  Node *words = c.getOperand(0);
  const int64_t axis = c.getAxisAttribute(words->rank(), -1);
  const int64_t codeCount = c.getScalarOperand(1).asInt();
  const Encoding encoding = readEncoding(c);
  const int64_t wordBits = getWordBits(c, words->elem()), groupSize = encoding.getGroupSize();
  if (!c.require(codeCount >= 0 && codeCount <= maxTensorElements &&
                     encoding.countWords(codeCount, wordBits) == words->dim(axis),
                 "axis {0} of {1} does not hold {2} codes", axis, words->type(), codeCount))
    return;
  const int64_t groupCount = ceilDiv(codeCount, groupSize);
  Node *codes =
      repackBits(c, moveAxis(c, words, axis, -1), wordBits, encoding.groupBits, groupCount);
  if (groupSize > 1) {
    Node *digits = c.map(unsqueeze(c, codes, -1), makeIntVector(c, encoding.digitWeights),
                         [&](const Expr &group, const Expr &weight) {
                           return cast(cast(group, I64) / weight % encoding.radix, U8);
                         });
    codes = c.slice(reshapeAxes(c, digits, words->rank() - 1, 2, {groupCount * groupSize}), -1, 0,
                    codeCount);
  }
  c.setResult(moveAxis(c, c.cast(codes, U8), -1, axis));
}

} // namespace

ArrayRef<Operator> getPackingOperators() {
  static const Operator operators[] = {
      {"DequantizePacked", 29, importDequantizePacked, WidensHalves,
       "Not the `iq1`, `iq2` and `iq3` formats. Constant weights are stored dequantized"},
      {"Pack", 29, importPack},
      {"Unpack", 29, importUnpack},
  };
  return operators;
}

} // namespace ingot::importer::onnx
