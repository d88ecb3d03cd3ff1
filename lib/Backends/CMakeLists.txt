find_package(Threads REQUIRED)
ingot_library(Backends IngotCodeGen IngotLowering IngotMemoryPlanning IngotQuantization Threads::Threads
              HEADERS CodeGenHeaders)
target_include_directories(IngotBackends PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
