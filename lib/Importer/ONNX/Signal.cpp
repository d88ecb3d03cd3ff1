// Fourier transforms, windows and mel filters. A complex tensor has a last axis of 2.
#include "Common/Limits.h"
#include "Operators.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

/// Up to this length, one matrix product is faster than a factorization.
constexpr int64_t maxDirectLength = 256;

/// cos(2 pi (turn / period + quarters / 4)) in F64, with exact zeros.
Expr buildCosine(const Expr &turn, int64_t period, const Expr &quarters) {
  Expr phase = abs(turn * 4 + quarters * period) % (4 * period);
  return select(equal(phase % (2 * period), period), 0,
                cos(cast(phase, F64) * (std::numbers::pi / 2 / period)));
}

/// Transforms the rows of [rows, length, 1 or 2] tensors, without scaling.
class Fourier {
public:
  Fourier(Builder &b, ElemType type, bool inverse) : b(b), type(type), sign(inverse ? 1 : -1) {}

  /// The first `bins` frequencies.
  Node *transform(Node *x, int64_t bins) const {
    const int64_t length = x->dim(1);
    if (length <= maxDirectLength)
      return transformByMatrix(x, bins);
    auto factor = static_cast<int64_t>(std::sqrt(length));
    while (length % factor != 0)
      --factor;
    return b.slice(factor > 1 ? transformByFactors(x, factor) : transformByConvolution(x), 1, 0,
                   bins);
  }

private:
  /// The complex numbers exp(sign 2 pi i turn / period), where `turn` is a function of the index.
  Node *buildRootsOfUnity(Shape shape, const Expr &turn, int64_t period) const {
    Expr part = Expr::index(std::ssize(shape));
    shape.push_back(2);
    return b.map(ArrayRef<Node *>(), cast(buildCosine(turn * sign, period, -part), type), shape);
  }

  Node *multiply(Node *x, Node *y) const {
    auto part = [&](Node *z, int64_t index) { return b.slice(z, -1, index, 1); };
    if (x->dim(-1) == 1)
      return b.apply(ScalarOp::Mul, {x, y});
    Node *rotated = b.concat({b.apply(ScalarOp::Neg, part(y, 1)), part(y, 0)}, -1);
    return b.map(std::array{part(x, 0), y, part(x, 1), rotated},
                 [](const Expr &real, const Expr &z, const Expr &imaginary, const Expr &iz) {
                   return mulAdd(real, z, imaginary * iz);
                 });
  }

  Node *transformByMatrix(Node *x, int64_t bins) const {
    // Its axes are the time, the input's part, the frequency and the output's part.
    Expr entry = buildCosine(Expr::index(0) * Expr::index(2) * sign, x->dim(1),
                             Expr::index(1) - Expr::index(3));
    Node *matrix = b.map(ArrayRef<Node *>(), cast(entry, type), {x->dim(1), x->dim(2), bins, 2});
    return b.reshape(b.matMul(flatten(b, x, 1), flatten(b, matrix, 2)), {x->dim(0), bins, 2});
  }

  /// Cooley and Tukey: as a matrix, transform the columns, rotate, and transform the rows.
  Node *transformByFactors(Node *x, int64_t height) const {
    const int64_t rows = x->dim(0), length = x->dim(1), width = length / height;
    auto swapAxes = [&](Node *matrices) { return b.transpose(matrices, {0, 2, 1, 3}); };
    auto transformInner = [&](Node *matrices) {
      Node *all = reshapeAxes(b, matrices, 0, 2, {rows * matrices->dim(1)});
      return reshapeAxes(b, transform(all, all->dim(1)), 0, 1, {rows, matrices->dim(1)});
    };
    Node *columns = transformInner(swapAxes(reshapeAxes(b, x, 1, 1, {height, width})));
    columns = multiply(columns,
                       buildRootsOfUnity({width, height}, Expr::index(0) * Expr::index(1), length));
    return b.reshape(swapAxes(transformInner(swapAxes(columns))), {rows, length, 2});
  }

