# Makes `import pycuda` work: a .pth file that holds a path and no code, so that starting Python
# costs nothing and no file of an installed PyCUDA is overwritten.
if(SKBUILD_STATE STREQUAL "editable")
  set(alias_folder "${PROJECT_SOURCE_DIR}/python/cudrive/_alias")
else()
  set(alias_folder "cudrive/_alias")
endif()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/cudrive.pth" CONTENT "@alias_folder@\n" @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/cudrive.pth" DESTINATION .)
