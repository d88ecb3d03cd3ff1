#include "ingot/Data/TensorFile.h"

#include "TestSupport.h"
#include "ingot/Data/Npy.h"

namespace ingot::test {
namespace {

using enum ElemType;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string makeNpy(const std::string &header, const std::string &elements = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

std::string serializeNpy(const Tensor &tensor) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  writeNpy(out, tensor);
  return bytes;
}

TEST(Npy, RoundTripsEveryTypeAndRank) {
  std::mt19937_64 random(1);
  for (ElemType elem : {Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64}) {
    for (const Shape &shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3, 4}}) {
      Tensor tensor = makeRandomTensor({elem, shape}, random);
      EXPECT_TRUE(unwrapOrFail(parseNpy(serializeNpy(tensor))) == tensor);
    }
  }
}

TEST(Npy, ReadsBigEndianFortranOrder) {
  Tensor tensor =
      unwrapOrFail(parseNpy(makeNpy("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }",
                                    "\0\1\0\4\0\2\0\5\0\3\1\0"s)));
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3));
  EXPECT_THAT(tensor.toInts(), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST(Npy, ErrorsNameTheCause) {
  auto getParseError = [](const std::string &type, const std::string &shape) {
    return getErrorMessage(parseNpy(
        makeNpy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}")));
  };
  EXPECT_THAT(getParseError("'|O'", "(1,)"), HasSubstr("not plain numbers"));
  EXPECT_THAT(getParseError("'<f4'", "(100000, 1000)"), HasSubstr("truncated"));
  EXPECT_THAT(getParseError("'<f4'", "(1, "), HasSubstr("damaged"));
  EXPECT_NE(getParseError("'<f4'", "(-1,)"), "");
  EXPECT_NE(getParseError("'<f4'", "(4294967296, 4294967296)"), "");
  EXPECT_THAT(getErrorMessage(parseNpy("PK\3\4")), HasSubstr(".npz"));
  std::string array = serializeNpy(Tensor(F32, {2}));
  EXPECT_THAT(getErrorMessage(parseNpy(array + array)), HasSubstr("several arrays"));
  for (size_t size = 0; size < array.size(); ++size)
    EXPECT_NE(getErrorMessage(parseNpy(array.substr(0, size))), "") << size;
}

TEST(RawText, AcceptsCommonSeparatorsAndEncodings) {
  for (const std::string &text :
       {"1,-2.5,300,"s, "1 -2.5 3e2"s, "\xEF\xBB\xBF+1;-2.5;300\r\n\r\n"s, "1\r-2.5\r300"s,
        "a,b,c\n\"1\",\"-2.5\",\"300\"\n,,\n"s, "# 3 values\n[1.0, -2.5, 300.]"s,
        "\xFF\xFE"
        "1\0\t\0-\0002\0.\0005\0\t\0003\0000\0000\0"s})
    EXPECT_THAT(unwrapOrFail(parseRawText(text, {F32, {3}})).toDoubles(),
                ElementsAre(1, -2.5, 300));
  EXPECT_THAT(unwrapOrFail(parseRawText("9007199254740993", {I64, {1}})).toInts(),
              ElementsAre(9007199254740993));
}

TEST(RawText, ErrorsNameTheCause) {
  EXPECT_THAT(getErrorMessage(parseRawText("1,2\n3,x", {F32, {4}})), HasSubstr("line 2: 'x'"));
  EXPECT_THAT(getErrorMessage(parseRawText("1,5;2,5", {F32, {2}})), HasSubstr("decimal point"));
  EXPECT_THAT(getErrorMessage(parseRawText("256", {U8, {1}})), HasSubstr("does not fit"));
}

TEST(RawBinary, MustFillTheTensorExactly) {
  EXPECT_THAT(unwrapOrFail(parseRawBinary("\1\0\2\1"s, {I16, {2}})).toInts(), ElementsAre(1, 258));
  EXPECT_THAT(getErrorMessage(parseRawBinary("12345", {I16, {2}})), HasSubstr("5 bytes"));
}

TEST(FitTensor, AddsABatchButNeverReordersOrLosesValues) {
  Tensor tensor = Tensor::from<double>({2, 1}, {1, -2});
  EXPECT_TRUE(unwrapOrFail(fitTensor(tensor, {I8, {1, 2, 1}})) ==
              Tensor::from<int8_t>({1, 2, 1}, {1, -2}));
  EXPECT_THAT(getErrorMessage(fitTensor(tensor, {F32, {1, 2}})), HasSubstr("shape [2, 1]"));
  EXPECT_THAT(getErrorMessage(fitTensor(tensor, {U8, {2, 1}})), HasSubstr("-2"));
}

} // namespace
} // namespace ingot::test