  /// Bluestein: a transform of prime length is a convolution with a chirp, of any longer length.
  Node *transformByConvolution(Node *x) const {
    const int64_t length = x->dim(1), padded = std::bit_ceil<uint64_t>(2 * length - 1);
    Expr time = Expr::index(0), distance = minimum(time, padded - time);
    Node *chirp = buildRootsOfUnity({length}, time * time, 2 * length);
    Node *filter = unsqueeze(b, buildRootsOfUnity({padded}, -distance * distance, 2 * length), 0);
    Node *signal = b.pad(multiply(x, chirp), {0, 0, 0}, {0, padded - length, 0}, Scalar());
    Node *spectrum = multiply(transform(signal, padded), transform(filter, padded));
    Node *convolved = Fourier(b, type, sign < 0).transform(spectrum, length);
    return multiply(convolved, b.map(chirp, [&](const Expr &z) { return z / padded; }));
  }

  Builder &b;
  ElemType type;
  int64_t sign;
};

bool checkLength(NodeContext &c, int64_t length, StringRef description) {
  return c.require(length >= 1 && length <= limits::maxTableEntries,
                   "{0} is {1}, but must be from 1 to {2}", description, length,
                   limits::maxTableEntries);
}

bool checkSignal(NodeContext &c, const Node *x) {
  return c.require(isFloat(x->elem()) && x->rank() >= 2 && (x->dim(-1) == 1 || x->dim(-1) == 2),
                   "the signal {0} must be of floats, with a last axis of 1 or 2", x->type());
}

/// Transforms along the last axis but one.
Node *transformSignals(Builder &b, Node *x, int64_t bins, bool inverse) {
  const int64_t axis = x->rank() - 2;
  if (b.failed())
    return x;
  Node *rows = reshapeAxes(b, x, 0, axis, {multiplyExtents(x, 0, axis)});
  return b.reshape(Fourier(b, x->elem(), inverse).transform(rows, bins),
                   spliceShape(x->shape(), axis, 2, {bins, 2}));
}

/// Truncates the signals to `length`, or extends them with zeros.
Node *resizeSignal(Builder &b, Node *x, int64_t length) {
  Shape zeros(x->rank(), 0);
  return pad(b, x, zeros, spliceShape(zeros, x->rank() - 2, 1, {length - x->dim(-2)}),
             PadMode::Constant);
}

/// The whole spectrum of a real signal, whose upper half mirrors and conjugates the lower.
Node *expandSpectrum(Builder &b, Node *half, int64_t length) {
  half = resizeSignal(b, half, length / 2 + 1);
  const int64_t missing = (length - 1) / 2;
  Node *upper = b.map(b.slice(half, -2, missing, missing, -1), [&](const Expr &z) {
    return select(equal(Expr::index(half->rank() - 1), 0), z, -z);
  });
  return b.concat({half, upper}, -2);
}

void importDft(NodeContext &c) {
  Node *x = c.getOperand(0);
  const bool inverse = c.getBoolAttribute("inverse"), oneSided = c.getBoolAttribute("onesided"),
             toReal = inverse && oneSided;
  int64_t axis = c.getOpset() < 20 ? c.getIntAttribute("axis", 1) : -2;
  if (c.getOpset() >= 20 && c.hasOperand(2))
    axis = c.getScalarOperand(2).asInt();
  axis = c.resolveAxis(axis, x->rank());
  int64_t length = toReal ? 2 * (x->dim(axis) - 1) : x->dim(axis);
  if (c.hasOperand(1))
    length = c.getScalarOperand(1).asInt();
  c.require(axis != x->rank() - 1, "the last axis holds the parts of a complex number");
  if (!checkSignal(c, x) || !checkLength(c, length, "the length"))
    return;
  x = moveAxis(c, x, axis, -2);
  x = toReal ? expandSpectrum(c, x, length) : resizeSignal(c, x, length);
  Node *y = transformSignals(c, x, oneSided && !inverse ? length / 2 + 1 : length, inverse);
  if (toReal)
    y = c.slice(y, -1, 0, 1);
  if (inverse)
    y = c.map(y, [&](const Expr &sum) { return sum / length; });
  c.setResult(moveAxis(c, y, -2, axis));
}

