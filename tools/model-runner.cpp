// Runs a model on tensors from files, and times it.
#include "Flags.h"
#include "Tool.h"
#include "ingot/Data/TensorFile.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Driver/Timing.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringMap.h"

#include <numeric>

using namespace ingot;

namespace {

struct Options : ToolOptions {
  std::vector<std::string> inputPaths;
  std::string outputDirectory;
  std::optional<int64_t> iterations;
  bool time = false;
  bool timeLayers = false;

  bool isTimed() const { return iterations || time || timeLayers; }
};

/// In Glow's format.
void printTensor(raw_ostream &out, const Tensor &tensor) {
  constexpr size_t maxPrintedCount = 100;
  std::vector<double> values = tensor.toDoubles();
  out << "shape: ( ";
  for (int64_t extent : tensor.shape())
    out << extent << ' ';
  out << ")\nelemkind: " << (tensor.elem() == ElemType::F32 ? "float" : getName(tensor.elem()));
  if (!values.empty())
    out << llvm::format("\nmax: %.5f  min: %.5f  avg: %.5f", *llvm::max_element(values),
                        *llvm::min_element(values),
                        std::reduce(values.begin(), values.end()) / values.size());
  out << "\n[";
  llvm::interleaveComma(ArrayRef(values).take_front(maxPrintedCount), out,
                        [&](double value) { out << llvm::format("%.5f", value); });
  out << (values.size() > maxPrintedCount ? ", ...]\n" : "]\n");
}

Error printTimes(Executable &executable, const BundleSignature &signature, ArrayRef<Tensor> inputs,
                 const Options &options) {
  int64_t iterations = options.iterations.value_or(10);
  RunTimes times =
      INGOT_TRY(timeModel(executable, options.pipeline.backend, signature, inputs, iterations));
  if (options.timeLayers) {
    auto kernels =
        INGOT_TRY(static_cast<JitExecutable &>(executable).timeKernels(inputs, iterations));
    printResults([&](raw_ostream &out) { printKernelTimes(out, kernels); });
  }
  printResults([&](raw_ostream &out) { out << times << '\n'; });
  return Error::success();
}

/// With integer inputs, the files hold integers where the model itself declares floats.
/// Returns the original element types.
llvm::StringMap<ElemType> castInputsToFloat(const Model &model, const ImportOptions &import,
                                            MutableArrayRef<Tensor> inputs) {
  llvm::StringMap<ElemType> givenTypes;
  for (auto [input, tensor] : llvm::zip(getUserInputs(model, import), inputs)) {
    givenTypes[input.name] = tensor.elem();
    if (input.elem.value_or(ElemType::F32) == ElemType::F32)
      tensor = tensor.cast(ElemType::F32);
  }
  return givenTypes;
}

Error restoreIntegers(const Graph &graph, const llvm::StringMap<ElemType> &givenTypes,
                      MutableArrayRef<Tensor> inputs) {
  for (auto [input, tensor] : llvm::zip_equal(graph.inputs(), inputs)) {
    if (tensor.elem() == input->elem())
      continue;
    if (ElemType type = givenTypes.lookup(getIoName(*input));
        !givenTypes.empty() && type != input->elem())
      return makeError("input '{0}' is {1} under these flags, but its file holds {2}; "
                       "quantize it as the bundle's header says, or drop the flag",
                       getIoName(*input), input->elem(), type,
                       formatOption("convert-placeholders"));
    tensor = tensor.cast(input->elem());
  }
  return Error::success();
}

void declareTensorFiles(CommandLine &commandLine, const Model &model, const Options &options) {
  FileAccessPlan &plan = commandLine.getFileAccessPlan();
  plan.addInputs(options.inputPaths, formatOption("input"));
  const size_t selectedCount = options.pipeline.import.outputNames.size();
  if (!options.outputDirectory.empty())
    addNumberedTensorOutputs(plan, selectedCount > 0 ? selectedCount : model.outputs().size(),
                             options.outputDirectory, formatOption("output-dir"));
}

Error run(CommandLine &commandLine, Options &options) {
  std::unique_ptr<Model> model = INGOT_TRY(options.open(commandLine));
  declareTensorFiles(commandLine, *model, options);
  INGOT_TRY(checkFileAccess(commandLine));
  PipelineOptions &pipeline = options.pipeline;
  std::vector<Tensor> inputs;
  for (const std::string &path : options.inputPaths)
    inputs.push_back(INGOT_TRY(readTensorFile(path)));
  llvm::StringMap<ElemType> givenTypes;
  if (pipeline.quantization.hasIntegerIo())
    givenTypes = castInputsToFloat(*model, pipeline.import, inputs);
  bool usesRandomInputs = inputs.empty() && options.isTimed() && options.outputDirectory.empty();
  if (!usesRandomInputs)
    INGOT_TRY(bindInputTensors(*model, inputs, options.inputPaths, pipeline.import));

  Graph graph = INGOT_TRY(importGraph(*model, pipeline));
  model.reset();
  if (usesRandomInputs && !graph.inputs().empty())
    logNote("timing on random inputs; speed can depend on the values, so prefer " +
            formatOption("input", "FILE"));
  inputs = usesRandomInputs ? makeRandomInputs(graph)
                            : INGOT_TRY(getBoundInputs(graph, pipeline.import));
  auto signature = BundleSignature::fromGraph(graph, INGOT_TRY(prepareGraph(graph, pipeline)));
  INGOT_TRY(restoreIntegers(graph, givenTypes, inputs));
  std::unique_ptr<Executable> executable = INGOT_TRY(makeExecutable(std::move(graph), pipeline));

  ScopedLogStage stage("running the model");
  std::vector<Tensor> outputs = INGOT_TRY(executable->run(inputs));
  if (!options.outputDirectory.empty())
    INGOT_TRY(writeNumberedTensors(outputs, options.outputDirectory));
  if (options.isTimed())
    return printTimes(*executable, signature, inputs, options);
  if (options.outputDirectory.empty())
    printResults([&](raw_ostream &out) {
      out << "Model: " << options.modelPaths[0] << '\n';
      for (const Tensor &tensor : outputs)
        printTensor(out, tensor);
    });
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  CommandLine commandLine(
      "model-runner",
      "Runs an ONNX, TFLite or Caffe2 model on tensors from files, with the code that "
      "its bundle would hold, and times it.",
      "model-runner -m net.onnx -input=a.npy -input=b.npy -output-dir=results/\n"
      "model-runner -m net.onnx -load-profile=p.yaml -iterations=100");
  Options options;
  addModelFlags(commandLine, options);
  commandLine.beginGroup("Tensors");
  commandLine.add("input=FILE", "A .npy or ONNX .pb tensor for each input, in graph order.",
                  options.inputPaths);
  addOutputDirectory(commandLine, "output-dir=DIR",
                     "Write the outputs as 0.npy, 1.npy, ... instead of printing them.",
                     options.outputDirectory);
  addIoTypeFlags(commandLine, options);
  addBackendFlags(commandLine, options.pipeline);
  commandLine.addInteger(
      "iterations=N",
      "Print the minimum and the median time of N runs. Without -input, the inputs "
      "are random.",
      options.iterations, 1, 100'000'000);
  commandLine.add("time", "The same as -iterations=10.", options.time);
  commandLine.add("time-layers",
                  "Print each kernel's time on one thread, its estimated cycles, its GMAC/s and "
                  "its fraction of this machine's peak throughput.",
                  options.timeLayers);
  addQuantizationFlags(commandLine, options);
  addTargetFlags(commandLine, options.pipeline.compile.target, /*mayCrossCompile=*/false);
  addDumpFlags(commandLine, options.pipeline);
  return runTool(commandLine, argc, argv, [&] { return run(commandLine, options); });
}
