// The object file of a bundle: its programs, their weights and their entry points.
#include "ingot/Backends/Object.h"

#include "Compilation.h"
#include "EmitEntryPoint.h"
#include "ObjectFile.h"
#include "PlatformAbi.h"
#include "SharedWeights.h"
#include "StackMeter.h"

#include "ingot/MemoryPlanning/MemoryPlanner.h"
#include "ingot/Support/Error.h"
#include "ingot/Support/Option.h"

#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/Regex.h"
#include "llvm/Target/TargetMachine.h"

namespace ingot {
namespace {

static_assert(ObjectCode::workspaceAlignment == Program::alignment);

struct LoweredVariant {
  VariantInfo info;
  Target target;
  Program program;
};

Error checkWeightsSection(const ObjectRequest &request, const Target &target) {
  StringRef name = request.weightsSection;
  if (name.empty())
    return Error::success();
  if (request.glow || !target.triple().isOSBinFormatELF())
    return makeError("{0} is for ELF objects that hold their weights; omit it, or omit {1} and "
                     "choose an ELF target",
                     formatOption("weights-section"), formatOption("bundle-api"));
  // The assembler gives these names meanings of their own.
  static const llvm::Regex reserved(
      R"(^\.([st]?bss|tdata|text|(pre)?init_array|fini_array|eh_frame|note|rela?|symtab|strtab|ARM|riscv|gnu|llvm)(\.|$))");
  if (!llvm::Regex("^[A-Za-z_.][A-Za-z0-9_.]*$").match(name) || reserved.match(name))
    return makeError("{0}: '{1}' cannot hold constant data; choose a name of your own from "
                     "letters, digits, '_' and '.', such as .weights",
                     formatOption("weights-section"), name);
  return Error::success();
}

Error checkCanShareObject(const LoweredVariant &earlier, StringRef name, const Target &target) {
  const llvm::Triple &triple = earlier.target.triple();
  if (earlier.info.name == name)
    return makeError("two variants are both named '{0}'; remove the duplicate from {1} or {2}",
                     name, formatOption("mcpu"), formatOption("onnx-define-symbol"));
  if (target.triple() != triple)
    return makeError("{0}: {1} and {2} are of different architectures; compile a bundle for each",
                     formatOption("mcpu"), earlier.target.cpu(), target.cpu());
  if (earlier.target.cpu() != target.cpu() && !triple.isX86() && !triple.isAArch64())
    return makeError("{0} takes a list only for x86 and AArch64; compile a bundle for each CPU",
                     formatOption("mcpu"));
  return Error::success();
}

std::vector<EntryPoint> describeEntryPoints(const Variant &variant, const Target &target,
                                            const std::optional<GlowLayout> &glow) {
  const std::vector<IoSlot> slots = getIoSlots(variant.graph);
  if (glow)
    return {describeGlowRun(*glow, slots)};
  if (!target.isHosted())
    return {describeRun(variant.name, slots)};
  return {describeRun(variant.name, slots), describeRunParallel(variant.name, slots)};
}

/// Makes each function carry its own CPU, so that it keeps it in a module with other variants.
void addTargetAttributes(llvm::Module &module, const Target &target) {
  const llvm::TargetMachine &machine = target.targetMachine();
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", machine.getTargetCPU());
    if (!function.hasFnAttribute("target-features"))
      function.addFnAttr("target-features", machine.getTargetFeatureString());
  }
}

class ObjectBuilder {
public:
  ObjectBuilder(ObjectRequest request, const CompileOptions &options)
      : request(std::move(request)), options(options), weights(this->request.name + "_weights") {}

  Expected<ObjectCode> build() && {
    for (Variant &variant : request.variants)
      INGOT_TRY(lowerVariant(std::move(variant)));
    describeVariants();
    std::unique_ptr<llvm::Module> module = emitModule(variants[0]);
    for (const LoweredVariant &variant : llvm::drop_begin(variants))
      if (llvm::Linker::linkModules(*module, emitModule(variant)))
        llvm::reportFatalInternalError("the variants' modules do not link");
    INGOT_TRY(variants[0].target.isHosted() ? emitObjectFile(*module).takeError()
                                            : emitFirmwareObjectFile(*module));
    return std::move(object);
  }

private:
  bool hasExternalWeights() const {
    return variants[0].info.entryPoints[0].findParameter(Parameter::Role::Weights).has_value();
  }

