#include "Optimizer/GraphFixture.h"

#include "ingot/Quantization/Calibration.h"
#include "ingot/Quantization/Profile.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

std::string formatProfile(const Profile &profile) {
  std::string text;
  llvm::raw_string_ostream out(text);
  profile.write(out);
  return text;
}

std::string replaceFirst(std::string text, const std::string &from, const std::string &to) {
  return text.replace(text.find(from), from.size(), to);
}

/// What format-1.yaml holds.
Profile makeSmallProfile() {
  Profile profile = {"0123abcd", {{"gpu_0/data", {1, 2, 2}, "-image-mode=0to1"}}, 1};
  profile.layers = {{"conv1", Precision::Auto}, {"fc", Precision::Int16}};
  profile.tensors["gpu_0/data"].observe({-1.5F, 0, 0.25F, 3}, 2);
  profile.tensors["masked"].observe({-HUGE_VALF, 1}, 1);
  return profile;
}

class ProfileTest : public GraphFixture {
protected:
  TensorStatistics computeStatistics(const Tensor &values, int64_t channels = 1) {
    TensorStatistics statistics;
    statistics.observe(values.values<float>(), channels);
    return statistics;
  }
};

TEST_F(ProfileTest, ChannelStatisticsMatchPlainLoops) {
  for (int64_t channels : {1, 3, 24, 64, 70})
    for (int64_t rows : {1, 5, 1031}) {
      const Tensor tensor = normal({rows, channels});
      const TensorStatistics statistics = computeStatistics(tensor, channels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        Range range;
        double sum = 0, squares = 0;
        for (int64_t row = 0; row < rows; ++row) {
          const float value = tensor.values<float>()[row * channels + channel];
          range.include({value, value});
          sum += value;
          squares += value * value;
        }
        EXPECT_EQ(statistics.channels[channel].range, range);
        EXPECT_NEAR(statistics.mean(channel), sum / rows, 1e-5);
        EXPECT_NEAR(statistics.variance(channel), squares / rows - sum * sum / rows / rows, 1e-4);
      }
    }
}

TEST_F(ProfileTest, ASumKeepsEveryBitOfItsTerms) {
  for (double term : {0.0, -0.3, 1e-17, -1e-9, 123456.789, -0x1.fffffffffffffp43, 1e80, -1e70}) {
    ExactSum sum;
    sum.add(term);
    EXPECT_EQ(sum.value(), term);
    sum.add(0.25);
    sum.add(-term);
    EXPECT_EQ(sum.value(), 0.25);
  }
}

TEST_F(ProfileTest, VarianceIsRightAtAnyMagnitude) {
  for (double deviation : {1e-12, 3e4, 1e9, 1e30}) {
    Profile profile = makeSmallProfile();
    profile.tensors["x"] = computeStatistics(normal({int64_t{224} * 224}, deviation));
    const Profile loaded = unwrapOrFail(Profile::parse(formatProfile(profile)));
    EXPECT_NEAR(std::sqrt(loaded.tensors.at("x").variance(0)) / deviation, 1, 0.02);
  }
}

TEST_F(ProfileTest, EveryFieldRoundTrips) {
  Profile profile = makeSmallProfile();
  profile.constantInputs = {std::pair("gain", "0f")};
  profile.shard = {"abc-7", 1, 3};
  profile.options =
      storeOptions({.schema = Schema::Symmetric, .keepInFloat = {"a*", "b"}, .minSqnrDb = 31.5});
  profile.setChoice("conv1", {Precision::Float, PrecisionChoice::DominantNoise, "y: \"z\""});
  profile.accuracy = {.sampleCount = 9,
                      .configuration = "1e5",
                      .outputs = {{"y", 0.1 / 3, 0.975, 40}, {"z", 0}},
                      .layers = {{"fc", {{1e-5, 2e-7}, {{1, 2}, {3, 4}}}}},
                      .inputTypes = {{"gpu_0/data", {{1, 2}, {3, 4}}}}};
  EXPECT_EQ(unwrapOrFail(Profile::parse(formatProfile(profile))), profile);
  const QuantizationOptions options =
      unwrapOrFail(applyStoredOptions(profile.options, {.minSqnrDb = 10}));
  EXPECT_EQ(std::tuple(options.schema, options.keepInFloat.size(), options.minSqnrDb),
            std::tuple(Schema::Symmetric, 2, 10));
}

