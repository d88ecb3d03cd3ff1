// DequantizePacked: GGUF's block formats. Each block is one row, and each field of a block is a
// range of columns.
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

/// Reads the fields of U8 [blocks, bytes] as [blocks, values] tensors. Offsets count bytes.
class BlockReader {
public:
  BlockReader(Builder &b, Node *blocks) : b(b), blocks(blocks) {}

  Node *readBytes(int64_t offset, int64_t count) const { return b.slice(blocks, 1, offset, count); }
  Node *readInt8s(int64_t offset, int64_t count) const {
    return b.cast(readBytes(offset, count), I8);
  }

  /// One little-endian F16 or F32.
  Node *readFloat(int64_t offset, ElemType type = F16) const {
    const ElemType bitsType = getIntegerType(getByteSize(type), false);
    SmallVector<Node *> bytes;
    Expr bits(bitsType, 0);
    for (int64_t i : getAllAxes(getByteSize(type))) {
      bytes.push_back(readBytes(offset + i, 1));
      bits = bits | shiftLeft(cast(Expr::operand(i, U8), bitsType), 8 * i);
    }
    return b.map(bytes, cast(bitCast(bits, type), F32));
  }

  /// Codes of `bits` each. Every run of `runLength` bytes gives the lowest code of each byte, then
  /// the next code of each byte, and so on.
  Node *readCodes(int64_t offset, int64_t byteCount, int64_t bits, int64_t runLength) const {
    return readPlanes(offset, byteCount, 8 / bits, runLength,
                      [&](const Expr &byte, const Expr &plane) {
                        return shiftRight(byte, plane * bits) & ((1 << bits) - 1);
                      });
  }

  /// Base-3 digits, stored as the leading digits of the fraction `byte / 256`.
  Node *readTrits(int64_t offset, int64_t byteCount, int64_t tritsPerByte) const {
    const Tensor powers = makeTable<uint8_t>([](int exponent) {
      return exponent < 5 ? static_cast<uint8_t>(std::lround(std::pow(3, exponent))) : 0;
    });
    return readPlanes(offset, byteCount, tritsPerByte, byteCount,
                      [&](const Expr &byte, const Expr &plane) {
                        return cast(cast(byte * Expr::lookup(powers, plane), I32) * 3 / 256, U8);
                      });
  }

  Node *joinBits(Node *low, Node *high, int64_t lowBits) const {
    return b.map(low, high,
                 [&](const Expr &l, const Expr &h) { return l | shiftLeft(h, lowBits); });
  }
  Node *subtractZeroPoint(Node *codes, int zeroPoint) const {
    return b.map(codes, [&](const Expr &code) { return cast(code, F32) - zeroPoint; });
  }
  Node *lookUp(Node *codes, function_ref<float(int code)> decode) const {
    return b.map(codes,
                 [&](const Expr &code) { return Expr::lookup(makeTable<float>(decode), code); });
  }

  /// `values` combined with `parameters`, each of which covers an equal run of the values.
  Node *apply(ScalarOp op, Node *values, Node *parameters) const {
    const int64_t runCount = parameters->dim(1);
    Node *runs = reshapeAxes(b, values, 1, 1, {runCount, values->dim(1) / runCount});
    return b.reshape(b.apply(op, {b.cast(runs, F32), unsqueeze(b, b.cast(parameters, F32), 2)}),
                     values->shape());
  }
  Node *scale(Node *values, Node *scales) const { return apply(ScalarOp::Mul, values, scales); }

  Builder &b;

private:
  template <typename T> static Tensor makeTable(function_ref<T(int)> getEntry) {
    Tensor table(getElemType<T>(), {256});
    for (auto [index, entry] : llvm::enumerate(table.mutableValues<T>()))
      entry = getEntry(static_cast<int>(index));
    return table;
  }

  Node *readPlanes(int64_t offset, int64_t byteCount, int64_t planeCount, int64_t runLength,
                   function_ref<Expr(const Expr &byte, const Expr &plane)> extract) const {
    const int64_t runCount = byteCount / runLength;
    Node *runs = reshapeAxes(b, readBytes(offset, byteCount), 1, 1, {runCount, 1, runLength});
    Node *planes = b.map(runs, extract(Expr::operand(0, U8), cast(Expr::index(2), U8)),
                         {blocks->dim(0), runCount, planeCount, runLength});
    return reshapeAxes(b, planes, 1, 3, {byteCount * planeCount});
  }

  Node *blocks;
};

