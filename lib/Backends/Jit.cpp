// Runs a bundle's kernels in this process.
#include "Compilation.h"
#include "LoadedCode.h"

#include "ingot/Backends/IoBuffers.h"
#include "ingot/IR/Printer.h"
#include "ingot/Support/Error.h"

#include "llvm/IR/Module.h"

#include <ingot_thread_pool.h>

#include <chrono>
#include <cmath>
#include <map>

namespace ingot {
namespace {

using InstructionHook = void (*)(void *state, ingot_task task, void *pointers, size_t tasks,
                                 size_t index);
using RunFunction = int (*)(void *const *slots, void *workspace, const void *weights,
                            InstructionHook hook, void *state);

double measureSeconds(function_ref<void()> work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Multiply-adds per second in a loop that does nothing else.
Expected<double> measurePeakThroughput(const DotInstruction &dot, const Target &target) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = makeModule("peak", target, context);
  int64_t macsPerRound = emitPeakLoop(*module, "peak", dot, target);
  optimizeModule(*module, target);
  std::shared_ptr<void> code = INGOT_TRY(loadFunction(*module, "peak", target));
  Tensor page(ElemType::U8, {4096});
  constexpr size_t rounds = 20000;
  double minSeconds = HUGE_VAL;
  for (int repetition = 0; repetition < 50; ++repetition)
    minSeconds =
        std::min(minSeconds, measureSeconds([&] {
                   reinterpret_cast<void (*)(void *, size_t)>(code.get())(page.data(), rounds);
                 }));
  return static_cast<double>(macsPerRound * rounds) / minSeconds;
}

class Jit final : public JitExecutable {
public:
  Jit(const Graph &graph, Target target, int threads)
      : target(std::move(target)), slots(getIoSlots(graph)) {
    ingot_pool_start(&pool, threads);
  }
  ~Jit() override { ingot_pool_stop(&pool); }

  Error compile(Graph graph, const CompileOptions &options) {
    program = INGOT_TRY(lowerForTarget(std::move(graph), target, options));
    instructions = flattenInstructions(program.body);
    workspace = Tensor(ElemType::U8, {program.workspaceBytes});
    // A bundle's workspace may hold anything. NaN makes code that relies on zeros fail here too.
    llvm::fill(workspace.mutableValues<uint8_t>(), 0xff);
    weights = Tensor(ElemType::U8, {program.weightBytes});
    for (Buffer *buffer : program.weights)
      std::copy_n(std::exchange(buffer->contents, {}).data(), buffer->bytes,
                  weights.data() + buffer->byteOffset);

    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> module = makeModule("jit", target, context);
    llvm::Function *function = emitProgram(*module, program, target, Dispatch::EveryInstruction);
    function->setLinkage(llvm::Function::ExternalLinkage);
    optimizeAndDump(*module, target, options);
    code = INGOT_TRY(loadFunction(*module, function->getName(), target));
    return Error::success();
  }

  Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs, Observer observer) override {
    return runOnTensors(inputs, [&](ingot_task task, void *pointers, size_t tasks, size_t index) {
      if (task)
        return runKernel(task, pointers, tasks);
      const auto &observation = *instructions[index]->as<Observation>();
      if (observer)
        observer(observation.slot,
                 {*static_cast<const float **>(pointers),
                  static_cast<size_t>(observation.values.size())},
                 observation.channels);
    });
  }

  RunStatus runInPlace(ArrayRef<void *> buffers) override {
    return runInstructions(buffers, [&](ingot_task task, void *pointers, size_t tasks, size_t) {
      if (task)
        runKernel(task, pointers, tasks);
    });
  }

  Expected<std::vector<KernelTiming>> timeKernels(ArrayRef<Tensor> inputs,
                                                  int iterations) override {
    std::vector<double> minSeconds(instructions.size(), HUGE_VAL);
    std::vector<int64_t> calls;
    for (int iteration = 0; iteration < std::max(iterations, 1); ++iteration) {
      std::vector<double> seconds(minSeconds.size());
      calls.assign(minSeconds.size(), 0);
      INGOT_TRY(
          runOnTensors(inputs, [&](ingot_task task, void *pointers, size_t tasks, size_t index) {
            ++calls[index];
            if (task)
              seconds[index] += measureSeconds([&] { task(pointers, 0, tasks); });
          }));
      for (auto [minimum, latest] : llvm::zip_equal(minSeconds, seconds))
        minimum = std::min(minimum, latest);
    }
    return summarizeTimings(minSeconds, calls);
  }

