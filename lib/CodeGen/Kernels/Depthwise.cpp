// Depthwise convolution, and others of small groups. Each lane is an output channel.
#include "InstructionSet.h"
#include "KernelEmitter.h"

#include <map>
#include <numeric>

namespace ingot {
namespace {

using enum algorithm::Depthwise::Axis;

class DepthwiseEmitter {
public:
  DepthwiseEmitter(KernelEmitter &e, const algorithm::Depthwise &plan)
      : e(e), plan(plan), dot(plan.dot), x(e.getView(OperandName::Input)) {}

  void emit() {
    const int64_t lines = e.shape[Lines], pixels = e.shape[Pixels], width = plan.getPanelWidth();
    auto forEachPixelTile = [&](auto body) {
      e.emitTiledLoop(0, pixels, pixels, plan.tilePixels, body);
    };
    auto forEachChannelPanel = [&](auto body) { e.forEachVector(e.shape[Channels], width, body); };
    e.forEachTask({e.shape[Images], ceilDiv(lines, plan.blockLines)}, [&](ArrayRef<Int> task) {
      auto emitTileAt = [&](Int line, Int pixel, int64_t count, Int channel, Lanes channels) {
        Int firstInput = channel / plan.groupOutputs * plan.groupInputs;
        Cursor input = e.getCursor(OperandName::Input).advance({task[0], line, pixel, firstInput}),
               weights = e.getCursor(OperandName::Weights).advance(0, channel / width);
        Cursors results = e.results.advance({task[0], line, pixel, channel});
        for (Cursor *cursor : {&input, &weights, &results.all.back()})
          cursor->address = e.instructions.pinBaseRegister(e, cursor->address);
        emitTile(input, weights, e.getCursor(OperandName::Bias).address + channel, results, count,
                 channels.active);
      };
      Int first = task[1] * plan.blockLines;
      if (plan.blockLines == 1)
        return forEachPixelTile([&](Int pixel, int64_t count) {
          forEachChannelPanel([&](Int channel, Lanes channels) {
            emitTileAt(first, pixel, count, channel, channels);
          });
        });
      forEachChannelPanel([&](Int channel, Lanes channels) {
        e.emitLoop(first, minimum(first + plan.blockLines, lines), [&](Int line) {
          forEachPixelTile(
              [&](Int pixel, int64_t count) { emitTileAt(line, pixel, count, channel, channels); });
        });
      });
    });
  }

private:
  /// One term of K for each output channel: the same member of each channel's group, in the same
  /// tap row.
  Vec loadTerm(const Address &top, int64_t term, int64_t channels) {
    const int64_t lanes = std::max(dot.lanes * dot.depth, plan.getPanelWidth());
    const Address row = top + term / plan.groupInputs * x.strides[TapRows];
    if (plan.groupInputs * plan.groupOutputs == 1)
      return e.load(row, {lanes, channels}, x.strides[Channels]);
    auto countInputs = [&](int64_t outputs) {
      return ceilDiv(outputs, plan.groupOutputs) * plan.groupInputs;
    };
    Vec inputs = e.load(row, {fitLanes(INT64_MAX, countInputs(lanes)).count, countInputs(channels)},
                        x.strides[Channels]);
    return e.shuffle(inputs, {}, lanes, [&](int64_t lane) {
      return lane / plan.groupOutputs * plan.groupInputs + term % plan.groupInputs;
    });
  }

  /// The inputs of one K iteration for each vector of channels: `count` terms, interleaved.
  SmallVector<Vec> loadColumn(const Address &top, int64_t firstTerm, int64_t count,
                              int64_t channels) {
    const int64_t lanes = dot.lanes * dot.depth, vectors = ceilDiv(channels, dot.lanes);
    SmallVector<Vec> taps;
    for (int64_t term = firstTerm; term < firstTerm + count; ++term)
      taps.push_back(loadTerm(top, term, channels));
    // The weights of missing terms are zero, so their inputs are arbitrary.
    taps.resize(dot.depth, taps.back());
    if (dot.depth == 1)
      return taps;
    bool fillsRegister =
        lanes * getByteSize(dot.input) == e.target.hardware.vectorBytes && dot.depth <= 4;
    SmallVector<Vec> interleaved =
        fillsRegister ? e.instructions.interleave(e, taps) : e.interleave(taps);
    interleaved.truncate(vectors);
    return interleaved;
  }

