# ingot_add_bundle(<target> MODEL <path>... [PROFILE <file>] [NAME <name>] [TARGET <triple>]
#                  [CPU <cpu>...] [FLAGS <flag>...] [DEPENDS <file>...])
#
# Adds a static library that holds the compiled model, and whose users can include <name>.h.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(ingot_add_bundle target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROFILE;NAME;TARGET" "MODEL;CPU;FLAGS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_MODEL)
    message(FATAL_ERROR "ingot_add_bundle(${target}) takes MODEL <path>, and optionally PROFILE, "
                        "NAME, TARGET, CPU, FLAGS and DEPENDS")
  endif()
  if(NOT arg_NAME)
    set(arg_NAME ${target})
  endif()
  if(arg_NAME MATCHES "[^ -~]")
    message(FATAL_ERROR "ingot_add_bundle(${target}): NAME '${arg_NAME}' must be ASCII")
  endif()
  string(MAKE_C_IDENTIFIER "${arg_NAME}" name)
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${target}.bundle")

  # The depfile lists the files that the compiler read. These are needed before the first build.
  set(dependencies ${arg_DEPENDS} $<TARGET_FILE:Ingot::model-compiler>)
  set(flags "")
  foreach(model IN LISTS arg_MODEL)
    get_filename_component(model "${model}" ABSOLUTE)
    list(APPEND flags "-m=${model}")
    list(APPEND dependencies "${model}")
  endforeach()
  if(arg_PROFILE)
    get_filename_component(profile "${arg_PROFILE}" ABSOLUTE)
    list(APPEND flags "-load-profile=${profile}")
    list(APPEND dependencies "${profile}")
  endif()

  if(arg_TARGET)
    list(APPEND flags "-target=${arg_TARGET}")
  elseif(CMAKE_CROSSCOMPILING OR CMAKE_SIZEOF_VOID_P EQUAL 4) # The latter is a build with -m32.
    set(hasCpu FALSE)
    if(arg_CPU OR arg_FLAGS MATCHES "(^|;)--?mcpu")
      set(hasCpu TRUE)
    endif()
    set(responseFile "${directory}/target-$<CONFIG>.rsp")
    _ingot_query_compiler(${target} ${language} ${hasCpu} "${responseFile}")
    list(APPEND flags "@${responseFile}")
    list(APPEND dependencies "${responseFile}")
  endif()
  if(arg_CPU)
    list(JOIN arg_CPU "," cpus)
    list(APPEND flags "-mcpu=${cpus}")
  endif()

  set(outputs "${directory}/${name}.o" "${directory}/${name}.h")
  set(depfile "${directory}/${name}.d")
  file(MAKE_DIRECTORY "${directory}")
  add_custom_command(OUTPUT ${outputs}
    COMMAND Ingot::model-compiler ${flags} ${arg_FLAGS} -network-name=${name}
            "-emit-bundle=${directory}" "-depfile=${depfile}"
    DEPENDS ${dependencies}
    DEPFILE "${depfile}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_library(${target} STATIC ${outputs})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${directory}>")
endfunction()

# Adds the command that writes model-compiler's target flags to `responseFile`. It runs at build time,
# because compile options may hold generator expressions or be added to `target` later.
function(_ingot_query_compiler target language hasCpu responseFile)
  set(flags "${CMAKE_${language}_COMPILER_ARG1} ${CMAKE_${language}_FLAGS}")
  if(CMAKE_${language}_COMPILER_TARGET AND CMAKE_${language}_COMPILE_OPTIONS_TARGET)
    string(PREPEND flags "${CMAKE_${language}_COMPILE_OPTIONS_TARGET}${CMAKE_${language}_COMPILER_TARGET} ")
  endif()
  foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "${configuration}" upper)
    string(REPLACE ">" "$<ANGLE-R>" configurationFlags "${CMAKE_${language}_FLAGS_${upper}}")
    string(APPEND flags "$<$<CONFIG:${configuration}>: ${configurationFlags}>")
  endforeach()

  set(settingsFile "${responseFile}.cmake")
  file(GENERATE OUTPUT "${settingsFile}" CONTENT "\
set(compiler [==[${CMAKE_${language}_COMPILER}]==])
set(flags [==[${flags}]==])
set(options [==[$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>]==])
set(language ${language})
set(hasCpu ${hasCpu})
set(responseFile [==[${responseFile}]==])
" CONDITION $<COMPILE_LANGUAGE:${language}> TARGET ${target})
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/IngotQueryCompiler.cmake")
  add_custom_command(OUTPUT "${responseFile}"
    COMMAND "${CMAKE_COMMAND}" "-DsettingsFile=${settingsFile}" -P "${script}"
    DEPENDS "${settingsFile}" "${script}"
    COMMENT "Querying the compiler's target for ${target}"
    VERBATIM)
endfunction()

cmake_policy(POP)
