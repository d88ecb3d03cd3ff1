#include "ingot/Data/Dataset.h"

#include "TestDirectory.h"

namespace ingot::test {
namespace {

using enum ElemType;
using testing::ElementsAre;
using testing::HasSubstr;

Samples openStack(const TestDirectory &directory, StringRef name, const Tensor &tensor) {
  EXPECT_EQ(getErrorMessage(writeFile(directory.path(name), getTemporaryFileKind(),
                                      [&](raw_ostream &out) { writeNpy(out, tensor); })),
            "");
  return unwrapOrFail(Samples::open({directory.path(name)}));
}

TEST(DatasetSource, ParsesGlowsForm) {
  DatasetSource source = unwrapOrFail(DatasetSource::parse("gpu_0/data,rawtxt,file,list.txt,base"));
  EXPECT_THAT((std::vector{source.inputName, source.path, source.baseDirectory}),
              ElementsAre("gpu_0/data", "list.txt", "base"));
  EXPECT_EQ(source.format, SampleFormat::RawText);
  EXPECT_THAT(getErrorMessage(DatasetSource::parse("x,tiff,dir,a")), HasSubstr("use rawbin"));
}

TEST(Dataset, FillsAFixedBatchFromRows) {
  TestDirectory directory;
  Tensor rows = Tensor::from<double>({3, 2}, {1, 2, 3, 4, 5, 6});
  Dataset dataset;
  ASSERT_EQ(getErrorMessage(
                dataset.addInput("x", {F32, {2, 2}}, openStack(directory, "x.npy", rows), {})),
            "");
  ASSERT_EQ(dataset.getBatchCount(), 2);
  EXPECT_EQ(dataset.getSampleCount(1), 1);
  EXPECT_THAT(unwrapOrFail(dataset.readBatch(1))[0].values<float>().vec(), ElementsAre(5, 6, 1, 2));
  Samples more = openStack(directory, "y.npy", Tensor(F32, {4, 2}));
  EXPECT_THAT(getErrorMessage(dataset.addInput("y", {F32, {2, 2}}, more, {})),
              HasSubstr("'y' has 4 samples, but 'x' has 3"));
}

} // namespace
} // namespace ingot::test
