find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
# These have no CMake package on Debian.
find_package(PkgConfig REQUIRED)
pkg_check_modules(IngotCodecs REQUIRED IMPORTED_TARGET GLOBAL libwebpdemux minizip sndfile stb)

ingot_library(Data IngotImporter JPEG::JPEG PNG::PNG)
target_link_libraries(IngotData PRIVATE TIFF::TIFF PkgConfig::IngotCodecs)
