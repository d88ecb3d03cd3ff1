ingot_library(Support)