  void emitTile(const Cursor &input, const Cursor &weights, const Address &bias,
                const Cursors &results, int64_t pixels, int64_t channels) {
    const int64_t vectors = ceilDiv(channels, dot.lanes), lanes = dot.lanes * dot.depth;
    const int64_t terms = x.shape[TapRows] * plan.groupInputs, tapColumns = x.shape[TapColumns];
    SmallVector<SmallVector<Variable>> accumulators(pixels);
    auto initializePixel = [&](int64_t pixel) {
      for (int64_t vector = 0; vector < vectors; ++vector)
        accumulators[pixel].push_back(
            e.createVariable(e.load(bias + vector * dot.lanes, dot.lanes)));
    };
    // Each column of inputs is loaded once, for all the pixels whose windows hold it.
    std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> usesByOffset;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      for (int64_t tap = 0; tap < tapColumns; ++tap)
        usesByOffset[pixel * x.strides[Pixels] + tap * x.strides[TapColumns]].emplace_back(pixel,
                                                                                           tap);

    // A round is this many terms: a whole number of both K iterations and tap rows.
    const int64_t period = std::lcm(dot.depth, plan.groupInputs), rounds = ceilDiv(terms, period);
    auto emitIteration = [&](Int round, int64_t firstTerm, int64_t count, bool isLast) {
      Address top = e.instructions.pinBaseRegister(
          e, input.advance(TapRows, round * (period / plan.groupInputs)).address);
      Cursor iterationWeights =
          weights.advance(1, round * (period / dot.depth)).advance(1, firstTerm / dot.depth);
      auto loadWeights = [&](int64_t tap, int64_t vector) {
        return e.load(iterationWeights.advance(2, tap).address + vector * lanes, lanes);
      };
      SmallVector<Vec> heldWeights;
      for (int64_t tap = 0; tap < tapColumns && !dot.registers.iterationsPerInput; ++tap)
        for (int64_t vector = 0; vector < vectors; ++vector)
          heldWeights.push_back(loadWeights(tap, vector));
      auto getWeights = [&](int64_t tap, int64_t vector) {
        return heldWeights.empty() ? loadWeights(tap, vector) : heldWeights[tap * vectors + vector];
      };
      Shape remaining(pixels, tapColumns);
      std::vector<ResultRow> completedRows;
      for (const auto &[offset, uses] : usesByOffset) {
        SmallVector<Vec> column = loadColumn(top + offset, firstTerm, count, channels);
        for (auto [pixel, tap] : uses) {
          if (accumulators[pixel].empty())
            initializePixel(pixel);
          for (auto [vector, accumulator] : llvm::enumerate(accumulators[pixel]))
            e.set(accumulator,
                  e.emitDot(dot, e.get(accumulator), column[vector], getWeights(tap, vector)));
          if (isLast && --remaining[pixel] == 0)
            completedRows.push_back({results.advance(Pixels, pixel), e.get(accumulators[pixel])});
          if (std::ssize(completedRows) == e.getEpilogueGroupSize(dot.accumulator, vectors))
            e.emitEpilogue(std::exchange(completedRows, {}), channels);
        }
      }
      if (!completedRows.empty())
        e.emitEpilogue(completedRows, channels);
    };
    auto emitRound = [&](Int round, int64_t count, bool isLast) {
      for (int64_t term = 0; term < count; term += dot.depth)
        emitIteration(round, term, std::min(dot.depth, count - term),
                      isLast && term + dot.depth >= count);
    };
    auto emitFullRound = [&](Int round) { emitRound(round, period, false); };
    if (terms * tapColumns <= e.target.costs.unrolledDotCount) {
      llvm::for_each(getAllAxes(rounds - 1), emitFullRound);
    } else {
      if (terms > dot.depth)
        llvm::for_each(getAllAxes(pixels), initializePixel);
      e.emitLoop(0, rounds - 1, emitFullRound);
    }
    emitRound(rounds - 1, terms - (rounds - 1) * period, true);
  }

  KernelEmitter &e;
  const algorithm::Depthwise &plan;
  const DotInstruction &dot;
  const BufferView &x;
};

} // namespace

void emitKernel(KernelEmitter &e, const algorithm::Depthwise &plan) {
  DepthwiseEmitter(e, plan).emit();
}

} // namespace ingot
