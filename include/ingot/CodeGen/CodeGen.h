// From a program to LLVM IR, and from there to machine code.
#pragma once

#include "ingot/CodeGen/Target.h"
#include "ingot/IR/Program.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
} // namespace llvm

namespace ingot {

/// How the function of emitProgram() calls its kernels. Each is an ingot_task, whose context is the
/// array of pointers to its views.
enum class Dispatch : uint8_t {
  /// `hook` is an ingot_parallel_for, or null. It gets the parallel kernels and the forks.
  ParallelFor,
  /// `hook` gets every kernel, fork and observation, with its index in flattenInstructions() as a
  /// fifth argument.
  EveryInstruction,
};

std::unique_ptr<llvm::Module> makeModule(StringRef name, const Target &target,
                                         llvm::LLVMContext &context);

/// Adds the kernels, and an internal function that runs them and returns a RunStatus:
///
///     int run(void *const *ioBuffers, void *workspace, const void *weights, hook, void
///     *hookState);
llvm::Function *emitProgram(llvm::Module &module, const Program &program, const Target &target,
                            Dispatch dispatch);

/// Adds `int name(void)`, which returns whether the CPU has the target's features. Returns false if
/// the target has no way to query them.
bool emitCpuCheck(llvm::Module &module, StringRef name, const Target &target);

/// Adds `void name(void *scratch, size_t iterations)`, which runs only `dot`, on a page of zeros.
/// Returns the multiply-adds of an iteration.
int64_t emitPeakLoop(llvm::Module &module, StringRef name, const DotInstruction &dot,
                     const Target &target);

/// Cleans up after the generators. They have already vectorized, tiled and unrolled.
void optimizeModule(llvm::Module &module, const Target &target);

/// An attribute of an inline assembly call: the bytes that it pushes below its function's frame.
constexpr const char *pushedBytesAttribute = "pushed-bytes";

enum class CodeFormat : uint8_t { Object, Assembly };
SmallVector<char, 0> emitMachineCode(llvm::Module &module, const Target &target, CodeFormat format);

/// Splits the module into objects that link to the same kernels, and compiles each on a thread.
std::vector<SmallVector<char, 0>> emitObjectsInParallel(llvm::Module &module, const Target &target,
                                                        unsigned objectCount);

} // namespace ingot