  int64_t workspaceBytes() const override { return program.workspaceBytes; }
  int64_t weightBytes() const override { return program.weightBytes; }

private:
  using InstructionRunner =
      function_ref<void(ingot_task task, void *pointers, size_t tasks, size_t index)>;

  void runKernel(ingot_task task, void *pointers, size_t tasks) {
    if (tasks > 1 && pool.threads > 1)
      ingot_pool_for(&pool, task, pointers, tasks);
    else
      task(pointers, 0, tasks);
  }

  RunStatus runInstructions(ArrayRef<void *> buffers, InstructionRunner runner) {
    assert(buffers.size() == slots.size());
    InstructionHook hook = [](void *state, ingot_task task, void *pointers, size_t tasks,
                              size_t index) {
      (*static_cast<InstructionRunner *>(state))(task, pointers, tasks, index);
    };
    return static_cast<RunStatus>(reinterpret_cast<RunFunction>(code.get())(
        buffers.data(), workspace.data(), weights.data(), hook, &runner));
  }

  Expected<std::vector<Tensor>> runOnTensors(ArrayRef<Tensor> inputs, InstructionRunner runner) {
    const IoBuffers buffers(slots, inputs);
    INGOT_TRY(toError(runInstructions(buffers.getPointers(), runner)));
    return buffers.getOutputs();
  }

  /// One entry for each kind of kernel of each layer, however many tiles it runs in.
  Expected<std::vector<KernelTiming>> summarizeTimings(ArrayRef<double> seconds,
                                                       ArrayRef<int64_t> calls) const {
    std::vector<KernelTiming> timings;
    std::map<ElemType, double> peakThroughputs;
    for (auto [index, instruction] : llvm::enumerate(instructions)) {
      const auto *kernel = instruction->as<Kernel>();
      if (!kernel)
        continue;
      std::string description = describeKernel(*kernel);
      auto earlier = timings.rbegin();
      while (earlier != timings.rend() && earlier->origin == kernel->origin &&
             earlier->description != description)
        ++earlier;
      bool isNew = earlier == timings.rend() || earlier->origin != kernel->origin;
      KernelTiming &timing = isNew ? timings.emplace_back(description, kernel->origin) : *earlier;
      timing.seconds += seconds[index];
      timing.multiplyAdds += kernel->multiplyAdds * calls[index];
      timing.estimatedCycles += kernel->estimatedCycles * calls[index];
      if (kernel->multiplyAdds == 0)
        continue;
      const ElemType input = kernel->getOperand(OperandName::Input).elem;
      const BufferView *weightView = kernel->findOperand(OperandName::Weights);
      if (!peakThroughputs.contains(input))
        peakThroughputs[input] =
            INGOT_TRY(measurePeakThroughput(target.getInfo().hardware.selectDotInstruction(
                                                input, weightView ? weightView->elem : input, true),
                                            target));
      timing.peakMacsPerSecond = peakThroughputs[input];
    }
    return timings;
  }

  Target target;
  std::vector<IoSlot> slots;
  Program program;
  std::vector<const Instruction *> instructions;
  Tensor workspace, weights;
  std::shared_ptr<void> code;
  ingot_pool pool = {};
};

} // namespace

Expected<std::unique_ptr<JitExecutable>> compileToJit(Graph graph, const CompileOptions &options,
                                                      int threads) {
  Target requested = INGOT_TRY(Target::create(options.target));
  if (!options.emulatesTarget)
    INGOT_TRY(requested.checkRunsOnHost());
  auto jit = std::make_unique<Jit>(
      graph,
      options.emulatesTarget ? INGOT_TRY(requested.createEmulatedTarget()) : std::move(requested),
      threads);
  INGOT_TRY(jit->compile(std::move(graph), options));
  return jit;
}

} // namespace ingot
