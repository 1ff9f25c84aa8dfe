if(NOT MPFR_FOUND)
  cubist_skip_test(conformance "MPFR is missing")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS cases/*/*.cpp harness/*.cpp random/*.cpp)
# These serve every test program, as cubist_testing.
list(FILTER sources EXCLUDE REGEX "/harness/(main|server|testing).cpp$")
cubist_add_test_program(conformance ${sources})
target_include_directories(conformance PRIVATE .)
# These go over millions of samples.
set_source_files_properties(cases/numbers/math.cpp harness/math_errors.cpp PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(conformance PRIVATE cubist_runtime_headers nlohmann_json::nlohmann_json
                      Boost::headers PkgConfig::MPFR Threads::Threads)
# It rounds millions of values.
set_source_files_properties(harness/model.cpp PROPERTIES COMPILE_OPTIONS -O2)
# `cubist conform` finds it beside the plugins.
add_custom_command(TARGET conformance POST_BUILD VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${CUBIST_PLUGIN_OUTPUT_DIRECTORY}
                   COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:conformance>
                           ${CUBIST_PLUGIN_OUTPUT_DIRECTORY}/conformance)
set_target_properties(conformance PROPERTIES INSTALL_RPATH "$ORIGIN/..")
install(TARGETS conformance RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/cubist)

add_executable(spelling spelling.cpp)
target_link_libraries(spelling PRIVATE cubist::cubist)
set_target_properties(spelling PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME conformance.coverage COMMAND suite_kernels coverage ${CUBIST_SUITE_KERNELS})
set_tests_properties(conformance.coverage PROPERTIES FIXTURES_REQUIRED suite_kernels)

# Which devices there are is only known when the tests run.
file(GENERATE OUTPUT devices.cmake CONTENT "
set(cubist [[$<TARGET_FILE:cubist-cli>]])
set(spelling [[$<TARGET_FILE:spelling>]])
set(kernels_test [[$<TARGET_FILE:kernels_test>]])
set(failures_test [[$<TARGET_FILE:failures_test>]])
set(work_test [[$<TARGET_FILE:work_test>]])
set(gpt2 [[$<$<TARGET_EXISTS:gpt2>:${PROJECT_BINARY_DIR}/bin/gpt2>]])
set(kernels [[${CUBIST_SUITE_KERNELS}]])
set(stand_ins [[${CUBIST_STAND_INS}]])
set(cmake [[${CMAKE_COMMAND}]])
include([[${CMAKE_CURRENT_SOURCE_DIR}/Devices.cmake]])
")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/devices.cmake)