float decodeNonlinear4(int code) {
  constexpr float values[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  return values[code % 16];
}

// GGUF doubles its E2M1 values and halves their scales.
float decodeDoubledE2M1(int code) {
  constexpr float magnitudes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return code % 16 > 8 ? -magnitudes[code % 8] : magnitudes[code % 8];
}

float decodeHalvedE8M0(int code) { return std::ldexp(1.0F, code - 128); }

float decodeHalvedE4M3(int code) {
  const int exponent = code / 8 % 16;
  const auto mantissa = static_cast<float>(code % 8);
  if (code == 127) // NaN.
    return 0;
  return exponent == 0 ? std::ldexp(mantissa, -10) : std::ldexp(8 + mantissa, exponent - 11);
}

/// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, an optional offset, optional fifth bits, and the low bits.
template <int Bits, bool HasOffset> Node *decodeSmallBlock(const BlockReader &r) {
  const int64_t start = HasOffset ? 4 : 2;
  Node *codes = r.readCodes(Bits == 5 ? start + 4 : start, 16, 4, 16);
  if (Bits == 5)
    codes = r.joinBits(codes, r.readCodes(start, 4, 1, 1), 4);
  if (HasOffset)
    return r.apply(ScalarOp::Add, r.scale(codes, r.readFloat(0)), r.readFloat(2));
  return r.scale(r.subtractZeroPoint(codes, 1 << (Bits - 1)), r.readFloat(0));
}

template <int Start, int Count, ElemType ScaleType> Node *decodeInt8Block(const BlockReader &r) {
  return r.scale(r.readInt8s(Start, Count), r.readFloat(0, ScaleType));
}

/// The K formats with a quantized scale and minimum for each sub-block. The two halves at
/// `factorOffset` scale those.
Node *scaleSubBlocks(const BlockReader &r, Node *codes, Node *scales, Node *minima,
                     int64_t factorOffset) {
  return r.apply(ScalarOp::Sub, r.scale(codes, r.scale(scales, r.readFloat(factorOffset))),
                 r.scale(minima, r.readFloat(factorOffset + 2)));
}

Node *decodeQ2K(const BlockReader &r) {
  Node *nibbles = r.readCodes(0, 16, 4, 16);
  return scaleSubBlocks(r, r.readCodes(16, 64, 2, 32), r.b.slice(nibbles, 1, 0, 16),
                        r.b.slice(nibbles, 1, 16, 16), 80);
}

Node *decodeQ3K(const BlockReader &r) {
  Node *codes = r.joinBits(r.readCodes(32, 64, 2, 32), r.readCodes(0, 32, 1, 32), 2);
  Node *scales = r.joinBits(r.readCodes(96, 8, 4, 8), r.readCodes(104, 4, 2, 4), 4);
  return r.scale(r.subtractZeroPoint(codes, 4),
                 r.scale(r.subtractZeroPoint(scales, 32), r.readFloat(108)));
}

template <int Bits> Node *decodeQ4KOrQ5K(const BlockReader &r) {
  // Eight 6-bit values: four in the low bits of four bytes, and four split between those bytes'
  // high bits and a nibble of the shared bytes 12 to 15.
  auto readSixBitValues = [&](int64_t field) {
    Node *bytes = r.readBytes(4 + 4 * field, 4);
    Node *lowBits = r.b.slice(r.readCodes(12, 4, 4, 4), 1, 4 * field, 4);
    Node *highBits = r.b.map(bytes, [](const Expr &byte) { return shiftRight(byte, 6); });
    return r.b.concat({r.b.map(bytes, [](const Expr &byte) { return byte & 63; }),
                       r.joinBits(lowBits, highBits, 4)},
                      1);
  };
  Node *codes = r.readCodes(Bits == 5 ? 48 : 16, 128, 4, 32);
  if (Bits == 5)
    codes = r.joinBits(codes, r.readCodes(16, 32, 1, 32), 4);
  Node *scales = readSixBitValues(0);
  return scaleSubBlocks(r, codes, scales, readSixBitValues(1), 0);
}

Node *decodeQ6K(const BlockReader &r) {
  Node *codes = r.joinBits(r.readCodes(0, 128, 4, 64), r.readCodes(128, 64, 2, 32), 4);
  return r.scale(r.subtractZeroPoint(codes, 32), r.scale(r.readInt8s(192, 16), r.readFloat(208)));
}

Node *decodeIq4Nl(const BlockReader &r) {
  return r.scale(r.lookUp(r.readCodes(2, 16, 4, 16), decodeNonlinear4), r.readFloat(0));
}

Node *decodeIq4Xs(const BlockReader &r) {
  Node *scales = r.joinBits(r.readCodes(4, 4, 4, 1), r.readCodes(2, 2, 2, 1), 4);
  return r.scale(r.lookUp(r.readCodes(8, 128, 4, 16), decodeNonlinear4),
                 r.scale(r.subtractZeroPoint(scales, 32), r.readFloat(0)));
}

Node *decodeTq1(const BlockReader &r) {
  Node *codes =
      r.b.concat({r.readTrits(0, 32, 5), r.readTrits(32, 16, 5), r.readTrits(48, 4, 4)}, 1);
  return r.scale(r.subtractZeroPoint(codes, 1), r.readFloat(52));
}

Node *decodeTq2(const BlockReader &r) {
  return r.scale(r.subtractZeroPoint(r.readCodes(0, 64, 2, 32), 1), r.readFloat(64));
}

Node *decodeMxfp4(const BlockReader &r) {
  return r.scale(r.lookUp(r.readCodes(1, 16, 4, 16), decodeDoubledE2M1),
                 r.lookUp(r.readBytes(0, 1), decodeHalvedE8M0));
}

Node *decodeNvfp4(const BlockReader &r) {
  return r.scale(r.lookUp(r.readCodes(4, 32, 4, 8), decodeDoubledE2M1),
                 r.lookUp(r.readBytes(0, 4), decodeHalvedE4M3));
}

Node *decodeQ1(const BlockReader &r) {
  Node *signs =
      r.b.map(r.readCodes(2, 16, 1, 1), [](const Expr &bit) { return cast(bit, F32) * 2 - 1; });
  return r.scale(signs, r.readFloat(0));
}

Node *decodeQ2(const BlockReader &r) {
  return r.scale(r.subtractZeroPoint(r.readCodes(2, 16, 2, 1), 1), r.readFloat(0));
}

struct BlockFormat {
  int64_t elementCount, byteCount;
  Node *(*decode)(const BlockReader &);
};

} // namespace