  Error lowerVariant(Variant variant) {
    Target target = INGOT_TRY(Target::create(variant.target));
    INGOT_TRY(checkWeightsSection(request, target));
    for (const LoweredVariant &earlier : variants)
      INGOT_TRY(checkCanShareObject(earlier, variant.name, target));
    VariantInfo info = {.name = variant.name,
                        .cpu = target.cpu(),
                        .features = target.features(),
                        .entryPoints = describeEntryPoints(variant, target, request.glow)};
    Program program = INGOT_TRY(lowerForTarget(std::move(variant.graph), target, options));
    info.workspaceBytes = program.workspaceBytes;
    weights.add(program);
    variants.push_back({std::move(info), std::move(target), std::move(program)});
    return Error::success();
  }

  /// Fills in what is known before code is generated.
  void describeVariants() {
    const Target &target = variants[0].target;
    const llvm::Triple &triple = target.triple();
    object.triple = triple.str();
    object.weightBytes = weights.getByteSize();
    for (const LoweredVariant &variant : variants) {
      object.variants.push_back(variant.info);
      object.workspaceBytes = std::max(object.workspaceBytes, variant.info.workspaceBytes);
    }
    const Program &baseline =
        variants[&object.getBaselineVariant() - object.variants.data()].program;
    object.minWeightBytes = baseline.weightBytes - baseline.speedOnlyWeightBytes;
    // The query needs a C library, which a program for a CPU that the user named may not have.
    if (triple.isAArch64() && target.isHostCpu() && (triple.isOSLinux() || triple.isOSDarwin()))
      object.cpuCheck = CpuCheck::InHeader;
  }

  /// The optimized module of one variant, with the weights only declared.
  std::unique_ptr<llvm::Module> emitModule(const LoweredVariant &variant) {
    const Target &target = variant.target;
    std::unique_ptr<llvm::Module> module = makeModule(request.name, target, context);
    llvm::Function *run = emitProgram(*module, variant.program, target, Dispatch::ParallelFor);
    llvm::GlobalVariable *weightBlock = hasExternalWeights() ? nullptr : weights.declare(*module);
    for (const EntryPoint &entry : variant.info.entryPoints)
      emitEntryPoint(entry, *run, weightBlock);
    if (request.glow && request.glow->hasConfig)
      emitGlowConfig(*module, variant.info.name, *request.glow, object.weightBytes,
                     object.workspaceBytes);
    if (emitCpuCheck(*module, variant.info.name + "_cpu_supported", target))
      object.cpuCheck = CpuCheck::InObject;
    applyPlatformAbi(*module, target);
    if (variants.size() > 1)
      addTargetAttributes(*module, target);
    optimizeAndDump(*module, target, options);
    return module;
  }

  Expected<ObjectFileInfo> emitObjectFile(llvm::Module &module) {
    if (!hasExternalWeights())
      weights.define(module, request.weightsSection);
    object.bytes = emitMachineCode(module, variants[0].target, CodeFormat::Object);
    if (hasExternalWeights())
      object.externalWeights = weights.takeBytes(GlowLayout::getAreaSize(object.weightBytes));
    else
      INGOT_TRY(weights.moveIntoObject(object.bytes, module));
    ObjectFileInfo info = INGOT_TRY(inspectObjectFile(object.bytes));
    object.codeBytes = info.codeBytes;
    object.undefinedSymbols = info.undefinedSymbols;
    return info;
  }

  Error emitFirmwareObjectFile(llvm::Module &module) {
    const StackMeter stackMeter(module);
    FirmwareInfo firmware = {.flashBytes = INGOT_TRY(emitObjectFile(module)).readOnlyBytes,
                             .canRunInPlace = true};
    firmware.stackBytes = stackMeter.getMaxDepth();
    for (const LoweredVariant &variant : variants) {
      firmware.ramBytes =
          std::max(firmware.ramBytes, object.workspaceBytes + variant.program.ioBytes);
      firmware.canRunInPlace &= canRunInPlace(variant.program);
    }
    object.firmware = firmware;
    // GCC's objects for bare-metal Arm have no such note, and GNU ld warns about each of them if
    // another object has one. LLVM has no option to omit it.
    if (const llvm::Triple &triple = module.getTargetTriple();
        (triple.isARM() || triple.isThumb()) && triple.isOSBinFormatELF())
      object.bytes = INGOT_TRY(removeElfSection(object.bytes, ".note.GNU-stack"));
    return Error::success();
  }

  ObjectRequest request;
  const CompileOptions &options;
  llvm::LLVMContext context;
  std::vector<LoweredVariant> variants;
  SharedWeights weights;
  ObjectCode object;
};

} // namespace

const VariantInfo &ObjectCode::getBaselineVariant() const {
  return *llvm::min_element(variants, [](const VariantInfo &a, const VariantInfo &b) {
    return a.features.size() < b.features.size();
  });
}

Expected<ObjectCode> compileToObject(ObjectRequest request, const CompileOptions &options) {
  return ObjectBuilder(std::move(request), options).build();
}

} // namespace ingot
