set(compile "@ocloc@ compile -q -spirv_input -file $code -output $code.bin -output_no_suffix")
cubist_add_offline_test(levelzero.ocloc
                        "${compile} -device $target -options -ze-opt-greater-than-4GB-buffer-required"
                        8/56 native:levelzero:pvc)
cubist_add_compile_test(levelzero.carried_bool carried_bool.ir levelzero:tgllp "${compile} -device tgllp")

# With the wrong size of subgroup the compiler still succeeds, so only its code shows the unit.
foreach(gpu dg2:8:12p71 pvc:16:12p72)
  string(REPLACE ":" ";" gpu ${gpu})
  list(POP_FRONT gpu name plane_dim platform)
  cubist_add_units_test(levelzero.units.${name} levelzero:${name} ${plane_dim}
                        "the types that matrix units take"
                        "${compile} -device ${name} && @ocloc@ disasm -q -file $code.bin -device ${name} -dump $code.parts && @iga64@ -d -p ${platform} $code.parts/*KernelHeap.dat"
                        dpas.*:hf.*:hf dpas.*:bf.*:bf dpas.*:b.*:b dpas.*:b.*:ub dpas.*:ub.*:b
                        dpas.*:ub.*:ub)
endforeach()

add_library(report_spills MODULE report_spills.cpp)
target_include_directories(report_spills SYSTEM PRIVATE ${CUBIST_LEVELZERO_INCLUDE_DIR})
target_link_libraries(report_spills PRIVATE ${CUBIST_LEVELZERO_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(report_spills PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

find_package(OpenCL QUIET)
find_path(CUBIST_SPIRV_TOOLS_INCLUDE_DIR spirv-tools/libspirv.h HINTS ${CUBIST_TOOLS}/include)
find_library(CUBIST_SPIRV_TOOLS_LIBRARY SPIRV-Tools-shared HINTS ${CUBIST_TOOLS}/lib)
if(NOT OpenCL_FOUND OR NOT CUBIST_SPIRV_TOOLS_INCLUDE_DIR OR NOT CUBIST_SPIRV_TOOLS_LIBRARY)
  cubist_skip_test(levelzero "its driver needs OpenCL and the SPIR-V tools")
  return()
endif()

# An old loader refuses a driver that lacks any table, so the rest are there and stay empty.
file(GLOB headers ${CUBIST_LEVELZERO_INCLUDE_DIR}/level_zero/ze*_ddi.h)
set(stubs "")
foreach(header ${headers})
  file(STRINGS ${header} getters REGEX "^ze[a-z]?Get[A-Za-z]*ProcAddrTable\\(")
  foreach(getter ${getters})
    string(APPEND stubs "__attribute__((weak)) int ${getter}void) { return 0; }\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT empty_tables.c CONTENT "// NOLINTBEGIN\n${stubs}// NOLINTEND\n")

file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp)
add_library(ze_test_driver MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/empty_tables.c)
target_include_directories(ze_test_driver SYSTEM PRIVATE ${CUBIST_LEVELZERO_INCLUDE_DIR}
                           ${CUBIST_SPIRV_TOOLS_INCLUDE_DIR})
target_link_libraries(ze_test_driver PRIVATE OpenCL::OpenCL ${CUBIST_SPIRV_TOOLS_LIBRARY})
# The loader exports tables of the same names.
target_link_options(ze_test_driver PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(ze_test_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

cubist_add_test_program(levelzero_test levelzero_test.cpp)
target_include_directories(levelzero_test SYSTEM PRIVATE ${CUBIST_LEVELZERO_INCLUDE_DIR})
target_link_libraries(levelzero_test PRIVATE ${CUBIST_LEVELZERO_LIBRARY})
add_test(NAME levelzero COMMAND levelzero_test)
set_tests_properties(levelzero PROPERTIES SKIP_REGULAR_EXPRESSION "skipped, and not passed")

set(current_loader ${CUBIST_TOOLS}/lib/libze_loader.so.1)
if(EXISTS ${current_loader} AND MPFR_FOUND)
  add_test(NAME levelzero.current_loader
           COMMAND $<TARGET_FILE:cubist-cli> conform --device levelzero --mode native [abi])
  set_tests_properties(levelzero.current_loader PROPERTIES
                       ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:${current_loader}
                       SKIP_REGULAR_EXPRESSION "there is no device")
else()
  cubist_skip_test(levelzero.current_loader "it needs conda's loader and MPFR")
endif()
