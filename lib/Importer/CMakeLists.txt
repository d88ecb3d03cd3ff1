find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

ingot_library(Importer IngotInterpreter)
target_include_directories(IngotImporter PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(IngotImporter PRIVATE onnx)

protobuf_generate_cpp(caffe2Sources caffe2Headers Caffe2/caffe2.proto)
target_sources(IngotImporter PRIVATE ${caffe2Sources} ${caffe2Headers})
target_include_directories(IngotImporter SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(IngotImporter PRIVATE protobuf::libprotobuf)

# FlatBuffers is header-only once its locale support, which only parses text, is off.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
add_custom_command(OUTPUT tflite_generated.h DEPENDS TFLite/tflite.fbs VERBATIM
  COMMAND ${FLATC} --cpp --scoped-enums --reflect-names --no-warnings
    ${CMAKE_CURRENT_SOURCE_DIR}/TFLite/tflite.fbs)
target_sources(IngotImporter PRIVATE tflite_generated.h)
target_include_directories(IngotImporter SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
file(GLOB tfliteReaders CONFIGURE_DEPENDS TFLite/*Reader.cpp)
set_source_files_properties(${tfliteReaders} PROPERTIES
  COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)
