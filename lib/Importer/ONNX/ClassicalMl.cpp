// The ai.onnx.ml operators of scikit-learn's preprocessing, linear models and perceptrons. Features
// are along the last axis.
#include "Common/Compositions/Indexing.h"
#include "Operators.h"

#include <cmath>

namespace ingot::importer::onnx {
namespace {

using namespace compose;
using enum ElemType;

Node *makeFloatVector(Builder &b, ArrayRef<double> values) {
  return b.constant(Tensor::from<double>({std::ssize(values)}, values).cast(F32));
}

void rejectStrings(NodeContext &c, ArrayRef<StringRef> names) {
  for (StringRef name : names)
    c.require(!c.hasAttribute(name),
              "attribute '{0}': strings are out of scope; encode the labels as integers", name);
}

/// One value, or one for each feature of `x`.
Node *broadcastOverFeatures(NodeContext &c, Node *values, const Node *x) {
  c.require(values->size() == 1 || values->size() == x->dim(-1),
            "it has {0} parameters for the features of {1}", values->size(), x->type());
  return values->size() == 1 ? c.reshape(values, {}) : values;
}

/// The input as F32 [samples, features]. A vector is one sample.
Node *getSamples(NodeContext &c, size_t index = 0) {
  Node *x = c.cast(c.getOperand(index), F32);
  return flatten(c, x, x->rank() > 1 ? 1 : 0);
}

void importScaler(NodeContext &c) {
  Node *x = c.getOperand(0);
  auto readParameters = [&](StringRef name, double defaultValue) {
    const std::vector<double> values = c.getFloatsAttribute(name);
    return broadcastOverFeatures(
        c, makeFloatVector(c, values.empty() ? std::vector{defaultValue} : values), x);
  };
  // A double keeps its precision until the offset is subtracted.
  const ElemType type = x->elem() == F64 ? F64 : F32;
  Node *offsets = readParameters("offset", 0), *scales = readParameters("scale", 1);
  c.setResult(
      c.map(x, offsets, scales, [&](const Expr &value, const Expr &offset, const Expr &scale) {
        return cast((cast(value, type) - cast(offset, type)) * cast(scale, type), F32);
      }));
}

void importImputer(NodeContext &c) {
  Node *x = c.getOperand(0);
  const double missingFloat = c.getFloatAttribute("replaced_value_float", 0);
  const int64_t missingInteger = c.getIntAttribute("replaced_value_int64", 0);
  Node *replacements = isFloat(x->elem())
                           ? makeFloatVector(c, c.getFloatsAttribute("imputed_value_floats"))
                           : makeIntVector(c, c.getIntsAttribute("imputed_value_int64s"));
  c.setResult(c.map(x, broadcastOverFeatures(c, replacements, x),
                    [&](const Expr &value, const Expr &replacement) {
                      Expr isMissing = !isFloat(value.type())     ? equal(value, missingInteger)
                                       : std::isnan(missingFloat) ? isNaN(value)
                                                                  : equal(value, missingFloat);
                      return select(isMissing, cast(replacement, value.type()), value);
                    }));
}

void importNormalizer(NodeContext &c) {
  enum Norm : uint8_t { Max, L1, L2 };
  const auto norm = c.getEnumAttribute<Norm>("norm", {{"MAX", Max}, {"L1", L1}, {"L2", L2}});
  Node *x = c.cast(c.getOperand(0), F32);
  Node *terms = c.map(x, [&](const Expr &e) {
    return norm == Max ? e : norm == L1 ? abs(e) : e * e;
  });
  Node *totals = c.reduce(terms, norm == Max ? ReductionKind::Max : ReductionKind::Sum, {-1});
  Node *divisors = c.map(totals, [&](const Expr &total) {
    return select(equal(total, 0), 1, norm == L2 ? sqrt(total) : total);
  });
  c.setResult(c.apply(ScalarOp::Div, {x, divisors}));
}

void importBinarizer(NodeContext &c) {
  const double threshold = c.getFloatAttribute("threshold", 0);
  c.setResult(c.map(c.getOperand(0), [&](const Expr &x) {
    return cast((isFloat(x.type()) ? x : cast(x, F64)) > threshold, x.type());
  }));
}

void importArrayFeatureExtractor(NodeContext &c) {
  Node *x = c.getOperand(0), *indices = c.getOperand(1);
  c.setResult(
      c.gather(x->rank() == 1 ? unsqueeze(c, x, 0) : x, c.reshape(indices, {indices->size()}), -1));
}

void importFeatureVectorizer(NodeContext &c) {
  const Shape widths = c.getIntsAttribute("inputdimensions");
  if (!c.require(widths.size() == c.getOperandCount() && !llvm::errorToBool(checkShape(widths)),
                 "inputdimensions {0} must have a width for each input", toString(widths)))
    return;
  SmallVector<Node *> parts;
  for (auto [index, width] : llvm::enumerate(widths)) {
    Node *x = getSamples(c, index);
    parts.push_back(pad(c, x, {0, 0}, {0, width - x->dim(1)}, PadMode::Constant));
  }
  c.setResult(c.concat(parts, 1));
}

void importOneHotEncoder(NodeContext &c) {
  rejectStrings(c, {"cats_strings"});
  Node *categories = makeIntVector(c, c.getIntsAttribute("cats_int64s"));
  Node *y =
      c.map(unsqueeze(c, c.getOperand(0), -1), categories, [](const Expr &x, const Expr &category) {
        return cast(equal(cast(x, I64), category), F32);
      });
  if (!c.getBoolAttribute("zeros", true)) { // An unknown category fails the run.
    Node *isKnown = c.reduce(y, ReductionKind::Max, {-1});
    Node *areAllKnown = c.reduce(isKnown, ReductionKind::Min, getAllAxes(y->rank()));
    y = addRuntimeCheck(c, y, c.cast(c.reshape(areAllKnown, {}), Bool));
  }
  c.setResult(y);
}

/// LabelEncoder's `keys` or `values`.
Node *readLabels(NodeContext &c, const std::string &prefix) {
  rejectStrings(c, {prefix + "_strings"});
  if (c.hasAttribute(prefix + "_int64s"))
    return makeIntVector(c, c.getIntsAttribute(prefix + "_int64s"));
  if (c.hasAttribute(prefix + "_floats"))
    return makeFloatVector(c, c.getFloatsAttribute(prefix + "_floats"));
  return c.constant(c.getTensorAttribute(prefix + "_tensor"));
}

void importLabelEncoder(NodeContext &c) {
  Node *keys = readLabels(c, "keys"), *values = readLabels(c, "values");
  c.ignoreAttribute("default_string");
  const Scalar defaultFloat(F32, c.getFloatAttribute("default_float", -0.0));
  const Scalar defaultInteger(I64, c.getIntAttribute("default_int64", -1));
  Node *defaultValue = c.constant(c.getTensorAttribute(
      "default_tensor", Tensor(isFloat(values->elem()) ? defaultFloat : defaultInteger)));
  if (!c.require(keys->rank() == 1 && keys->shape() == values->shape(),
                 "it has the keys {0} for the values {1}", keys->type(), values->type()))
    return;
  // Entry 0 of the table is the default. Of equal keys, the last applies.
  Node *table = c.concat({c.reshape(c.cast(defaultValue, values->elem()), {1}), values}, 0);
  Node *x = unsqueeze(c, c.getOperand(0), -1);
  Node *matches = c.map(x, keys, [&](const Expr &value, const Expr &key) {
    Expr isMatch =
        isFloat(key.type()) ? equal(value, key) | (isNaN(value) & isNaN(key)) : equal(value, key);
    return select(isMatch, Expr::index(x->rank() - 1) + 1, 0);
  });
  c.setResult(c.gather(table, squeeze(c, c.reduce(matches, ReductionKind::Max, {-1}), -1), 0));
}

/// [samples, outputCount]
Node *buildLinearScores(NodeContext &c, int64_t outputCount) {
  Node *x = getSamples(c), *weights = makeFloatVector(c, c.getFloatsAttribute("coefficients"));
  const std::vector<double> intercepts = c.getFloatsAttribute("intercepts");
  if (outputCount < 1 || weights->size() % outputCount != 0 ||
      weights->size() / outputCount != x->dim(1))
    return c.fail(
        "its {0} coefficients must be a row for each of {1} outputs, as long as those of {2}",
        weights->size(), outputCount, x->type());
  return c.matMul(x, transposeMatrices(c, c.reshape(weights, {outputCount, x->dim(1)})),
                  intercepts.empty() ? nullptr : makeFloatVector(c, intercepts));
}

void importLinearRegressor(NodeContext &c) {
  c.getEnumAttribute<bool>("post_transform", {{"NONE", true}});
  c.setResult(buildLinearScores(c, c.getIntAttribute("targets", 1)));
}

void importLinearClassifier(NodeContext &c) {
  enum Transform : uint8_t { None, Logistic, Softmax };
  const auto transform = c.getEnumAttribute<Transform>(
      "post_transform", {{"NONE", None}, {"LOGISTIC", Logistic}, {"SOFTMAX", Softmax}});
  c.ignoreAttribute("multi_class"); // It describes the training.
  rejectStrings(c, {"classlabels_strings"});
  const Shape labels = c.getIntsAttribute("classlabels_ints");
  c.require(labels.size() >= 2, "it must have at least 2 classes");
  Node *scores = buildLinearScores(c, std::ssize(labels));
  Node *classes = squeeze(c, buildArgMinMax(c, scores, ReductionKind::Max, 1), 1);
  c.setResult(0, c.gather(makeIntVector(c, labels), classes, 0));
  if (transform != None)
    scores =
        transform == Softmax ? c.add(op::Softmax{1}, scores) : c.apply(ScalarOp::Sigmoid, scores);
  c.setResult(1, scores);
}

/// No supported operator reads a map, so the result can only be an output of the model.
void importZipMap(NodeContext &c) {
  c.ignoreAttribute("classlabels_int64s");
  c.ignoreAttribute("classlabels_strings");
  c.setResult(c.getOperand(0));
}

} // namespace

ArrayRef<Operator> getClassicalMlOperators() {
  constexpr const char *noStrings = "No strings";
  static const Operator operators[] = {
      {"ai.onnx.ml.ArrayFeatureExtractor", 1, importArrayFeatureExtractor, WidensHalves, noStrings},
      {"ai.onnx.ml.Binarizer", 1, importBinarizer, Elementwise},
      {"ai.onnx.ml.FeatureVectorizer", 1, importFeatureVectorizer},
      {"ai.onnx.ml.Imputer", 1, importImputer},
      {"ai.onnx.ml.LabelEncoder", 2, importLabelEncoder, WidensHalves, noStrings},
      {"ai.onnx.ml.LinearClassifier", 1, importLinearClassifier, WidensHalves,
       "Integer labels, with coefficients for each. No SOFTMAX_ZERO or PROBIT"},
      {"ai.onnx.ml.LinearRegressor", 1, importLinearRegressor, WidensHalves, "No `post_transform`"},
      {"ai.onnx.ml.Normalizer", 1, importNormalizer},
      {"ai.onnx.ml.OneHotEncoder", 1, importOneHotEncoder, WidensHalves, noStrings},
      {"ai.onnx.ml.Scaler", 1, importScaler},
      {"ai.onnx.ml.ZipMap", 1, importZipMap, WidensHalves,
       "The output is the tensor of scores, with a column for each label"},
  };
  return operators;
}

} // namespace ingot::importer::onnx
