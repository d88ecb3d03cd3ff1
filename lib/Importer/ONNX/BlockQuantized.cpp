// ONNX Runtime's operators on weights of 2 to 8 bits, quantized in blocks along their last axis.
#include "Common/Compositions/Indexing.h"
#include "Common/Compositions/Matrices.h"
#include "Common/Compositions/Packing.h"
#include "Operators.h"

namespace ingot::importer::onnx {
namespace {

using namespace compose;

struct BlockEncoding {
  int64_t bits, blockSize;
};

BlockEncoding readEncoding(NodeContext &c, std::optional<int64_t> defaultBlockSize) {
  const int64_t bits = c.getIntAttribute("bits", 4);
  const int64_t blockSize = c.getIntAttribute("block_size", defaultBlockSize);
  c.require(bits == 2 || bits == 4 || bits == 8, "bits is {0}, but must be 2, 4 or 8", bits);
  c.require(blockSize >= 1 && blockSize <= INT32_MAX, "block_size cannot be {0}", blockSize);
  return c.failed() ? BlockEncoding{8, 1} : BlockEncoding{bits, blockSize};
}

/// The first `count` values of each row of `packed` [rows, bytes]. `scales` is [rows, blocks].
/// `zeroPoints` is null, or packed like the values, or floats like the scales.
Node *dequantizeRows(NodeContext &c, Node *packed, Node *scales, Node *zeroPoints, int64_t count,
                     BlockEncoding encoding) {
  const auto [bits, blockSize] = encoding;
  const int64_t blockCount = ceilDiv(count, blockSize);
  auto unpack = [&](Node *bytes, int64_t validCount, int64_t paddedCount) {
    c.require(bytes->elem() == ElemType::U8 && bytes->dim(1) >= ceilDiv(validCount * bits, 8),
              "the rows of {0} do not hold {1} values of {2} bits", bytes->type(), validCount,
              bits);
    return repackBits(c, bytes, 8, bits, paddedCount);
  };
  if (!c.require(scales->dim(1) == blockCount, "the scales {0} must have {1} blocks in each row",
                 scales->type(), blockCount))
    return packed;
  if (!zeroPoints)
    zeroPoints = c.fill({1, 1}, Scalar(ElemType::U8, 1 << (bits - 1)));
  else if (!isFloat(zeroPoints->elem()))
    zeroPoints = unpack(zeroPoints, blockCount, blockCount);
  Node *codes =
      reshapeAxes(c, unpack(packed, count, blockCount * blockSize), 1, 1, {blockCount, blockSize});
  Node *blocks = c.map(codes, unsqueeze(c, scales, 2), unsqueeze(c, zeroPoints, 2),
                       [](const Expr &code, const Expr &scale, const Expr &zeroPoint) {
                         return (cast(code, scale.type()) - cast(zeroPoint, scale.type())) * scale;
                       });
  return c.slice(flatten(c, blocks, 1), 1, 0, count);
}

void importMatMulNBits(NodeContext &c) {
  enum Operand : uint8_t { Input, Weights, Scales, ZeroPoints, GroupIndices, Bias };
  c.ignoreAttribute("accuracy_level"); // A lower bound on the precision, which float meets.
  c.require(!c.hasOperand(GroupIndices) && !c.getBoolAttribute("weight_prepacked"),
            "g_idx and weight_prepacked are not supported; export the model without them");
  const BlockEncoding encoding = readEncoding(c, std::nullopt);
  Node *x = c.getOperand(Input);
  const int64_t depth = c.getIntAttribute("K"), columnCount = c.getIntAttribute("N");
  if (!c.require(depth == x->dim(-1) && columnCount > 0,
                 "K = {0} and N = {1} do not fit the input {2}", depth, columnCount, x->type()))
    return;
  auto getRows = [&](Operand index) {
    Node *operand = c.getOptionalOperand(index);
    return operand ? c.reshape(operand, {columnCount, operand->size() / columnCount}) : nullptr;
  };
  if (!c.require(c.hasOperand(Weights) && c.hasOperand(Scales),
                 "its weights or scales are missing"))
    return;
  Node *packed = getRows(Weights), *scales = getRows(Scales), *zeroPoints = getRows(ZeroPoints);
  Node *weights =
      transposeMatrices(c, dequantizeRows(c, packed, scales, zeroPoints, depth, encoding));
  c.setResult(applyToMatrices(c, x, weights, [&](Node *left, Node *right) {
    return c.matMul(left, right, c.getOptionalOperand(Bias));
  }));
}

void importGatherBlockQuantized(NodeContext &c) {
  enum Operand : uint8_t { Data, Indices, Scales, ZeroPoints };
  Node *data = c.getOperand(Data), *indices = c.getOperand(Indices);
  const BlockEncoding encoding = readEncoding(c, 128);
  const int64_t rank = data->rank(), extent = data->dim(0);
  if (!c.require(rank >= 2 && c.getAxisAttribute(rank, 0, "gather_axis") == 0 &&
                     c.getAxisAttribute(rank, 1, "quantize_axis") == rank - 1,
                 "gather_axis must be the first axis of {0}, and quantize_axis the last",
                 data->type()))
    return;
  // An index that is out of range gives zeros.
  Node *isValid = c.map(indices, [&](const Expr &i) { return (i >= -extent) & (i < extent); });
  Node *validIndices = c.apply(ScalarOp::Select, {isValid, indices, c.scalar(indices->elem(), 0)});
  auto gatherRows = [&](Operand index) {
    return flatten(c, gather(c, c.getOperand(index), validIndices, 0), -1);
  };
  const int64_t count = data->dim(-1) * 8 / encoding.bits;
  Node *packed = gatherRows(Data), *scales = gatherRows(Scales);
  Node *rows =
      dequantizeRows(c, packed, scales, c.hasOperand(ZeroPoints) ? gatherRows(ZeroPoints) : nullptr,
                     count, encoding);
  Shape shape = spliceShape(data->shape(), 0, 1, indices->shape());
  shape.back() = count;
  c.setResult(c.map(alignAt(c, isValid, 0, std::ssize(shape)), c.reshape(rows, shape),
                    [](const Expr &valid, const Expr &x) { return select(valid, x, 0); }));
}

} // namespace

ArrayRef<Operator> getBlockQuantizedOperators() {
  static const Operator operators[] = {
      {"com.microsoft.GatherBlockQuantized", 1, importGatherBlockQuantized, WidensHalves,
       "Only uint8 data"},
      {"com.microsoft.MatMulNBits", 1, importMatMulNBits, WidensHalves,
       "The weights are stored dequantized. No `g_idx` or `weight_prepacked`"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
