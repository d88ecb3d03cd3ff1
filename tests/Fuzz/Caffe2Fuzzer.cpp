#include "Import.h"
#include "Mutator.h"
#include "caffe2.pb.h"

/// The input is a predict net, the word "INIT", and an init net.
llvm::Error ingot::fuzz::consume(StringRef bytes) {
  auto [predict, init] = bytes.split("INIT");
  return importModel({InputFile(predict.starts_with("op {") ? "pbtxt" : "pb", predict).path(),
                      InputFile("pb", init).path()});
}

extern "C" size_t LLVMFuzzerCustomMutator(char *bytes, size_t size, size_t maxSize, unsigned seed) {
  using namespace ingot::fuzz;
  auto [predict, init] = llvm::StringRef(bytes, size).split("INIT");
  std::string nets[] = {predict.str(), init.str()};
  std::string &chosen = nets[seed % 4 == 0];
  ingot::importer::caffe2::NetDef net;
  chosen = mutateMessage(net, chosen, seed);
  return storeMutation(nets[0] + "INIT" + nets[1], bytes, size, maxSize);
}
