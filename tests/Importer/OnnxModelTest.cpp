// How the importer handles options, names, inputs and outputs. The operators' values are tested in
// Python.
#include "TestSupport.h"
#include "ingot/Importer/Importer.h"
#include "ingot/Support/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

using namespace ingot;
using namespace ingot::test;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

namespace {

std::unique_ptr<Model> parseModel(StringRef graph, int opset = 17) {
  llvm::SmallString<128> path;
  EXPECT_FALSE(llvm::sys::fs::createTemporaryFile("model", "onnxtxt", path));
  llvm::FileRemover remover(path);
  EXPECT_EQ(getErrorMessage(writeFile(path, getTemporaryFileKind(),
                                      [&](raw_ostream &out) {
                                        out << "<ir_version: 8, opset_import: [\"\" : " << opset
                                            << "]>\n"
                                            << graph;
                                      })),
            "");
  return unwrapOrFail(Model::open(path.str().str()));
}

std::vector<std::string> describeIo(ArrayRef<Node *> nodes) {
  std::vector<std::string> lines;
  for (const Node *node : nodes)
    lines.push_back(llvm::formatv("{0} {1}", getIoName(*node), node->type()));
  return lines;
}

std::vector<std::string> getTensorNames(const Graph &graph) {
  std::vector<std::string> names;
  for (const Node *node : graph.nodes())
    names.push_back(node->tensorName);
  return names;
}

constexpr const char *symbolic =
    "g (float[N, T] a, float[N, T] b) => (float[N, T] y) { y = Add(a, b) }";
constexpr const char *reshaping = R"(g (float[6] x, int64[2] shape) => (float[A, B] y) {
  r = Reshape(x, shape)
  y = Relu(r)
})";
constexpr const char *chain = R"(g (float[2] x, float[2] z) => (float[2] y) {
  noise = Frobnicate(x)
  middle = Relu(noise)
  late = Add(middle, z)
  y = StringNormalizer(late)
})";

TEST(OnnxSymbols, OnlyLeadingDimensionDefaultsToOne) {
  std::vector<std::string> notes;
  ImportOptions options = {.note = [&](const Twine &text) { notes.push_back(text.str()); }};
  EXPECT_THAT(getErrorMessage(parseModel(symbolic)->import(options)),
              HasSubstr("onnx-define-symbol=T,SIZE"));
  notes.clear();
  options.symbols["T"] = 5;
  EXPECT_THAT(describeIo(unwrapOrFail(parseModel(symbolic)->import(options)).inputs()),
              ElementsAre("a f32[1, 5]", "b f32[1, 5]"));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("onnx-define-symbol=N,SIZE")));
}

TEST(OnnxSymbols, InputShapeBindsSharedSymbols) {
  Graph graph = unwrapOrFail(parseModel(symbolic)->import({.inputs = {{"b", {}, Shape{3, 4}}}}));
  EXPECT_THAT(describeIo(graph.inputs()), ElementsAre("a f32[3, 4]", "b f32[3, 4]"));
}

TEST(OnnxSymbols, UnknownNameErrorListsValidNames) {
  EXPECT_THAT(getErrorMessage(parseModel(symbolic)->import({.symbols = {{"n", 2}}})),
              HasSubstr("'N', 'T'"));
  EXPECT_THAT(getErrorMessage(parseModel(symbolic)->import({.inputs = {{"data"}}})),
              HasSubstr("'a', 'b'"));
  EXPECT_THAT(getErrorMessage(parseModel(symbolic)->import({.outputNames = {"z"}})),
              HasSubstr("are 'y'"));
}

TEST(OnnxConstants, ShapeInputErrorNamesTheOption) {
  EXPECT_THAT(getErrorMessage(parseModel(reshaping)->import({})),
              AllOf(HasSubstr("Reshape 'r'"), HasSubstr("constant-input=shape,FILE")));
}

TEST(OnnxConstants, OnlyShapeInputsAreFolded) {
  Graph graph = unwrapOrFail(parseModel(reshaping)->import(
      {.availableInputs = {{"x", Tensor(ElemType::F32, {6})},
                           {"shape", Tensor::from<int64_t>({2}, {3, -1})}}}));
  EXPECT_THAT(describeIo(graph.inputs()), ElementsAre("x f32[6]"));
  EXPECT_THAT(describeIo(graph.outputs()), ElementsAre("y f32[3, 2]"));
}

