ingot_add_subdirectories()
