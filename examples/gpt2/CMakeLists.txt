find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(PCRE2 QUIET IMPORTED_TARGET libpcre2-8)
endif()
cubist_report_example(gpt2 "${PCRE2_FOUND}" PCRE2)
if(NOT PCRE2_FOUND)
  return()
endif()

find_package(CLI11 REQUIRED)
add_executable(gpt2 main.cpp model.cpp tokenizer.cpp weights.cpp)
target_link_libraries(gpt2 PRIVATE cubist::kernels CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                      PkgConfig::PCRE2)
target_compile_options(gpt2 PRIVATE -O1)

# conformance/Devices.cmake checks its tokens on each device.
if(CUBIST_TESTS)
  add_test(NAME example.gpt2.refusals
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/gpt2_test $<TARGET_FILE:gpt2> refusals)
endif()