TEST(OnnxConstants, RejectsMismatchedType) {
  EXPECT_THAT(getErrorMessage(parseModel(reshaping)->import(
                  {.constantInputs = {{"shape", Tensor(ElemType::I64, {3})}}})),
              HasSubstr("not the shape that the model declares"));
}

TEST(OnnxSupport, OneErrorListsEveryOperator) {
  auto model = parseModel(R"(g (float[2] x) => (float[2] y) {
    a = Frobnicate(x)
    b = Frobnicate(a)
    c = StringNormalizer(b)
    y = Gelu(c)
  })");
  EXPECT_THAT(getErrorMessage(model->import({})),
              AllOf(HasSubstr("Frobnicate (opset 17), 2 nodes: 'a', 'b'"),
                    HasSubstr("'c': text operators are out of scope"),
                    HasSubstr("Gelu (opset 17), 1 node: 'y': supported from opset 20")));
  EXPECT_THAT(getErrorMessage(parseModel(symbolic, 30)->import({})), HasSubstr("up to opset 29"));
}

TEST(OnnxSupport, RejectsUnknownAttributesAndInputs) {
  EXPECT_THAT(
      getErrorMessage(
          parseModel("g (float[2] x) => (float[2] y) { y = Relu<leak = 0.1>(x) }")->import({})),
      HasSubstr("no attribute 'leak'"));
  EXPECT_THAT(
      getErrorMessage(parseModel("g (float[2] x) => (float[2] y) { y = Relu(x, x) }")->import({})),
      HasSubstr("no input 1"));
}

TEST(OnnxSubgraph, ExcludesUnsupportedNodesAndUnreadInputs) {
  Graph graph = unwrapOrFail(
      parseModel(chain)->import({.inputs = {{"noise", {}, Shape{2}}}, .outputNames = {"late"}}));
  EXPECT_THAT(describeIo(graph.inputs()), ElementsAre("z f32[2]", "noise f32[2]"));
  EXPECT_THAT(describeIo(graph.outputs()), ElementsAre("late f32[2]"));
  EXPECT_THAT(unwrapOrFail(parseModel(chain)->getRequiredInputNames(
                  {.inputs = {{"noise"}}, .outputNames = {"late"}})),
              ElementsAre("z", "noise"));
  EXPECT_THAT(
      getErrorMessage(parseModel(chain)->import({.inputs = {{"noise"}}, .outputNames = {"late"}})),
      HasSubstr("model-input=noise,"));
}

TEST(OnnxNames, MatMulOperandsGetProfileNames) {
  Graph graph = unwrapOrFail(parseModel(R"(g (float[3, 2] x, float[2, 2] c) => (float[2, 2] y)
    <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    y = Gemm<transA = 1>(x, w, c)
  })")
                                 ->import({}));
  EXPECT_THAT(getTensorNames(graph), IsSupersetOf({"x", "y#input", "y#product", "y"}));
}

TEST(OnnxNames, HalfResultIsNamedAfterCast) {
  Graph graph =
      unwrapOrFail(parseModel("g (float16[2] x) => (float16[2] y) { y = Exp(x) }")->import({}));
  const Node *y = graph.outputs()[0]->operand(0);
  EXPECT_EQ(y->tensorName, "y");
  EXPECT_EQ(y->elem(), ElemType::F16);
  EXPECT_THAT(y->origin, Contains(SourceNode{"y", "Exp"}));
}

TEST(OnnxFingerprint, DependsOnWeightsAndOperatorsButNotShapes) {
  auto fingerprint = [](StringRef batch, StringRef weight, StringRef type) {
    return parseModel(
               llvm::formatv(
                   "g (float[{0}] x) => (float[N] y) <float[1] w = {{{1}}> {{ y = {2}(x, w) }",
                   batch, weight, type)
                   .str())
        ->fingerprint();
  };
  // Stored profiles hold this value.
  EXPECT_EQ(fingerprint("1", "2", "Add"), "9824b346cb6f61bb3cfa6da1bc94e743");
  EXPECT_EQ(fingerprint("1", "2", "Add"), fingerprint("8", "2", "Add"));
  EXPECT_NE(fingerprint("1", "2", "Add"), fingerprint("1", "3", "Add"));
  EXPECT_NE(fingerprint("1", "2", "Add"), fingerprint("1", "2", "Mul"));
}

} // namespace
