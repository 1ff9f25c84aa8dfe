add_executable(together together.cpp)
target_link_libraries(together PRIVATE cubist::cubist)
set_target_properties(together PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME plugins.together COMMAND together)

add_executable(scenarios scenarios.cpp exits.cpp leaks.cpp limits.cpp settings.cpp)
target_link_libraries(scenarios PRIVATE cubist::cubist cubist_runtime_headers Threads::Threads)
target_compile_options(scenarios PRIVATE -O0)
set_target_properties(scenarios PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
foreach(group exits leaks limits settings)
  add_test(NAME plugins.${group} COMMAND scenarios ${group})
endforeach()

# Without the sources of this locale, only the C++ one is French.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
if(NOT EXISTS ${locales})
  file(MAKE_DIRECTORY ${locales})
  execute_process(COMMAND localedef -i fr_FR -f UTF-8 ${locales}/fr_FR.UTF-8 ERROR_QUIET)
endif()
set_tests_properties(plugins.settings PROPERTIES ENVIRONMENT LOCPATH=${locales})

if(TARGET cubist-cuda)
  set(driver ${PROJECT_SOURCE_DIR}/plugins/cuda/driver.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${driver})
  file(READ ${driver} calls)
  string(REGEX MATCHALL "cu[A-Z][A-Za-z0-9_]+" calls "${calls}")
  list(REMOVE_DUPLICATES calls)
  list(TRANSFORM calls REPLACE ".+" "__attribute__((weak)) int \\0(void) { return 0@semicolon@ }")
  list(JOIN calls "\n" calls)
  set(semicolon ";")
  file(CONFIGURE OUTPUT other_calls.c CONTENT "/* NOLINTBEGIN */\n${calls}\n/* NOLINTEND */\n" @ONLY)
  add_library(stub_cuda MODULE stub_cuda.c ${CMAKE_CURRENT_BINARY_DIR}/other_calls.c)
  set_target_properties(stub_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stub)
  add_test(NAME cuda.locale COMMAND scenarios --here french_launch cuda:0)
  set_tests_properties(cuda.locale PROPERTIES
                       ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stub_cuda>
                       PASS_REGULAR_EXPRESSION "launched 1 cubes")
endif()
