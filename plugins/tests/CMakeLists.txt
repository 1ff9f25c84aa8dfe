cubist_add_test_plugin(standin stand_in.cpp)
target_include_directories(cubist-standin PRIVATE ${PROJECT_SOURCE_DIR}/sdk/spirv/include)
target_compile_definitions(cubist-standin PRIVATE PLUGIN_FOLDER="${CUBIST_PLUGIN_OUTPUT_DIRECTORY}"
                           STAND_IN_FOLDER="${CUBIST_STAND_INS}")

add_executable(load_kernels load_kernels.cpp)
target_link_libraries(load_kernels PRIVATE cubist::cubist cubist_runtime_headers)
target_compile_options(load_kernels PRIVATE -O0)
set_target_properties(load_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

cubist_add_test_program(tables_test tables.cpp)
target_link_libraries(tables_test PRIVATE cubist_runtime_headers)
add_test(NAME plugins.tables COMMAND tables_test)

add_executable(together together.cpp)
target_link_libraries(together PRIVATE cubist::cubist Threads::Threads)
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

add_test(NAME cuda.locale COMMAND scenarios --here french_launch cuda:0)
set_tests_properties(cuda.locale PROPERTIES
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stub_cuda>
                     PASS_REGULAR_EXPRESSION "launched 1 cubes")
