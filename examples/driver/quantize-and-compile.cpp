// Profiles and compiles a model, as model-profiler and model-compiler do, through the C++ API.
#include "ingot/Driver/Bundle.h"
#include "ingot/Driver/Profiling.h"

int main(int argc, char **argv) {
  if (argc != 4) {
    llvm::errs() << "usage: " << argv[0] << " MODEL SAMPLES OUTPUT_DIR\n";
    return 1;
  }
  llvm::ExitOnError check("error: ");
  std::unique_ptr<ingot::Model> model = check(ingot::openModel(std::string(argv[1])));

  ingot::DatasetOptions dataset;
  dataset.sources.push_back({.path = argv[2]});
  ingot::PipelineOptions pipeline;
  pipeline.profile = check(ingot::profileModel(*model, dataset, pipeline));

  ingot::Bundle bundle = check(ingot::compileBundle(*model, pipeline, {.name = "net"}));
  check(bundle.write(argv[3]));
  bundle.printSummary(llvm::outs());
}
