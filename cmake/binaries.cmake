# Links `target` with no shared C++ runtime, exporting only the names that match the patterns
# that follow it, and installs it in the package.
function(cudrive_ship_binary target)
  if(MINGW)
    target_link_options(${target} PRIVATE -static)
  elseif(NOT MSVC)
    list(JOIN ARGN "; " patterns)
    set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
    file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${patterns}; local: *; };\n")
    # libgcc stays shared: a second unwinder aborts when CPython ends a daemon thread.
    target_link_options(${target} PRIVATE -static-libstdc++ "LINKER:--version-script=${script}"
                        "LINKER:-Bsymbolic")
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION cudrive RUNTIME DESTINATION cudrive)
endfunction()
