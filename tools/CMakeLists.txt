file(GLOB common CONFIGURE_DEPENDS Common/*.cpp)
add_library(IngotTools STATIC ${common})
target_include_directories(IngotTools PUBLIC Common)
target_compile_definitions(IngotTools PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(IngotTools PUBLIC IngotDriver)

# Each source file here is one tool.
file(GLOB mains CONFIGURE_DEPENDS *.cpp)
foreach(main IN LISTS mains)
  cmake_path(GET main STEM tool)
  add_executable(${tool} ${main})
  target_link_libraries(${tool} PRIVATE IngotTools)
  install(TARGETS ${tool} COMPONENT tools)
endforeach()
