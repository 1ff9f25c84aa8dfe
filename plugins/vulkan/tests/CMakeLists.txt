# Debian's own validator refuses the newer extensions, such as bf16.
find_program(CUBIST_spirv-val spirv-val HINTS ${CUBIST_TOOLS}/bin)
execute_process(COMMAND ${CUBIST_spirv-val} --version OUTPUT_VARIABLE validator)
if(validator MATCHES "^SPIRV-Tools v?([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 2026)
  cubist_add_offline_test(vulkan.spirv_val "@spirv-val@ --target-env vulkan1.3 $code" 24/282
                          native:vulkan:minimal native:vulkan:matrices32 native:vulkan:full64)
  cubist_add_units_test(vulkan.units vulkan:matrices32 32 "the types that matrix units take"
                        "@spirv-val@ --target-env vulkan1.3 $code && @spirv-dis@ $code"
                        OpCooperativeMatrixMulAddKHR BFloat16KHR MatrixASignedComponents)
  cubist_add_units_test(vulkan.units.blocks vulkan:matrices32 32 "dot of blocks in f16*"
                        "@spirv-val@ --target-env vulkan1.3 $code && @spirv-dis@ $code"
                        OpCooperativeMatrixLoadKHR)
else()
  cubist_skip_test(vulkan.spirv_val "it needs a spirv-val of 2026 or later")
  cubist_skip_test(vulkan.units "it needs a spirv-val of 2026 or later")
endif()

cubist_add_test_plugin(radv assumed_behaviour.cpp pretended_gpu.cpp)
target_include_directories(cubist-radv PRIVATE ..)
target_link_libraries(cubist-radv PRIVATE cubist_vulkan)

# The plugin's own declarations are compared with the newest headers that there are.
find_path(CUBIST_NEWEST_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${CUBIST_TOOLS}/include)
cubist_add_test_program(vulkan_test vulkan_test.cpp)
target_include_directories(vulkan_test PRIVATE ..)
target_include_directories(vulkan_test SYSTEM PRIVATE ${CUBIST_NEWEST_VULKAN_INCLUDE_DIR})
target_link_libraries(vulkan_test PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(vulkan_test PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME vulkan COMMAND vulkan_test)
set_tests_properties(vulkan PROPERTIES SKIP_REGULAR_EXPRESSION "skipped, and not passed")

# Debian 12's.
set(old_lavapipe /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
if(EXISTS ${old_lavapipe})
  file(STRINGS ${old_lavapipe} is_old REGEX "\"1\\.[1-3]\\.2[0-3][0-9]\"")
endif()
if(is_old)
  add_test(NAME vulkan.old_lavapipe COMMAND $<TARGET_FILE:cubist-cli> devices)
  set_tests_properties(vulkan.old_lavapipe PROPERTIES ENVIRONMENT VK_DRIVER_FILES=${old_lavapipe}
                       PASS_REGULAR_EXPRESSION "silently stops long loops")
else()
  cubist_skip_test(vulkan.old_lavapipe "the system has no lavapipe 22")
endif()
