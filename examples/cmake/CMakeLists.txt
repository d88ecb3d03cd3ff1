# cmake -S examples/cmake -B app [-DPROFILE=profile.yaml] && cmake --build app
cmake_minimum_required(VERSION 3.20)
project(ClassifyStream LANGUAGES CXX)

find_package(Ingot REQUIRED)

set(PROFILE "" CACHE FILEPATH "A profile from model-profiler. Without one, the network is float")
ingot_add_bundle(fashion MODEL ../fashion/fashion.onnx PROFILE "${PROFILE}")

add_executable(classify-stream classify-stream.cpp)
target_compile_features(classify-stream PRIVATE cxx_std_17)
target_link_libraries(classify-stream PRIVATE fashion Ingot::ThreadPool)
