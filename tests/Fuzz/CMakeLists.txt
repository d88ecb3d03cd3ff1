# Every build compiles the fuzzers, so that they are checked and linted. INGOT_FUZZ links them too.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

add_library(FuzzSupport OBJECT Entry.cpp Mutator.cpp)
target_link_libraries(FuzzSupport PUBLIC IngotSupport protobuf::libprotobuf)
add_custom_target(fuzzers)

# The remaining arguments are the libraries under test.
function(ingot_fuzzer name source)
  set(target fuzz-${name})
  if(INGOT_FUZZ)
    add_executable(${target} ${source})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target} OBJECT ${source})
  endif()
  target_link_libraries(${target} PRIVATE FuzzSupport ${ARGN})
  target_compile_definitions(${target} PRIVATE CASES="${PROJECT_SOURCE_DIR}/tests/cases")
  add_dependencies(fuzzers ${target})
endfunction()

ingot_fuzzer(onnx OnnxFuzzer.cpp IngotImporter onnx)
ingot_fuzzer(caffe2 Caffe2Fuzzer.cpp IngotImporter)
# For caffe2.pb.h, which building the importer generates.
target_include_directories(fuzz-caffe2 SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/lib/Importer)
add_dependencies(fuzz-caffe2 IngotImporter)
ingot_fuzzer(tflite TFLiteFuzzer.cpp IngotImporter)
ingot_fuzzer(profile ProfileFuzzer.cpp IngotImporter IngotQuantization)
ingot_fuzzer(npy NpyFuzzer.cpp IngotData)
ingot_fuzzer(list ListFuzzer.cpp IngotData)
