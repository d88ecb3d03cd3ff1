#include "Flags.h"

#include "ingot/Support/Option.h"

namespace ingot {

static void addStreamFlag(CommandLine &commandLine, StringRef name, StringRef help,
                          raw_ostream *&stream) {
  commandLine.add(name, help, [&stream](StringRef value) -> Error {
    stream = INGOT_TRY(CommandLine::parseBoolean(value)) ? &llvm::outs() : nullptr;
    return Error::success();
  });
}

void addDumpFlags(CommandLine &commandLine, PipelineOptions &options) {
  commandLine.beginGroup("Dumps");
  commandLine.add("dump-graph", "Print the final graph.", options.dump.graph);
  addOutputFile(commandLine, "dump-graph-DAG=FILE", "Write the final graph for Graphviz.",
                getDotFileKind(), options.dump.dotPath);
  commandLine.addList("print-after=PASS",
                      "Print the graph after these passes: " + llvm::join(getPassNames(), ", ") +
                          ".",
                      options.dump.printAfter);
  addStreamFlag(commandLine, "dump-ir", "Print the kernels and their buffers.",
                options.compile.dumpIR);
  addStreamFlag(commandLine, "dump-llvm-ir", "Print the LLVM IR.", options.compile.dumpLLVMIR);
  addStreamFlag(commandLine, "dump-llvm-asm", "Print the assembly.", options.compile.dumpAssembly);
  commandLine.addCheck([&]() -> Error {
    for (const std::string &pass : options.dump.printAfter)
      if (!llvm::is_contained(getPassNames(), pass))
        return makeError("{0}: there is no pass '{1}'; use {2}", formatOption("print-after"), pass,
                         llvm::join(getPassNames(), ", "));
    return Error::success();
  });
}

} // namespace ingot
