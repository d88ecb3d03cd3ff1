cmake_minimum_required(VERSION 3.20)
project(QuantizeAndCompile LANGUAGES CXX)

find_package(Ingot REQUIRED COMPONENTS Driver)

add_executable(quantize-and-compile quantize-and-compile.cpp)
target_link_libraries(quantize-and-compile PRIVATE Ingot::Driver)
