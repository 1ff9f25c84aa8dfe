cubist_add_test_program(kernels_test support.cpp edges_test.cpp elements_test.cpp hostile_test.cpp
                        hostile_products_test.cpp lines_test.cpp products_test.cpp shapes_test.cpp)
target_include_directories(kernels_test PRIVATE ..)
target_link_libraries(kernels_test PRIVATE cubist_oracle)

# conformance/Devices.cmake runs it on each device. Here the checker takes the kernels for GPUs.
set(config ${PROJECT_SOURCE_DIR}/conformance/configs/report_missed.json)
foreach(gpu hopper small_gpu)
  add_test(NAME kernels.${gpu} COMMAND kernels_test)
  set_tests_properties(kernels.${gpu} PROPERTIES ENVIRONMENT
                       "CUBIST_DEVICE=reference:0;CUBIST_TEST_AS=${gpu};CUBIST_CONFIG=${config}")
endforeach()

find_program(CUBIST_ptxas ptxas HINTS ${CUBIST_TOOLS}/bin)
if(CUBIST_ptxas AND TARGET cubist-cuda)
  add_test(NAME kernels.assemble COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/assemble_test
           $<TARGET_FILE:cubist-cli> $<TARGET_FILE:kernels_test> ${CUBIST_ptxas})
  add_test(NAME kernels.promotion COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/promotion_test
           $<TARGET_FILE:cubist-cli> $<TARGET_FILE:kernels_test> ${CUBIST_ptxas})
else()
  cubist_skip_test(kernels.promotion "it needs ptxas and the cuda plugin")
  cubist_skip_test(kernels.assemble "it needs ptxas and the cuda plugin")
endif()
