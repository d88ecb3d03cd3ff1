ingot_library(MemoryPlanning IngotIR)
