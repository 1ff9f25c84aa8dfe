# cubist_add_plugin(<name> <source>...)
#
# Adds the target cubist-<name>, which builds cubist-<name>.so. Installed to Cubist's prefix, it
# lands where Cubist looks.
function(cubist_add_plugin name)
  set(target cubist-${name})
  # Hidden visibility alone would still export the symbols of static libraries and templates.
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE cubist::sdk)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  # A missing library should show now, and not when a user loads the plugin. Sanitizers leave theirs out.
  if(NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE "LINKER:--no-undefined")
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
  if(CUBIST_PLUGIN_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CUBIST_PLUGIN_OUTPUT_DIRECTORY})
  endif()
  get_property(folder GLOBAL PROPERTY CUBIST_PLUGIN_INSTALL_FOLDER)
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
endfunction()
