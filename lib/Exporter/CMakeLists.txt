find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

ingot_library(Exporter IngotOptimizer)
target_link_libraries(IngotExporter PRIVATE onnx protobuf::libprotobuf)
