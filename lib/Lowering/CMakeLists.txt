ingot_library(Lowering IngotIR IngotOptimizer)
target_include_directories(IngotLowering PRIVATE .)
