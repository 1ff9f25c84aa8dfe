# cubist_check(<target> [<flag>...])
#
# Makes `cubist check` of the target's C++ sources a part of the default build, as the target
# <target>-check. Clang gets the target's include folders and definitions, and then the flags.
function(cubist_check target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(standard ${target} CXX_STANDARD)
  if(NOT standard MATCHES "^2")
    set(standard 20)
  endif()
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.checked)
  # The objects change when a source, a header or a flag does.
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND cubist::cubist-cli check
            "$<FILTER:$<TARGET_PROPERTY:${target},SOURCES>,INCLUDE,\\.(cpp|cc|cxx|C)$>"
            -- -std=gnu++${standard}
            "$<$<BOOL:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>>:-I$<JOIN:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,;-I>>"
            "$<$<BOOL:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>>:-D$<JOIN:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,;-D>>"
            ${ARGN}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS $<TARGET_OBJECTS:${target}>
    WORKING_DIRECTORY ${folder}
    COMMENT "Checking the kernels of ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${target}-check ALL DEPENDS ${stamp})
  add_dependencies(${target}-check ${target})
endfunction()
