find_package(yaml-cpp REQUIRED)
ingot_library(Quantization IngotOptimizer)
target_link_libraries(IngotQuantization PRIVATE yaml-cpp)
