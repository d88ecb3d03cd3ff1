find_package(GTest REQUIRED)
include(GoogleTest)

# Test bodies only call the libraries, and optimizing them would double the build time. A program
# must have the same relocation model as its precompiled headers.
set(testOptions -O0 -fPIC)
ingot_precompiled_headers(TestHeaders <gmock/gmock.h>)
target_link_libraries(TestHeaders PRIVATE GTest::gmock)
target_compile_options(TestHeaders PRIVATE ${testOptions})

ingot_add_subdirectories()
