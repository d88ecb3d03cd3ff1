#include "Plan.h"

#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Optimizer/Coefficients.h"

namespace ingot::qdq {
namespace {

/// Small tables are not worth the error, and short rows may be coordinates or codes, not features.
bool isEmbedding(const Node &table) {
  constexpr int64_t minRowCount = 1024, minWidth = 32;
  return table.constant() && table.elem() == ElemType::F32 && table.rank() == 2 &&
         table.dim(0) >= minRowCount && table.dim(1) >= minWidth;
}

/// The scale of each row. Returns std::nullopt if a row is not finite, or if 8 bits would lose most
/// of its values to a few large ones.
std::optional<Tensor> computeRowScales(const Tensor &table) {
  constexpr double maxPeakToMean = 40;
  const int64_t width = table.shape()[1];
  Tensor scales(ElemType::F32, {table.shape()[0], 1});
  for (auto [row, scale] : llvm::enumerate(scales.mutableValues<float>())) {
    float peak = 0, sum = 0;
    for (float value : table.values<float>().slice(row * width, width)) {
      peak = std::max(peak, std::abs(value));
      sum += std::abs(value);
    }
    if (!std::isfinite(sum) || peak > maxPeakToMean * sum / width)
      return std::nullopt;
    scale = std::max(peak / 127, 1e-30F);
  }
  return scales;
}

} // namespace

void quantizeEmbeddings(Graph &graph, const QuantizationContext &context,
                        QuantizationSummary &summary) {
  for (Node *table : graph.nodes()) {
    auto looksUpRows = [&](const Node *user) {
      const auto *gather = user->as<op::Gather>();
      return gather && gather->axis == 0 && !context.excludedNodes.contains(user);
    };
    if (!isEmbedding(*table) || table->users().empty() ||
        !llvm::all_of(table->users(), looksUpRows))
      continue;
    const std::string name = getLayerName(*table->users().front());
    if (context.requests.get(name).precision > Precision::Int8)
      continue;
    const std::optional<Tensor> scales = computeRowScales(*table->constant());
    if (!scales)
      continue;
    const SourceLocation &origin = table->users().front()->origin;
    summary.embeddingTables.push_back(name);
    summary.notes.push_back("the table of " + toString(origin) + " is stored in 8 bits");
    Builder builder(graph, origin);
    Expr body = quantize(Expr::operand(0, ElemType::F32), Expr::operand(1, ElemType::F32),
                         Expr(ElemType::I8, 0));
    Node *values =
        builder.constant(evaluateMap(body, {*table->constant(), *scales}, table->shape()));
    graph.replace(table, builder.add(op::Dequantize{}, {values, builder.constant(*scales),
                                                        builder.scalar(ElemType::I8, 0)}));
    llvm::cantFail(builder.takeError());
  }
}

} // namespace ingot::qdq
