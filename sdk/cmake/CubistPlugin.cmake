# cubist_add_plugin(<name> <source>...)
#
# Adds the target cubist-<name>, which builds cubist-<name>.so and installs it where Cubist looks.
function(cubist_add_plugin name)
  include(GNUInstallDirs)
  set(target cubist-${name})
  # Hidden visibility alone would still export the symbols of static libraries and templates.
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE cubist::sdk)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
  if(CUBIST_PLUGIN_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CUBIST_PLUGIN_OUTPUT_DIRECTORY})
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/cubist)
endfunction()