TEST_F(ProfileTest, ALargeTensorIsSampledButItsTailIsNot) {
  Tensor tensor = normal({200'001});
  tensor.mutableValues<float>()[77] = 50;
  tensor.mutableValues<float>().back() = -40;
  const Histogram histogram = computeStatistics(tensor).histogram;
  EXPECT_EQ(histogram.getCount(Histogram::getBin(50)), 1);
  EXPECT_EQ(histogram.getCount(Histogram::getBin(-40)), 1);
  double aboveOne = 0;
  for (auto [bin, count] : histogram.counts)
    aboveOne += Histogram::getEdges(bin).min >= 1 ? count : 0;
  EXPECT_NEAR(aboveOne / tensor.size(), 0.1587, 0.01);
}

TEST_F(ProfileTest, ANaNAnywhereMakesTheRangeInfinite) {
  for (int64_t index : {0, 100, 999}) {
    Tensor tensor = normal({1000});
    tensor.mutableValues<float>()[index] = NAN;
    EXPECT_FALSE(computeStatistics(tensor, 4).range.isFinite());
  }
}

TEST_F(ProfileTest, ShardsInAnyOrderMergeToTheSameText) {
  Profile whole = {"model"}, shards[3] = {{"model"}, {"model"}, {"model"}}, merged;
  for (int sample = 0; sample < 40; ++sample) {
    const Tensor tensor = normal({5000, 4}, std::pow(10, drawInteger(-6, 6)));
    for (Profile *profile : {&whole, &shards[sample % 3]}) {
      profile->tensors["x"].observe(tensor.values<float>(), 4);
      ++profile->sampleCount;
    }
  }
  for (int shard : {2, 0, 1})
    EXPECT_EQ(
        getErrorMessage(merged.merge(unwrapOrFail(Profile::parse(formatProfile(shards[shard]))))),
        "");
  EXPECT_EQ(formatProfile(merged), formatProfile(whole));
}

TEST_F(ProfileTest, MergingRejectsIncompatibleProfiles) {
  Profile profile = makeSmallProfile(), other = profile;
  other.inputs[0].preprocessing = "-image-mode=0to255";
  EXPECT_THAT(getErrorMessage(profile.merge(other)), HasSubstr("prepared in two ways"));
  other.sampleCount = INT64_MAX;
  EXPECT_THAT(getErrorMessage(profile.merge(other)), HasSubstr("too large"));
  other.fingerprint = "ffff";
  EXPECT_THAT(getErrorMessage(profile.merge(other)), HasSubstr("different models"));
  EXPECT_EQ(profile, makeSmallProfile());
}

TEST_F(ProfileTest, AnyNameRoundTrips) {
  Profile profile = makeSmallProfile();
  const std::string names[] = {"",
                               "null",
                               "a: b # c",
                               "line\nbreak\r\t",
                               "\"\\'",
                               "é層\u2028\u0085\u00a0",
                               "\xff\xfe",
                               std::string("a\0b", 3),
                               std::string(3000, 'x')};
  for (const std::string &name : names) {
    profile.layers[name] = Precision::Float;
    profile.tensors[name] = computeStatistics(normal({6}), 3);
  }
  EXPECT_EQ(formatProfile(unwrapOrFail(Profile::parse(formatProfile(profile)))),
            formatProfile(profile));
}

TEST_F(ProfileTest, FormatOneStillOpens) {
  // Format 1 saturated the sums of a tensor that held an infinity.
  Profile expected = makeSmallProfile();
  ChannelStatistics &masked = expected.tensors["masked"].channels[0];
  masked.sum = masked.sumOfSquares = {};
  masked.sum.add(-0x1p44);
  masked.sumOfSquares.add(0x1p44);
  EXPECT_EQ(unwrapOrFail(Profile::read(FIXTURES "/format-1.yaml")), expected);
}

TEST_F(ProfileTest, ReadsWhatEditorsSave) {
  std::string text = "\xEF\xBB\xBF";
  for (char letter : replaceFirst(formatProfile(makeSmallProfile()), ": int16", ": Int16\n"))
    text += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(unwrapOrFail(Profile::parse(text)), makeSmallProfile());
  std::erase(text, '\n');
  EXPECT_EQ(unwrapOrFail(Profile::parse(text)), makeSmallProfile());
  std::string utf16 = "\xFF\xFE";
  for (char letter : formatProfile(makeSmallProfile()))
    utf16 += {letter, '\0'};
  EXPECT_EQ(unwrapOrFail(Profile::parse(utf16)), makeSmallProfile());
}

TEST_F(ProfileTest, ReportsWhyAFileIsRejected) {
  const std::string good = formatProfile(makeSmallProfile());
  const std::pair<std::string, const char *> cases[] = {
      {"", "not a profile"},
      {replaceFirst(good, "  - name", "\t- name"), "tabs"},
      {"---\nGlowToolsVersion: ''\n...\n", "Glow profile"},
      {replaceFirst(good, "profile: 2", "profile: 3"), "format 3"},
      {replaceFirst(good, ": int16", ": int4"), "line 11: 'int4' is not a precision"},
      {replaceFirst(good, "[-1.5, 3]", "[3, -1.5]"), "minimum"},
      {replaceFirst(good, "[-1.5, 3]", "[-1,5, 3]"), "[min, max]"},
      {replaceFirst(good, "\"fc\"", "conv1"), "appears twice"},
      {replaceFirst(good, "    count:", "    range: [0, 1]\n    count:"), "'range' appears twice"},
      {good + "layers:\n  conv1: float\n", "'layers' appears twice"},
      {replaceFirst(good, "samples: 1", "samples: -1"), "expected a count"},
      {replaceFirst(good, "[1, 2, 2]", "[1, -2, 2]"), "negative dimension"},
      {replaceFirst(good, "channels: !!binary \"", "channels: !!binary \"éé"), "base64"},
      {replaceFirst(good, "channels: !!binary \"", "channels: !!binary \"AAAA"), "corrupt"}};
  for (const auto &[text, reason] : cases)
    EXPECT_THAT(getErrorMessage(Profile::parse(text)), HasSubstr(reason));
  for (size_t length = 20; length < good.find("end:"); ++length)
    EXPECT_THAT(getErrorMessage(Profile::parse(good.substr(0, length))), HasSubstr("cut off"));
}

class CalibrationTest : public ProfileTest {
protected:
  static constexpr Calibration methods[] = {Calibration::MinMax, Calibration::KL,
                                            Calibration::Percentile, Calibration::MSE};
};

TEST_F(CalibrationTest, FindsTheKnownLimitsOfANormalDistribution) {
  TensorStatistics statistics;
  for (int sample = 0; sample < 40; ++sample)
    statistics.observe(normal({10'000}).values<float>(), 1);
  // The best uniform quantizer of 256 levels spans 3.9 deviations each way, and 99% lie
  // within 2.58.
  const Range mse = calibrate(statistics, {.calibration = Calibration::MSE});
  EXPECT_NEAR(mse.max - mse.min, 2 * 3.92, 0.4);
  const Range maxValue =
      calibrate(statistics, {.calibration = Calibration::Percentile, .percentile = 99});
  EXPECT_NEAR(maxValue.min, -2.58, 0.08);
  EXPECT_NEAR(maxValue.max, 2.58, 0.08);
  statistics.observe({30}, 1);
  EXPECT_NEAR(calibrate(statistics, {.calibration = Calibration::KL}).max, 4.5, 1.5);
  EXPECT_EQ(calibrate(statistics, {.calibration = Calibration::MinMax}).max, 30);
}

TEST_F(CalibrationTest, CoversDeadConstantAndSparseTensors) {
  for (Calibration method : methods)
    for (float value : {0.0F, 1e-42F, 5.0F, -5.0F, 3e38F})
      for (float others : {0.0F, value / 2, value}) {
        std::vector<float> values(100, others);
        values[3] = value;
        TensorStatistics statistics;
        statistics.observe(values, 1);
        const Range range = calibrate(statistics, {.calibration = method});
        const QuantizationParams params =
            QuantizationParams::choose(range, Schema::Asymmetric, ElemType::U8);
        EXPECT_TRUE(std::isnormal(params.scale));
        if (method != Calibration::KL || others != value / 2)
          EXPECT_NEAR(std::clamp(value, params.range().min, params.range().max), value,
                      0.05 * std::abs(value));
      }
}

TEST_F(CalibrationTest, EditedRangeIsUsedUnchanged) {
  TensorStatistics statistics = computeStatistics(normal({1000}));
  statistics.range = {-20, 1};
  for (Calibration method : methods)
    EXPECT_EQ(calibrate(statistics, {.calibration = method}), statistics.range);
}

TEST_F(CalibrationTest, SchemasFollowGlow) {
  auto params = [](Range range, Schema schema) {
    const QuantizationParams result = QuantizationParams::choose(range, schema, ElemType::U8);
    return std::pair(result.scale, result.zeroPoint);
  };
  EXPECT_EQ(params({-55, 200}, Schema::Asymmetric), std::pair(1.0F, int64_t{55}));
  EXPECT_EQ(params({0, 127}, Schema::Symmetric), std::pair(1.0F, int64_t{128}));
  EXPECT_EQ(params({0, 255}, Schema::SymmetricWithUInt8), std::pair(1.0F, int64_t{0}));
  EXPECT_EQ(params({-1, 127}, Schema::SymmetricWithUInt8), std::pair(1.0F, int64_t{128}));
  EXPECT_EQ(params({-1, 40}, Schema::SymmetricWithPower2Scale), std::pair(0.5F, int64_t{128}));
}

} // namespace
} // namespace ingot::test
