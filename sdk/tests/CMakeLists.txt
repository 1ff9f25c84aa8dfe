# The example is a project of its own. This gives it the warnings and the lint of the rest.
add_library(example_objects OBJECT ../example/plugin.c ../example/compile.c ../example/machine.c)
target_link_libraries(example_objects PRIVATE cubist::sdk)

if(TARGET cubist::spirv)
  cubist_add_test_program(quirks_test quirks_test.cpp)
  target_link_libraries(quirks_test PRIVATE cubist::spirv cubist_ir_headers nlohmann_json::nlohmann_json)
  target_include_directories(quirks_test SYSTEM PRIVATE ${CUBIST_SPIRV_INCLUDE_DIR})
  target_compile_definitions(quirks_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  add_test(NAME sdk.quirks COMMAND quirks_test)

  cubist_add_test_program(global_order_test global_order_test.cpp)
  target_link_libraries(global_order_test PRIVATE cubist::spirv cubist_ir_headers)
  target_include_directories(global_order_test PRIVATE ../spirv)
  add_test(NAME sdk.global_order COMMAND global_order_test)
endif()

if(NOT MPFR_FOUND OR NOT TARGET gelu)
  cubist_skip_test(sdk "it needs MPFR and the examples")
  return()
endif()

function(add_sdk_test name)
  add_test(NAME sdk.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test ${ARGN})
endfunction()

set(cubist $<TARGET_FILE:cubist-cli>)
add_sdk_test(example ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER} $<TARGET_FILE:gelu> ${CMAKE_CXX_COMPILER})
add_sdk_test(stages ${cubist} ${CMAKE_C_COMPILER})
add_sdk_test(faults ${cubist} ${CMAKE_C_COMPILER})
add_sdk_test(bad_plugins ${cubist} ${CMAKE_C_COMPILER} $<TARGET_FILE:gelu> ${CMAKE_CXX_COMPILER})
add_sdk_test(selection ${cubist} ${CMAKE_C_COMPILER} $<TARGET_FILE:gelu>)
add_sdk_test(compat ${cubist} ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
