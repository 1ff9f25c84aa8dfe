find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR QUIET IMPORTED_TARGET mpfr)
if(NOT MPFR_FOUND)
  cubist_skip_test(conformance "MPFR is missing")
  return()
endif()

file(GLOB cases CONFIGURE_DEPENDS *.cpp)
list(FILTER cases EXCLUDE REGEX "/spelling.cpp$")
cubist_add_test_program(conformance ${cases})
target_link_libraries(conformance PRIVATE cubist_runtime_headers nlohmann_json::nlohmann_json
                      PkgConfig::MPFR Threads::Threads)

add_executable(spelling spelling.cpp)
target_link_libraries(spelling PRIVATE cubist::cubist)
set_target_properties(spelling PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Which devices there are is only known when the tests run.
file(GENERATE OUTPUT devices.cmake CONTENT "
set(cubist [[$<TARGET_FILE:cubist-cli>]])
set(suite [[$<TARGET_FILE:conformance>]])
set(spelling [[$<TARGET_FILE:spelling>]])
set(cmake [[${CMAKE_COMMAND}]])
include([[${CMAKE_CURRENT_SOURCE_DIR}/Devices.cmake]])
")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/devices.cmake)
