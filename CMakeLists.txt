cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions stay on in releases: stopping is better than emitting a wrong bundle.
set(CMAKE_CXX_FLAGS_RELEASE -O2)

option(INGOT_BUILD_TESTS "Build the tests" ON)

find_package(LLVM 22.1 REQUIRED CONFIG)
include(GNUInstallDirs)
include(cmake/IngotLibrary.cmake)

add_subdirectory(lib)
add_subdirectory(tools)
include(cmake/Packaging.cmake)
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
