# Helpers that declare the compiler's libraries and their tests.

add_library(IngotOptions INTERFACE)
target_include_directories(IngotOptions INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(IngotOptions SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_compile_options(IngotOptions INTERFACE
  $<BUILD_INTERFACE:-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -ffp-contract=off>)
if(INGOT_WERROR)
  # Clang reports that libstdc++ 12's std::stable_sort calls a deprecated function.
  target_compile_options(IngotOptions INTERFACE $<BUILD_INTERFACE:-Werror -Wno-error=deprecated-declarations>)
endif()
target_link_libraries(IngotOptions INTERFACE LLVM)
target_compile_features(IngotOptions INTERFACE cxx_std_20)

# Parsing the headers that most sources include is half of the time of a build.
set(commonHeaders
  <chrono> <cmath> <functional> <map> <numeric> <set>
  <llvm/ADT/DenseMap.h> <llvm/ADT/DenseSet.h> <llvm/ADT/StringExtras.h> <llvm/ADT/StringMap.h>
  <llvm/Support/FileSystem.h> <ingot/Graph/Builder.h>)

# Declares a target from which others reuse the precompiled common headers and the remaining arguments.
function(ingot_precompiled_headers target)
  set(source ${PROJECT_BINARY_DIR}/Empty.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${target} OBJECT ${source})
  target_link_libraries(${target} PRIVATE IngotOptions)
  target_precompile_headers(${target} PRIVATE ${commonHeaders} ${ARGN})
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
ingot_precompiled_headers(LibraryHeaders)
ingot_precompiled_headers(CodeGenHeaders <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> <llvm/Target/TargetMachine.h>)

# Installs Ingot<name>, which find_package(Ingot COMPONENTS Driver) then offers as Ingot::<name>.
function(ingot_export name)
  set_target_properties(Ingot${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS Ingot${name} EXPORT IngotTargets COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()
ingot_export(Options)

# Builds every source under the current directory into Ingot<name>. The remaining arguments are the
# only libraries that it may use, and optionally HEADERS and a target of precompiled headers.
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" HEADERS "")
  if(NOT arg_HEADERS)
    set(arg_HEADERS LibraryHeaders)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(Ingot${name} STATIC ${sources})
  target_link_libraries(Ingot${name} PUBLIC IngotOptions ${arg_UNPARSED_ARGUMENTS})
  target_precompile_headers(Ingot${name} REUSE_FROM ${arg_HEADERS})
  ingot_export(${name})
endfunction()

# Builds every source in the current directory into one GoogleTest program.
function(ingot_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}Tests ${sources})
  target_include_directories(${name}Tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}Tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}Tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_compile_options(${name}Tests PRIVATE ${testOptions})
  target_precompile_headers(${name}Tests REUSE_FROM TestHeaders)
  gtest_discover_tests(${name}Tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# Adds every subdirectory that has a CMakeLists.txt.
function(ingot_add_subdirectories)
  file(GLOB listFiles CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(listFile IN LISTS listFiles)
    cmake_path(GET listFile PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endfunction()
