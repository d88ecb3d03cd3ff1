#include "SharedLibrary.h"

#include "ingot/Support/Files.h"
#include "ingot/Support/Log.h"
#include "ingot/Support/Option.h"
#include "ingot/Support/Subprocess.h"

#include "llvm/Support/Program.h"

namespace ingot {

Expected<std::string> linkSharedLibrary(StringRef name, StringRef object, StringRef code,
                                        StringRef compiler) {
  ScopedLogStage stage("linking " + name + ".so");
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(compiler);
  if (!program)
    return makeError("{0}: there is no '{1}' to link with; install a C compiler, or select one "
                     "with {2}",
                     formatOption("emit-shared"), compiler, formatOption("linker"));
  const TemporaryDirectory directory = INGOT_TRY(TemporaryDirectory::create());
  const std::string sourcePath = directory.getPath("exports.c");
  const std::string objectPath = directory.getPath("bundle.o");
  const std::string libraryPath = directory.getPath("bundle.so");
  INGOT_TRY(writeFile(sourcePath, getTemporaryFileKind(), [&](raw_ostream &out) { out << code; }));
  INGOT_TRY(
      writeFile(objectPath, getTemporaryFileKind(), [&](raw_ostream &out) { out << object; }));

  const SubprocessOptions link = {.arguments = {*program, "-shared", "-fPIC", "-O2",
                                                ("-Wl,-soname," + name + ".so").str(), sourcePath,
                                                objectPath, "-o", libraryPath},
                                  .outputPath = directory.getPath("messages"),
                                  .capturesStderr = true,
                                  .overridesTmpdir = true};
  if (Error failure = runSubprocess(link, directory)) {
    std::string messages;
    if (const auto file = llvm::expectedToOptional(readFile(link.outputPath)))
      messages = "\n" + (*file)->getBuffer().str();
    return makeError("{0}: '{1}' could not link the bundle ({2}); for another target, select its C "
                     "compiler with {3}{4}",
                     formatOption("emit-shared"), compiler, llvm::toString(std::move(failure)),
                     formatOption("linker"), StringRef(messages).rtrim());
  }
  return INGOT_TRY(readFile(libraryPath))->getBuffer().str();
}

} // namespace ingot
