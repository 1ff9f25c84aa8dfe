cubist_add_test_program(core_tests ir/tests/ir_test.cpp opt/tests/loads_test.cpp
                        opt/tests/structure_test.cpp opt/tests/values_test.cpp
                        opt/tests/versions_test.cpp lang/tests/host_code_test.cpp
                        lang/tests/block_mistakes_test.cpp lang/tests/mistakes_test.cpp
                        lower/tests/lower_test.cpp
                        trace/tests/untyped_test.cpp runtime/tests/footprint_test.cpp
                        runtime/tests/kernel_value_test.cpp runtime/tests/limits_test.cpp
                        runtime/tests/runtime_test.cpp runtime/tests/view_code_test.cpp
                        schedule/tests/passes_test.cpp)
target_link_libraries(core_tests PRIVATE cubist_runtime_headers nlohmann_json::nlohmann_json)
target_compile_definitions(core_tests PRIVATE
                           FAKE_PLUGIN_FOLDER="$<TARGET_FILE_DIR:cubist-fake>"
                           CONFIG_SCHEMA="${CMAKE_CURRENT_SOURCE_DIR}/runtime/config/config.schema.json")
find_path(CUBIST_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(CUBIST_DLPACK_INCLUDE_DIR)
  target_sources(core_tests PRIVATE runtime/tests/interop_test.cpp)
  target_include_directories(core_tests SYSTEM PRIVATE ${CUBIST_DLPACK_INCLUDE_DIR})
else()
  cubist_skip_test(core.interop "DLPack's header is missing")
endif()
add_test(NAME core COMMAND core_tests)
set_tests_properties(core PROPERTIES ENVIRONMENT "CUBIST_DEVICE=;CUBIST_PLUGIN_PATH=")

add_library(cubist-fake MODULE runtime/tests/fake_plugin.c)
target_link_libraries(cubist-fake PRIVATE cubist::sdk)
target_compile_options(cubist-fake PRIVATE -Wno-unused-parameter)
set_target_properties(cubist-fake PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)

# conformance/Devices.cmake runs this on each device.
add_library(cubist-flaky MODULE runtime/tests/flaky_plugin.cpp)
target_link_libraries(cubist-flaky PRIVATE cubist::sdk ${CMAKE_DL_LIBS})
set_target_properties(cubist-flaky PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/flaky)
cubist_add_test_program(failures_test runtime/tests/failures_test.cpp)
target_compile_definitions(failures_test PRIVATE FLAKY_FOLDER="$<TARGET_FILE_DIR:cubist-flaky>"
                           PLUGIN_FOLDER="${CUBIST_PLUGIN_OUTPUT_DIRECTORY}")

# So is this. Its two modules each have a kernel of one name.
cubist_add_test_program(work_test runtime/tests/errors_test.cpp runtime/tests/identity_test.cpp
                        runtime/tests/lifetimes_test.cpp runtime/tests/threads_test.cpp
                        runtime/tests/tuning_test.cpp)
target_link_libraries(work_test PRIVATE cubist::kernels Threads::Threads ${CMAKE_DL_LIBS})
foreach(number 1 2)
  add_library(module${number} MODULE runtime/tests/module.cpp)
  target_link_libraries(module${number} PRIVATE cubist::cubist)
  target_compile_definitions(module${number} PRIVATE NUMBER=${number})
  target_compile_options(module${number} PRIVATE -O0)
  set_target_properties(module${number} PROPERTIES CXX_VISIBILITY_PRESET default
                        VISIBILITY_INLINES_HIDDEN OFF
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(work_test module${number})
endforeach()

add_executable(sample_ir cli/tests/sample.cpp)
target_link_libraries(sample_ir PRIVATE cubist::cubist)
set_target_properties(sample_ir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/tests/cli_test $<TARGET_FILE:cubist-cli>
                          $<TARGET_FILE:sample_ir>)
add_test(NAME cli.run COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/tests/run_test $<TARGET_FILE:cubist-cli>)

find_program(CUBIST_CLANG_QUERY NAMES clang-query-19 clang-query)
if(CUBIST_CLANG_QUERY)
  set(cli_tests ${CMAKE_CURRENT_SOURCE_DIR}/cli/tests)
  add_test(NAME check.findings COMMAND ${cli_tests}/check_test $<TARGET_FILE:cubist-cli>)
  add_test(NAME check.own_kernels
           COMMAND ${cli_tests}/own_kernels_test $<TARGET_FILE:cubist-cli> ${CMAKE_BINARY_DIR})
else()
  cubist_skip_test(check "clang-query is missing")
endif()

add_executable(application runtime/tests/application.cpp)
target_link_libraries(application PRIVATE cubist::cubist)
target_compile_options(application PRIVATE -O0)
set_target_properties(application PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME application COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/runtime/tests/application_test
                                  $<TARGET_FILE:cubist-cli> $<TARGET_FILE:application>)

add_executable(no_wait runtime/tests/no_wait.cpp)
target_link_libraries(no_wait PRIVATE cubist::cubist)
set_target_properties(no_wait PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME no_wait COMMAND no_wait)
set_tests_properties(no_wait PROPERTIES PASS_REGULAR_EXPRESSION
                     "unit 0 printed.*no wait reported this: [^\n]*failed an assertion")

set(mistakes ${CMAKE_CURRENT_SOURCE_DIR}/lang/tests/compile_errors.cpp)
add_library(no_compile_errors OBJECT ${mistakes})
target_link_libraries(no_compile_errors PRIVATE cubist::cubist)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mistakes})
file(STRINGS ${mistakes} cases REGEX "^#(el)?if defined")
foreach(case ${cases})
  string(REGEX MATCH "defined\\(([A-Z_]+)\\) +// (.*)" matched "${case}")
  set(name ${CMAKE_MATCH_1})
  set(message "${CMAKE_MATCH_2}")
  add_test(NAME compile_error.${name} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${name} ${mistakes}
                   "-I$<JOIN:$<TARGET_PROPERTY:no_compile_errors,INCLUDE_DIRECTORIES>,;-I>")
  set_tests_properties(compile_error.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "(static assertion failed|candidate disabled)[^\n]*${message}")
