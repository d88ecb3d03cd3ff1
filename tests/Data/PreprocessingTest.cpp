#include "ingot/Data/Preprocessing.h"

#include "TestSupport.h"

namespace ingot::test {
namespace {

using enum ElemType;
using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const TensorType colourType = {F32, {1, 3, 20, 30}};

Image makeRandomImage() {
  Image image(41, 57, 3);
  std::mt19937 random(1);
  std::ranges::generate(image.bytes, random);
  return image;
}

ImageDefaults makeProfileDefaults(const ImageOptions &options) {
  const Preprocessor preprocessor = unwrapOrFail(Preprocessor::create(options, colourType));
  return {.profiled = Preprocessing::parse(preprocessor.getPreprocessing().describe())};
}

TEST(Preprocessor, RequiresAScaleUnlessTheInputIsUint8) {
  Image image = unwrapOrFail(decodeImage("P6\n# comment\n2 1\n255\n\1\2\3\4\5\6"));
  EXPECT_THAT(getErrorMessage(Preprocessor::create({}, {F32, {1, 3, 1, 2}})),
              HasSubstr("image-mode"));
  Preprocessor preprocessor =
      unwrapOrFail(Preprocessor::create({.order = ChannelOrder::BGR}, {U8, {1, 3, 1, 2}}));
  EXPECT_THAT(preprocessor.apply(image).toInts(), ElementsAre(3, 6, 2, 5, 1, 4));
  EXPECT_THAT(getErrorMessage(Preprocessor::create({.range = PixelRange{}}, {I8, {1, 3, 1, 2}})),
              HasSubstr("does not fit i8"));
}

TEST(Preprocessor, InheritsTheProfilesPreprocessing) {
  for (const ImageOptions &options :
       {ImageOptions{.imagenet = true}, ImageOptions{.imagenet = true, .order = ChannelOrder::BGR},
        ImageOptions{.range = PixelRange{0, 1}, .imagenet = true},
        ImageOptions{.range = PixelRange{-1, 1}, .cropFraction = 0.77},
        ImageOptions{.mean = {123.68, 116.779, 103.939}, .stddev = {58.393, 57.12, 57.375}}}) {
    const Tensor expected =
        unwrapOrFail(Preprocessor::create(options, colourType)).apply(makeRandomImage());
    for (const ImageOptions &laterOptions : {ImageOptions(), options})
      EXPECT_TRUE(
          unwrapOrFail(Preprocessor::create(laterOptions, colourType, makeProfileDefaults(options)))
              .apply(makeRandomImage()) == expected);
  }
}

TEST(Preprocessor, RejectsOptionsThatContradictTheProfile) {
  const ImageDefaults defaults = makeProfileDefaults({.range = PixelRange{0, 1}});
  for (const ImageOptions &options :
       {ImageOptions{.range = PixelRange{-1, 1}}, ImageOptions{.imagenet = true},
        ImageOptions{.order = ChannelOrder::BGR}, ImageOptions{.cropFraction = 0.5}})
    EXPECT_THAT(getErrorMessage(Preprocessor::create(options, colourType, defaults)),
                AllOf(HasSubstr("than the profile"), HasSubstr("become 0..1)")));
  EXPECT_EQ(getErrorMessage(Preprocessor::create({.stddev = {255}}, colourType, defaults)), "");
  EXPECT_EQ(getErrorMessage(Preprocessor::create({}, {F32, {1, 3, 64, 64}}, defaults)), "");
}

TEST(Preprocessor, AcceptsTheRoundedRangesOfTheFirstRelease) {
  const ImageDefaults defaults = {
      .profiled = Preprocessing::parse("resize to cover 30x20, crop the central 30x20, BGR, NCHW, "
                                       "pixels 0..255 become -103.9..151.1")};
  const Preprocessor preprocessor =
      unwrapOrFail(Preprocessor::create({.mean = {103.939}}, colourType, defaults));
  EXPECT_EQ(preprocessor.getPreprocessing().order, ChannelOrder::BGR);
  EXPECT_DOUBLE_EQ(preprocessor.getPreprocessing().ranges[0].low, -103.939);
  EXPECT_FALSE(Preprocessing::parse("-image-mode=0to1"));
}

TEST(Preprocessor, RejectsAMeanInOtherUnits) {
  EXPECT_THAT(getErrorMessage(Preprocessor::create(
                  {.range = PixelRange{0, 1}, .mean = {0.5}, .stddev = {0.2}}, colourType)),
              AllOf(HasSubstr("mean=127.5"), HasSubstr("stddev=51")));
  EXPECT_THAT(getErrorMessage(Preprocessor::create({.range = PixelRange{0, 65535}, .mean = {25700}},
                                                   colourType)),
              HasSubstr("mean=100"));
  EXPECT_EQ(getErrorMessage(
                Preprocessor::create({.range = PixelRange{0, 255}, .mean = {0.5}}, colourType)),
            "");
}

TEST(Preprocessor, KeepsAll16Bits) {
  const Image image = unwrapOrFail(decodeImage("P5 3 1 65535\n\0\1\x12\x34\xFF\xFE"s));
  auto applyRange = [&](PixelRange range, ElemType elem) {
    return unwrapOrFail(Preprocessor::create({.range = range}, {elem, {1, 1, 1, 3}}))
        .apply(image)
        .toDoubles();
  };
  EXPECT_THAT(applyRange({0, 65535}, F32), ElementsAre(1, 0x1234, 65534));
  EXPECT_THAT(applyRange({-32768, 32767}, I16), ElementsAre(-32767, 0x1234 - 32768, 32766));
  EXPECT_FLOAT_EQ(applyRange({0, 1}, F32)[0], 1.0 / 65535);
  EXPECT_THAT(applyRange({0, 255}, U8), ElementsAre(0, 18, 255));
}

TEST(Image, RejectsAnOversizedImageBeforeAllocating) {
  EXPECT_THAT(getErrorMessage(decodeImage("P5 100000 100000 255\n")), HasSubstr("100000x100000"));
}

} // namespace
} // namespace ingot::test
