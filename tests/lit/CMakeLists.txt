find_program(INGOT_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${INGOT_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})
