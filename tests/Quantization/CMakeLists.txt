ingot_unit_test(Quantization IngotBackends)
target_compile_definitions(QuantizationTests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
