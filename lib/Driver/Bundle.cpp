#include "ingot/Driver/Bundle.h"

#include "BundleNames.h"
#include "SharedLibrary.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {

static std::string printToString(function_ref<void(raw_ostream &)> print) {
  std::string text;
  llvm::raw_string_ostream out(text);
  print(out);
  return text;
}

namespace {

/// One value for each symbol of BundleOptions::symbolValues, and the name of that network.
struct Binding {
  std::string name;
  std::map<std::string, int64_t> symbols;
};

std::vector<Binding> enumerateBindings(StringRef name, const BundleOptions &options) {
  std::vector<Binding> bindings = {{name.str()}};
  for (const auto &[symbol, values] : options.symbolValues) {
    for (const Binding &partial : std::exchange(bindings, {})) {
      for (int64_t value : values) {
        Binding &binding = bindings.emplace_back(partial);
        binding.name = toIdentifier(partial.name + "_" + symbol + std::to_string(value));
        binding.symbols[symbol] = value;
      }
    }
  }
  return bindings;
}

void addPreprocessing(BundleSignature &signature, const Profile &profile) {
  for (BundleTensor &input : signature.inputs)
    for (const ProfiledInput &profiled : profile.inputs)
      if (profiled.name == input.name)
        input.preprocessing = profiled.preprocessing;
}

/// Adds the network for one binding to the bundle, and its variants to the request.
Error addNetwork(const Model &model, PipelineOptions pipeline, const BundleOptions &options,
                 const Binding &binding, Bundle &bundle, ObjectRequest &request) {
  for (const auto &[symbol, value] : binding.symbols)
    pipeline.import.symbols[symbol] = value;
  Graph graph = INGOT_TRY(importGraph(model, pipeline));
  bundle.quantization = INGOT_TRY(prepareGraph(graph, pipeline));
  BundleNetwork &network = bundle.networks.emplace_back(
      BundleNetwork{binding.name, BundleSignature::fromGraph(graph, bundle.quantization)});
  if (pipeline.profile)
    addPreprocessing(network.signature, *pipeline.profile);

  TargetOptions target = pipeline.compile.target;
  auto addVariant = [&](const std::string &name) {
    network.variantNames.push_back(name);
    request.variants.push_back({name, graph.clone(), target});
  };
  if (options.cpus.empty())
    addVariant(network.name);
  for (const std::string &cpu : options.cpus) {
    target.cpu = cpu;
    addVariant(options.cpus.size() == 1 ? network.name : toIdentifier(network.name + "_" + cpu));
  }
  return Error::success();
}

Error checkOptions(const BundleOptions &options) {
  bool hasVariants = options.cpus.size() > 1 || !options.symbolValues.empty();
  if (hasVariants && options.api != BundleApi::Ingot)
    return makeError(
        "Glow's bundle API has one entry point; give {0} and {1} one value each, or omit {2}",
        formatOption("mcpu"), formatOption("onnx-define-symbol"), formatOption("bundle-api"));
  return checkBundleNames(options);
}

Expected<ObjectCode> generateCode(ObjectRequest request, const CompileOptions &options) {
  ScopedLogStage stage("generating code");
  return compileToObject(std::move(request), options);
}

void addGlowFiles(Bundle &bundle, const GlowLayout &glow) {
  bundle.auxiliaryFiles[".h"] = printToString([&](raw_ostream &out) {
    printGlowHeader(out, bundle.name, bundle.networks[0].signature, glow, bundle.object);
  });
  bundle.hasWeightsText = !glow.hasConfig;
  bundle.auxiliaryFiles[".weights.bin"] = std::move(bundle.object.externalWeights);
}

/// C for NAME.so, which exports what the header only inlines, and each network's description.
std::string generateExportsSource(const Bundle &bundle) {
  return printToString([&](raw_ostream &out) {
    out << "#define INGOT_DISPATCH\n" << bundle.auxiliaryFiles.at(".h");
    for (const BundleNetwork &network : bundle.networks) {
      out << "const unsigned char " << network.name << "_description[] = {";
      for (uint8_t byte : printToString(
               [&](raw_ostream &json) { printDescription(json, network, bundle.object); }))
        out << static_cast<int>(byte) << ',';
      out << "0};\n";
    }
  });
}

} // namespace

Expected<Bundle> compileBundle(const Model &model, const PipelineOptions &pipeline,
                               const BundleOptions &options) {
  INGOT_TRY(checkOptions(options));
  Bundle bundle{toIdentifier(options.name)};
  bundle.modelFilePaths = model.getFilePaths();
  ObjectRequest request{.name = bundle.name, .weightsSection = options.weightsSection};
  for (const Binding &binding : enumerateBindings(bundle.name, options))
    INGOT_TRY(addNetwork(model, pipeline, options, binding, bundle, request));
  std::optional<GlowLayout> glow;
  if (options.api != BundleApi::Ingot)
    glow = request.glow = makeGlowLayout(
        bundle.networks[0].signature, options.entryName.empty() ? bundle.name : options.entryName,
        options.api == BundleApi::GlowDynamic);

  CompileOptions compile = getCompileOptions(pipeline);
  std::string assembly;
  llvm::raw_string_ostream assemblyStream(assembly);
  if (options.withAssembly)
    compile.dumpAssembly = &assemblyStream;
  bundle.object = INGOT_TRY(generateCode(std::move(request), compile));

  if (glow)
    addGlowFiles(bundle, *glow);
  else
    bundle.auxiliaryFiles[".h"] = printToString(
        [&](raw_ostream &out) { printHeader(out, bundle.name, bundle.networks, bundle.object); });
  if (options.withAssembly) {
    bundle.auxiliaryFiles[".s"] = assembly;
    if (pipeline.compile.dumpAssembly)
      *pipeline.compile.dumpAssembly << assembly;
  }
  if (options.withSharedLibrary)
    bundle.auxiliaryFiles[".so"] =
        INGOT_TRY(linkSharedLibrary(bundle.name, llvm::toStringRef(bundle.object.bytes),
                                    generateExportsSource(bundle), options.linker));
  return bundle;
}

} // namespace ingot
