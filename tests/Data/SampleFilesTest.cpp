#include "ingot/Data/Labels.h"

#include "TestDirectory.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// "name=label" for each file, with names relative to the directory.
std::vector<std::string> formatEntries(const TestDirectory &directory,
                                       Expected<SampleListing> listing) {
  std::vector<std::string> result;
  for (const SampleFile &file : unwrapOrFail(std::move(listing)).files)
    result.push_back(file.path.substr(directory.path().size() + 1) + "=" + file.label);
  return result;
}

TEST(SampleDirectory, SkipsHiddenAndUnrelatedFiles) {
  TestDirectory directory;
  for (StringRef name : {"b.JPG", "cats/a.png", "a.jpeg", ".DS_Store", "._b.JPG", "Thumbs.db",
                         "notes.txt", "__MACOSX/b.JPG"})
    directory.write(name);
  ASSERT_FALSE(llvm::sys::fs::create_link("..", directory.path("cats/up")));
  EXPECT_THAT(formatEntries(directory, listDirectory(directory.path(), {})),
              ElementsAre("a.jpeg=", "b.JPG=", "cats/a.png="));
  EXPECT_THAT(getErrorMessage(listDirectory(directory.path(), SampleFormat::Tensor)),
              HasSubstr("no samples"));
}

TEST(SampleDirectory, SortsNumberedFilesByNumberAndOthersAsText) {
  using Names = std::vector<std::string>;
  for (const Names &expected :
       {Names{"0.jpg", "2.png", "10.jpg"}, Names{"img_1.png", "img_02.png", "img_10.png"},
        Names{"1.png", "12.png", "100.png"}, Names{"9_dog.png", "10_cat.png"},
        Names{"10ab.png", "3fa9.png", "c001.png"}}) {
    TestDirectory directory;
    Names entries;
    for (const std::string &name : expected) {
      directory.write(name);
      entries.push_back(name + "=");
    }
    EXPECT_EQ(formatEntries(directory, listDirectory(directory.path(), {})), entries);
  }
}

