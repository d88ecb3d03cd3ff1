ingot_library(IR IngotGraph)