void importStft(NodeContext &c) {
  Node *x = c.getOperand(0), *window = c.getOptionalOperand(2);
  if (x->rank() == 2)
    x = unsqueeze(c, x, 2);
  const int64_t hop = c.getScalarOperand(1).asInt();
  int64_t length = window ? window->size() : x->dim(1);
  if (c.hasOperand(3) && !window)
    length = c.getScalarOperand(3).asInt();
  else if (c.hasOperand(3))
    c.require(c.getScalarOperand(3).asInt() == length, "frame_length is not the window's length");
  c.requireRank(x, 3, "the signal");
  c.require(length <= x->dim(1), "the signal {0} is shorter than a frame", x->type());
  if (!checkSignal(c, x) || !checkLength(c, hop, "frame_step") ||
      !checkLength(c, length, "frame_length"))
    return;
  Node *frames = c.view(x, {x->dim(0), (x->dim(1) - length) / hop + 1, length, x->dim(2)},
                        {{0, 0, 0}, {0, 1, 1, 2}, {1, hop, 1, 1}});
  if (window)
    frames = c.apply(ScalarOp::Mul, {frames, c.reshape(window, {length, 1})});
  c.setResult(transformSignals(
      c, frames, c.getBoolAttribute("onesided", true) ? length / 2 + 1 : length, false));
}

/// The sum of `weights[k] * cos(2 pi k n / period)`.
void setCosineWindowResult(NodeContext &c, ArrayRef<double> weights) {
  const int64_t size = c.getScalarOperand(0).asInt();
  const int64_t period = c.getBoolAttribute("periodic", true) ? size : size - 1;
  Expr angle = cast(Expr::index(0), F64) * (2 * std::numbers::pi / period), sum(F64, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k)
    sum = sum + cos(angle * k) * weights[k];
  c.setResult(
      c.map(ArrayRef<Node *>(), cast(sum, readElemType(c, "output_datatype", F32)), {size}));
}

void importHammingWindow(NodeContext &c) {
  if (c.getOpset() < 29)
    return setCosineWindowResult(c, {25.0 / 46, -21.0 / 46});
  setCosineWindowResult(c,
                        {c.getFloatAttribute("alpha", 0.54F), -c.getFloatAttribute("beta", 0.46F)});
}

void importMelWeightMatrix(NodeContext &c) {
  const int64_t bands = c.getScalarOperand(0).asInt(), length = c.getScalarOperand(1).asInt();
  if (!checkLength(c, bands, "num_mel_bins") || !checkLength(c, length, "dft_length"))
    return;
  auto getDouble = [&](size_t index) { return c.cast(c.reshape(c.getOperand(index), {}), F64); };
  // The frequency bin of each corner of the triangles, evenly spaced in mels.
  Node *corners =
      c.map(std::array{getDouble(2), getDouble(3), getDouble(4)},
            [&](const Expr &rate, const Expr &lowest, const Expr &highest) {
              Expr low = log(lowest / 700 + 1), step = (log(highest / 700 + 1) - low) / (bands + 2);
              Expr hertz = select(equal(Expr::index(0), 0), lowest,
                                  (exp(cast(Expr::index(0), F64) * step + low) - 1) * 700);
              return floor(hertz * (length + 1) / rate);
            },
            {bands + 2});
  auto corner = [&](int64_t index) { return c.slice(corners, 0, index, bands); };
  c.setResultWithoutCast(0, c.map(std::array{corner(0), corner(1), corner(2)},
                                  [&](const Expr &left, const Expr &peak, const Expr &right) {
                                    Expr bin = cast(Expr::index(0), F64);
                                    Expr slope = select(bin < peak, (bin - left) / (peak - left),
                                                        (right - bin) / (right - peak));
                                    return cast(select(equal(bin, peak), 1, maximum(slope, 0)),
                                                readElemType(c, "output_datatype", F32));
                                  },
                                  {length / 2 + 1, bands}));
}

} // namespace

ArrayRef<Operator> getSignalOperators() {
  static const Operator operators[] = {
      {"BlackmanWindow", 17, [](NodeContext &c) { setCosineWindowResult(c, {0.42, -0.5, 0.08}); }},
      {"DFT", 17, importDft},
      {"HammingWindow", 17, importHammingWindow},
      {"HannWindow", 17, [](NodeContext &c) { setCosineWindowResult(c, {0.5, -0.5}); }},
      {"MelWeightMatrix", 17, importMelWeightMatrix},
      {"STFT", 17, importStft},
  };
  return operators;
}

} // namespace ingot::importer::onnx
