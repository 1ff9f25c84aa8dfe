# The library's own objects, with the tests in the tuner's place.
add_library(library_candidates STATIC candidates.cpp)
target_link_libraries(library_candidates PUBLIC cubist_kernel_objects fmt::fmt)
target_include_directories(library_candidates PRIVATE ..)
target_compile_options(library_candidates PUBLIC -O0)

add_test(NAME kernels.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports_test ${CMAKE_NM}
         $<TARGET_FILE:cubist-kernels>)

# conformance/Devices.cmake runs it on each device.
cubist_add_test_program(kernels_test support.cpp edges_test.cpp elements_test.cpp hostile_test.cpp
                        hostile_products_test.cpp lines_test.cpp products_test.cpp shapes_test.cpp)
target_link_libraries(kernels_test PRIVATE cubist_oracle library_candidates)

add_executable(plans plans.cpp)
target_link_libraries(plans PRIVATE library_candidates)
set_target_properties(plans PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(NOT TARGET cubist-cuda OR NOT TARGET cubist-vulkan)
  cubist_skip_test(kernels.gpus "it needs the plugins cuda and vulkan")
  return()
endif()

# The checker runs the kernels that a GPU would get; see plugins/tests/stand_in.cpp.
set(dump ${PROJECT_BINARY_DIR}/tests/hopper_kernels)
set(checks [["plugins": {"standin": {"report_missed": true}}]])
file(CONFIGURE OUTPUT hopper.json CONTENT "{${checks}, \"dump\": \"${dump}\"}")
file(CONFIGURE OUTPUT small_gpu.json CONTENT "{${checks}}")
function(add_gpu_test name model)
  add_test(NAME kernels.${name} COMMAND kernels_test)
  set_property(TEST kernels.${name} PROPERTY ENVIRONMENT CUBIST_PLUGIN_PATH=${CUBIST_STAND_INS}
               CUBIST_DEVICE=standin CUBIST_STAND_IN=${model}
               CUBIST_CONFIG=${CMAKE_CURRENT_BINARY_DIR}/${name}.json)
endfunction()
add_gpu_test(hopper cuda:sm_90)
add_gpu_test(small_gpu small)
add_test(NAME kernels.clear_dump COMMAND ${CMAKE_COMMAND} -E rm -rf ${dump})
set_tests_properties(kernels.clear_dump kernels.hopper PROPERTIES FIXTURES_SETUP hopper_kernels)
set_tests_properties(kernels.hopper PROPERTIES DEPENDS kernels.clear_dump)

find_program(CUBIST_ptxas ptxas HINTS ${CUBIST_TOOLS}/bin)
if(CUBIST_ptxas)
  add_test(NAME kernels.assemble COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/assemble_test
           $<TARGET_FILE:cubist-cli> ${dump} ${CUBIST_ptxas})
  add_test(NAME kernels.promotion COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/promotion_test
           $<TARGET_FILE:cubist-cli> $<TARGET_FILE:kernels_test> ${CUBIST_ptxas})
  set_tests_properties(kernels.assemble PROPERTIES FIXTURES_REQUIRED hopper_kernels)
  set_tests_properties(kernels.promotion PROPERTIES ENVIRONMENT CUBIST_PLUGIN_PATH=${CUBIST_STAND_INS})
else()
  cubist_skip_test(kernels.promotion "it needs ptxas")
  cubist_skip_test(kernels.assemble "it needs ptxas")
endif()
