# What is installed beside the tools and the libraries, and the Debian package.

include(CMakePackageConfigHelpers)

# Not under lib/, so that a project for any architecture finds it.
set(packageDirectory ${CMAKE_INSTALL_DATADIR}/cmake/Ingot)
configure_package_config_file(cmake/IngotConfig.cmake.in IngotConfig.cmake
  INSTALL_DESTINATION ${packageDirectory} PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(IngotConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(FILES cmake/IngotAddBundle.cmake cmake/IngotQueryCompiler.cmake
              ${PROJECT_BINARY_DIR}/IngotConfig.cmake
              ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION ${packageDirectory} COMPONENT development)
install(EXPORT IngotTargets NAMESPACE Ingot:: DESTINATION ${packageDirectory} COMPONENT development)
install(DIRECTORY include/ingot TYPE INCLUDE COMPONENT development)
install(DIRECTORY runtime/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot/runtime
        COMPONENT development)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot
        COMPONENT documentation PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot
        COMPONENT documentation)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Ahead-of-time compiler for neural networks")
set(CPACK_PACKAGE_DESCRIPTION
  "Ingot quantizes an ONNX, TFLite or Caffe2 model to int8 and compiles it into an object\nfile that links with no runtime.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps does not always find the package that libLLVM belongs to.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm${LLVM_VERSION_MAJOR})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler")
# Only the C++ API needs these.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "llvm-${LLVM_VERSION_MAJOR}-dev, libonnx-dev, libprotobuf-dev, libyaml-cpp-dev, libpng-dev, libjpeg-dev, libtiff-dev, libwebp-dev, libstb-dev, libsndfile1-dev, libminizip-dev, pkgconf")
include(CPack)