TEST(Labels, RejectsAPairingThatDependsOnTheSortOrder) {
  TestDirectory directory;
  for (StringRef name : {"cat/10.png", "cat/2.png", "dog/10.png", "dog/2.png"})
    directory.write(name);
  const Samples samples = unwrapOrFail(Samples::open({directory.path()}));
  EXPECT_THAT(unwrapOrFail(readLabels(samples, directory.write("labels", "0\n0\n1\n1\n"))),
              ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(getErrorMessage(readLabels(samples, directory.write("labels", "0\n1\n2\n3\n"))),
              AllOf(HasSubstr("ambiguous"), HasSubstr("cat/10.png"), HasSubstr("cat/2.png")));
}

class SampleList : public testing::Test {
protected:
  SampleList() {
    directory.write("my cat.png");
    directory.write("sub/b.png");
  }

  /// In `text`, A and B stand for the two files.
  Samples openList(StringRef text, StringRef labelColumn = {}) const {
    std::string list;
    for (auto [index, character] : llvm::enumerate(text)) {
      const bool isFile =
          (character == 'A' || character == 'B') && (index == 0 || !llvm::isAlnum(text[index - 1]));
      list += !isFile ? std::string(1, character) : character == 'A' ? "my cat.png" : "sub/b.png";
    }
    DatasetSource source = {directory.write("list", list)};
    source.listing = unwrapOrFail(source.listFiles(labelColumn));
    return unwrapOrFail(Samples::open(source));
  }

  TestDirectory directory;
};

TEST_F(SampleList, FindsTheLabelColumn) {
  for (StringRef text : {"A,3,\nB,10,\n",
                         "A 3\nB  10",
                         "A 3,\nB 10,",
                         "\xEF\xBB\xBFmy cat.png;3\r\n;\r\n\r\nsub\\b.png;10\r\n",
                         "A\t3\rB\t10",
                         "3,A\n10,B\n",
                         "0,A,3\n1,B,10\n",
                         "A,3,cat\nB,10,dog\n",
                         "A,train,3.0\nB,train,10.0\n",
                         "# my images\nA 3\n# A 7\nB 10\n",
                         "Validation set\nA 3\nB 10\n",
                         "Images of v1.2\nfile,label\n\"A\", \"3\"\n# more\nB , 10\n",
                         "label,file\n3,A\n10,B\n",
                         "file;width;Label\nA;28;3\nB;28;10\n",
                         ",file,label\n0,A,3\n1,B,10\n",
                         "\tpath\tfold\tlabel\n0\tA\t1\t3\n1\tB\t2\t10\n",
                         "path,fold,class_id\nA,1,3\nB,2,10\n",
                         "path,fold,Class ID\nA,1,3\nB,2,10\n",
                         "label_id,path,fold\n3,A,1\n10,B,2\n",
                         "# path,fold,label\nA,1,3\nB,2,10\n",
                         "path,fold,label\n# checked, twice, today\nA,1,3\nB,2,10\n",
                         "path fold label\nA 1 3\nB 2 10\n",
                         "fold path label\n1 A 3\n2 B 10\n",
                         "path,fold,classID,class\nA,1,3,cat\nB,2,10,dog\n",
                         "path,predicted_label,label\nA,1,3\nB,2,10\n",
                         "path,label,target\nA,3,3\nB,10,10\n"}) {
    SCOPED_TRACE(text.str());
    const Samples samples = openList(text);
    EXPECT_EQ(samples.getName(0), directory.path("my cat.png"));
    EXPECT_THAT(unwrapOrFail(readLabels(samples)), ElementsAre(3, 10));
  }
}

TEST_F(SampleList, RowIdentifiersAreNotLabels) {
  for (StringRef text : {"A\nB\n", "id,filename\n7,A\n8,B\n", ",path\n0,A\n1,B\n",
                         "\tpath\n0\tA\n1\tB\n", "Unnamed: 0,path,split\n0,A,val\n1,B,val\n",
                         "path,label\nA,\nB,\n", "path,image_id\nA,5\nB,6\n"})
    EXPECT_FALSE(openList(text).hasLabels()) << text.str();
}

TEST_F(SampleList, AnAmbiguousColumnFailsOnlyWhenLabelsAreRead) {
  for (StringRef text :
       {"A,1,3\nB,2,10\n", "0,A\n1,B\n", "path,x,y\nA,1,3\nB,2,10\n", "path,fold\nA,1\nB,2\n",
        "# scan,site\nA,1\nB,2\n", "scan fold\nA 1\nB 2\n", "path,fold,class\nA,1,cat\nB,2,dog\n",
        "path,label,class_id\nA,1,3\nB,2,10\n"}) {
    const Samples samples = openList(text);
    EXPECT_TRUE(samples.size() == 2 && samples.hasLabels()) << text.str();
    EXPECT_THAT(getErrorMessage(readLabels(samples)), HasSubstr("label-column")) << text.str();
  }
}

TEST_F(SampleList, SelectsAColumnByTitleOrNumber) {
  const StringRef text = "path,fold,digit\nA,1,3\nB,2,10\n";
  for (StringRef column : {"Digit", "3"})
    EXPECT_THAT(unwrapOrFail(readLabels(openList(text, column))), ElementsAre(3, 10));
  EXPECT_FALSE(openList(text, "none").hasLabels());
  EXPECT_THAT(getErrorMessage(readLabels(openList(text, "4"))), HasSubstr("3 ('digit')"));
}

TEST_F(SampleList, AMissingFileIsNotATitle) {
  for (StringRef first : {"gone.png,1", "gone,1", "gone/too"})
    EXPECT_THAT(
        getErrorMessage(readSampleList(directory.write("list", first.str() + "\nsub/b.png,2"))),
        HasSubstr("line 1"));
}

} // namespace
} // namespace ingot::test
