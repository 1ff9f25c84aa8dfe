# How every part of Cubist is built. These settings reach this folder alone, not a parent project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the layout of an install, so libcubist finds its plugins in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CUBIST_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubist)

# Designated initialisers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffp-contract=off $<$<BOOL:${CUBIST_WERROR}>:-Werror>)

# A parent's choices for its own code must not change Cubist's results, or hide its symbols.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(CMAKE_C_VISIBILITY_PRESET default)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
  add_compile_options(-fno-fast-math -ffp-contract=off -Wno-error
                      "$<$<COMPILE_LANGUAGE:CXX>:-frtti;-fexceptions>")
  add_link_options(-fno-fast-math)
endif()

# Notes whether an optional part is built, and why.
function(cubist_report part state reason)
  string(REPEAT " " 28 blanks)
  string(SUBSTRING "${part}${blanks}" 0 28 part)
  string(SUBSTRING "${state}${blanks}" 0 9 state)
  set_property(GLOBAL APPEND_STRING PROPERTY CUBIST_SUMMARY "\n   ${part}${state}${reason}")
endfunction()

function(cubist_print_summary)
  get_property(summary GLOBAL PROPERTY CUBIST_SUMMARY)
  message(STATUS "Cubist ${PROJECT_VERSION}:${summary}")
endfunction()