void importDequantizePacked(NodeContext &c) {
  Node *x = c.getOperand(0);
  c.require(c.hasAttribute("format"), "attribute 'format' is missing");
  const auto format = c.getEnumAttribute<BlockFormat>(
      "format", {{"gguf:q4_0", {32, 18, decodeSmallBlock<4, false>}},
                 {"gguf:q4_1", {32, 20, decodeSmallBlock<4, true>}},
                 {"gguf:q5_0", {32, 22, decodeSmallBlock<5, false>}},
                 {"gguf:q5_1", {32, 24, decodeSmallBlock<5, true>}},
                 {"gguf:q8_0", {32, 34, decodeInt8Block<2, 32, F16>}},
                 {"gguf:q8_1", {32, 36, decodeInt8Block<4, 32, F16>}},
                 {"gguf:q2_k", {256, 84, decodeQ2K}},
                 {"gguf:q3_k", {256, 110, decodeQ3K}},
                 {"gguf:q4_k", {256, 144, decodeQ4KOrQ5K<4>}},
                 {"gguf:q5_k", {256, 176, decodeQ4KOrQ5K<5>}},
                 {"gguf:q6_k", {256, 210, decodeQ6K}},
                 {"gguf:q8_k", {256, 292, decodeInt8Block<4, 256, F32>}},
                 {"gguf:iq4_nl", {32, 18, decodeIq4Nl}},
                 {"gguf:iq4_xs", {256, 136, decodeIq4Xs}},
                 {"gguf:tq1_0", {256, 54, decodeTq1}},
                 {"gguf:tq2_0", {256, 66, decodeTq2}},
                 {"gguf:mxfp4", {32, 17, decodeMxfp4}},
                 {"gguf:nvfp4", {64, 36, decodeNvfp4}},
                 {"gguf:q1_0", {128, 18, decodeQ1}},
                 {"gguf:q2_0", {64, 18, decodeQ2}}});
  const Shape shape = c.getIntsAttribute("shape");
  const ElemType type = readElemType(c, "output_dtype", F32);
  if (!c.require(!shape.empty() && !llvm::errorToBool(checkShape(shape)) &&
                     shape.back() % format.elementCount == 0,
                 "the last axis of shape {0} must be a multiple of the block size, {1}",
                 toString(shape), format.elementCount))
    return;
  const int64_t blockCount = countElements(shape) / format.elementCount;
  const TensorType packedType = {U8, {blockCount * format.byteCount}};
  if (!c.require(x->type() == packedType, "the input must be {0}, but is {1}", packedType,
                 x->type()))
    return;
  Node *values = format.decode(BlockReader(c, c.reshape(x, {blockCount, format.byteCount})));
  c.setResult(c.cast(c.reshape(values, shape), type));
}

} // namespace ingot::importer::onnx
