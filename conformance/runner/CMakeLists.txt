# The runner needs neither Catch2 nor MPFR, so `cubist conform` is always there.
add_library(cubist_forms STATIC forms.cpp)
target_include_directories(cubist_forms PUBLIC ..)
target_link_libraries(cubist_forms PUBLIC cubist::cubist cubist_runtime_headers
                      nlohmann_json::nlohmann_json)

add_library(cubist_runner STATIC cases.cpp child.cpp conform.cpp plan.cpp report.cpp stages.cpp)
target_link_libraries(cubist_runner PUBLIC cubist_forms PRIVATE Boost::headers Threads::Threads)
target_compile_options(cubist_runner PRIVATE -O0)

if(NOT CUBIST_TESTS)
  return()
endif()

add_executable(suite_kernels kernels.cpp)
target_link_libraries(suite_kernels PRIVATE cubist_forms)
target_compile_options(suite_kernels PRIVATE -O0)
set_target_properties(suite_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

cubist_add_test_program(sample_suite tests/sample_suite.cpp)

add_library(cubist-faulty MODULE tests/faulty_plugin.cpp)
target_link_libraries(cubist-faulty PRIVATE cubist::sdk ${CMAKE_DL_LIBS})
target_compile_definitions(cubist-faulty PRIVATE
                           SOUND_PLUGIN="${CUBIST_PLUGIN_OUTPUT_DIRECTORY}/cubist-cpu.so")
set_target_properties(cubist-faulty PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faulty)

add_test(NAME runner COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/runner_test $<TARGET_FILE:cubist-cli>
         $<TARGET_FILE:sample_suite> $<TARGET_FILE:cubist-faulty> $<TARGET_FILE:suite_kernels>)

add_executable(odd_names tests/odd_names.cpp)
target_link_libraries(odd_names PRIVATE cubist::cubist)
set_target_properties(odd_names PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME names COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/names_test $<TARGET_FILE:cubist-cli>
         $<TARGET_FILE:sample_suite> $<TARGET_FILE:cubist-faulty> $<TARGET_FILE:odd_names>)
