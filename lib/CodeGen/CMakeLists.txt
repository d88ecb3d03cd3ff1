ingot_library(CodeGen IngotIR HEADERS CodeGenHeaders)
target_include_directories(IngotCodeGen PRIVATE .)
