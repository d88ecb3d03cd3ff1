ingot_library(Graph IngotSupport)
