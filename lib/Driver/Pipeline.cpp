#include "ingot/Driver/Pipeline.h"

#include "ingot/Driver/FileKinds.h"
#include "ingot/Driver/Inputs.h"
#include "ingot/Driver/ProfileFiles.h"
#include "ingot/Graph/Printer.h"
#include "ingot/Graph/RandomSeed.h"
#include "ingot/Interpreter/Interpreter.h"
#include "ingot/Lowering/Passes.h"
#include "ingot/Support/Log.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

static bool printsAfter(const DumpOptions &options, StringRef pass) {
  return llvm::is_contained(options.printAfter, pass) ||
         llvm::is_contained(options.printAfter, "all");
}

static auto makePassPrinter(const DumpOptions &options) {
  return [&options](StringRef pass, const Graph &graph) {
    if (printsAfter(options, pass))
      *options.out << "; after " << pass << '\n' << graph;
  };
}

Expected<std::unique_ptr<Model>> openModel(ArrayRef<std::string> paths) {
  ScopedLogStage stage("reading '" + llvm::join(paths, "' and '") + "'");
  return Model::open(paths);
}

Expected<Profile> loadProfile(StringRef path, const Model &model) {
  ScopedLogStage stage("reading the profile '" + path + "'");
  Profile profile = INGOT_TRY(Profile::read(path));
  INGOT_TRY(withContext(profile.checkModel(model.fingerprint()), "'" + path + "'"));
  return profile;
}

/// An invalid graph is a bug in the stage that produced it.
static void verifyGraph(const Graph &graph) {
  if (Error failure = verify(graph))
    llvm::reportFatalInternalError(std::move(failure));
}

Expected<Graph> importGraph(const Model &model, const PipelineOptions &options) {
  auto afterPass = makePassPrinter(options.dump);
  Graph graph;
  {
    ScopedLogStage stage("importing the model");
    ImportOptions import = options.import;
    if (!import.note)
      import.note = logNote;
    if (options.profile)
      bindProfiledShapes(model, *options.profile, import);
    graph = INGOT_TRY(model.import(import));
    verifyGraph(graph);
    afterPass("import", graph);
  }
  ScopedLogStage stage("optimizing the graph");
  optimize(graph, afterPass);
  verifyGraph(graph);
  if (options.profile)
    INGOT_TRY(checkProfileApplies(*options.profile, model, options.import, graph));
  return graph;
}

Expected<QuantizationSummary> prepareGraph(Graph &graph, const PipelineOptions &options) {
  auto afterPass = makePassPrinter(options.dump);
  QuantizationSummary summary;
  if (options.quantizes()) {
    ScopedLogStage stage("quantizing the graph");
    const Profile none;
    const Profile &profile = options.profile ? *options.profile : none;
    summary = INGOT_TRY(quantize(graph, profile, options.quantization, afterPass));
    verifyGraph(graph);
  } else {
    ScopedLogStage stage("folding the model's own quantization");
    summary = foldModelQuantization(graph, afterPass);
    verifyGraph(graph);
  }
  for (const std::string &note : summary.notes)
    logDetail(note);

  ScopedLogStage stage("preparing the graph for its backend");
  finishOptimizing(graph, afterPass);
  verifyGraph(graph);
  INGOT_TRY(dumpGraph(graph, options.dump));
  return summary;
}

CompileOptions getCompileOptions(const PipelineOptions &options) {
  CompileOptions compile = options.compile;
  if (llvm::any_of(getLoweringPasses(),
                   [&](const LoweringPass &pass) { return printsAfter(options.dump, pass.name); }))
    compile.afterPass = makePassPrinter(options.dump);
  return compile;
}

Expected<std::unique_ptr<Executable>> makeExecutable(Graph graph, const PipelineOptions &options) {
  bindRandomSeed(graph, options.randomSeed);
  if (options.backend == Backend::Interpreter)
    return makeInterpreter(std::move(graph));
  ScopedLogStage stage("generating code");
  return compileToJit(std::move(graph), getCompileOptions(options), options.threads);
}

std::vector<StringRef> getPassNames() {
  std::vector<StringRef> names = {"all", "import"};
  for (const Pass &pass : getOptimizerPasses())
    names.push_back(pass.name);
  llvm::append_range(names, getQuantizationPassNames());
  for (const LoweringPass &pass : getLoweringPasses())
    names.push_back(pass.name);
  return names;
}

Error dumpGraph(const Graph &graph, const DumpOptions &options) {
  if (options.graph)
    *options.out << graph;
  if (options.dotPath.empty())
    return Error::success();
  return writeFile(options.dotPath, getDotFileKind(),
                   [&](raw_ostream &out) { printDot(out, graph); });
}

} // namespace ingot