endforeach()

# A user's global may call Cubist at exit, so libcubist has no static with a destructor.
add_test(NAME no_exit_destructors COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_NM} --undefined-only "$<GENEX_EVAL:$<TARGET_PROPERTY:cubist,SOURCES>>")
set_tests_properties(no_exit_destructors PROPERTIES FAIL_REGULAR_EXPRESSION "__cxa_atexit")

set(scripts ${PROJECT_SOURCE_DIR}/cmake/tests)
add_test(NAME package.install
         COMMAND ${scripts}/install_test ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER} "${MPFR_FOUND}")
add_test(NAME package.subproject COMMAND ${scripts}/subproject_test ${CMAKE_CXX_COMPILER})
set_tests_properties(package.subproject PROPERTIES SKIP_RETURN_CODE 77)

function(add_headers_test name compiler)
  add_test(NAME headers.${name} COMMAND ${scripts}/headers_test ${compiler} $<TARGET_FILE:cubist>)
endfunction()
add_headers_test(own_compiler ${CMAKE_CXX_COMPILER})
find_program(CUBIST_NVCC nvcc HINTS ${CUBIST_TOOLS}/bin)
if(CUBIST_NVCC)
  add_headers_test(nvcc ${CUBIST_NVCC})
else()
  cubist_skip_test(headers.nvcc "nvcc is missing")
endif()

find_program(CUBIST_CLANG NAMES clang++-19 clang++)
if(CUBIST_CLANG)
  add_headers_test(clang ${CUBIST_CLANG})
  add_test(NAME clang.lambda_kernels COMMAND_EXPAND_LISTS
           COMMAND ${PROJECT_SOURCE_DIR}/cmake/tests/lambda_kernels_test ${CUBIST_CLANG}
                   $<TARGET_FILE:cubist>
                   "-I$<JOIN:$<TARGET_PROPERTY:no_compile_errors,INCLUDE_DIRECTORIES>,;-I>")
else()
  cubist_skip_test(headers.clang "clang++ is missing")
  cubist_skip_test(clang.lambda_kernels "clang++ is missing")
endif()
