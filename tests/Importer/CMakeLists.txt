find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

ingot_unit_test(Importer IngotImporter onnx)
target_compile_definitions(ImporterTests PRIVATE INGOT_DOCS="${PROJECT_SOURCE_DIR}/docs")
