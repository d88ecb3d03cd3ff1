ingot_library(Interpreter IngotGraph)
