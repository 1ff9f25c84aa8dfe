enable_testing()
find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  cubist_report("tests" skipped "Catch2 is missing")
  set(CUBIST_TESTS OFF)
  return()
endif()
cubist_report("tests" built "Catch2 ${Catch2_VERSION}")

find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR QUIET IMPORTED_TARGET mpfr)
# A test that requires the fixture suite_kernels finds the conformance suite's kernels here.
set(CUBIST_SUITE_KERNELS ${PROJECT_BINARY_DIR}/tests/kernels)

add_library(cubist_testing STATIC conformance/harness/main.cpp conformance/harness/server.cpp
                                  conformance/harness/testing.cpp)
target_include_directories(cubist_testing PUBLIC conformance/harness)
target_link_libraries(cubist_testing PUBLIC Catch2::Catch2 fmt::fmt cubist::cubist
                      PRIVATE cubist_forms ${CMAKE_DL_LIBS})
# Tests spend their time compiling, not running.
target_compile_options(cubist_testing PUBLIC -O0)

function(cubist_add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE cubist_testing)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# A plugin that is never installed. Tests find it by CUBIST_PLUGIN_PATH.
set(CUBIST_STAND_INS ${PROJECT_BINARY_DIR}/tests/stand_ins)
function(cubist_add_test_plugin name)
  add_library(cubist-${name} MODULE ${ARGN})
  target_link_libraries(cubist-${name} PRIVATE cubist::sdk ${CMAKE_DL_LIBS})
  set_target_properties(cubist-${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CUBIST_STAND_INS})
endfunction()

# A test that cannot run here, which ctest reports as skipped.
function(cubist_skip_test name reason)
  cubist_report("test ${name}" skipped "${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

# In the command of a test, puts each tool's path for its `@name@`. Without one, skips the test and
# returns from the caller.
macro(cubist_find_tools_for name command)
  string(REGEX MATCHALL "@[^@]+@" tools "${${command}}")
  foreach(placeholder ${tools})
    string(REPLACE "@" "" tool ${placeholder})
    find_program(CUBIST_${tool} ${tool} HINTS ${CUBIST_TOOLS}/bin)
    if(NOT CUBIST_${tool} OR NOT MPFR_FOUND)
      cubist_skip_test(${name} "it needs ${tool} and MPFR")
      return()
    endif()
    string(REPLACE ${placeholder} "'${CUBIST_${tool}}'" ${command} "${${command}}")
  endforeach()
endmacro()

# cubist_add_compile_test(<name> <IR file> <target> <check>): the check is a command on the file $code.
function(cubist_add_compile_test name kernel target check)
  cubist_find_tools_for(${name} check)
  add_test(NAME ${name} COMMAND sh -ec "\"$0\" compile \"$1\" --target ${target} >$code\n${check}"
                                $<TARGET_FILE:cubist-cli> ${CMAKE_CURRENT_SOURCE_DIR}/${kernel})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT code=${name}.code)
endfunction()

# cubist_add_offline_test(<name> <check> <excuses> <way>...): see cmake/tests/offline_test.
function(cubist_add_offline_test name check)
  cubist_find_tools_for(${name} check)
  add_test(NAME ${name}
           COMMAND ${PROJECT_SOURCE_DIR}/cmake/tests/offline_test $<TARGET_FILE:cubist-cli>
                   $<TARGET_FILE:suite_kernels> ${CUBIST_SUITE_KERNELS}/native
                   "${check}" ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED suite_kernels)
endfunction()

# cubist_add_units_test(<name> <target> <plane size> <cases> <show> <pattern>...): see
# cmake/tests/units_test.
function(cubist_add_units_test name target plane_dim cases show)
  cubist_find_tools_for(${name} show)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/cmake/tests/units_test
                                $<TARGET_FILE:cubist-cli> ${target} ${plane_dim} "${cases}" "${show}"
                                ${ARGN})
endfunction()
