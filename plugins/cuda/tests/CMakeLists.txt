set(assemble "'${CMAKE_CURRENT_SOURCE_DIR}/assemble' @ptxas@ $code")
cubist_add_offline_test(cuda.assemble "${assemble}" 2/20
                        native:cuda:sm_75 native:cuda:sm_90 native:cuda:sm_120 base:cuda:sm_90)
cubist_add_units_test(cuda.units cuda:sm_90 32 "[matrices]|[barrier objects]|[copies]|[tensor maps]"
                      "${assemble} && cat $code"
                      mma.sync.*f16 mma.sync.*bf16 mma.sync.*tf32 mma.sync.*e4m3 mma.sync.*s8
                      ldmatrix stmatrix wgmma.mma_async setmaxnreg cp.async.cg mbarrier.try_wait
                      cp.async.bulk.tensor.1d cp.async.bulk.tensor.5d im2col bulk_group)
cubist_add_units_test(cuda.units.blocks.sm_90 cuda:sm_90 32 "dot of large blocks*" "${assemble} && cat $code"
                      wgmma.mma_async cp.async.bulk.tensor setmaxnreg)
# Several stores leave by the copy engine, and two loaders give up registers for the others.
cubist_add_units_test(cuda.units.blocks.fusions cuda:sm_90 32 "parts of a product*|*from a quantised view"
                      "${assemble} && cat $code" tensor.2d.global.shared "setmaxnreg.dec.*u32 104")
cubist_add_units_test(cuda.units.blocks.sm_80 cuda:sm_80 32 "dot of large blocks*" "${assemble} && cat $code"
                      mma.sync ldmatrix cp.async.cg "cp.async.wait_group [1-9]")
cubist_add_units_test(cuda.units.sm_120 cuda:sm_120 32 "[tensor maps]"
                      "${assemble} && ! grep -q syscall $code.cubin && cat $code" shared::cta.global)
# These kernels have no elements of 32 bits but f32, so a word is a pair of small floats.
cubist_add_units_test(cuda.units.views cuda:sm_80 32 "an accumulator moves between views"
                      "${assemble} && cat $code"
                      st.global.v2.f32 st.global.u32 ld.global.nc.v2.f32 ld.global.nc.u32)
cubist_add_units_test(cuda.units.epilogues cuda:sm_90 32 "a fragment is stored through an epilogue"
                      "${assemble} && cat $code" st.global.u32)

# The checker runs those accesses as they are lowered for this target's fragments. To lower any op
# sends the IR through the passes.
file(CONFIGURE OUTPUT lowered.json CONTENT [[{"lower": ["erf"]}]])
add_test(NAME cuda.fragment_views COMMAND cubist-cli conform --device standin --mode native
         --config ${CMAKE_CURRENT_BINARY_DIR}/lowered.json "[fragment views]")
set_property(TEST cuda.fragment_views PROPERTY ENVIRONMENT CUBIST_PLUGIN_PATH=${CUBIST_STAND_INS}
             CUBIST_STAND_IN=cuda:sm_90)

# Sets `names` to those in a header of the plugin that match a pattern.
function(names_in header pattern)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../${header})
  file(READ ../${header} text)
  string(REGEX MATCHALL "${pattern}" names "${text}")
  set(names ${names} PARENT_SCOPE)
endfunction()

set(stubs "")
set(declarations "")
names_in(driver.hpp "cu[A-Z][A-Za-z0-9_]+")
foreach(call ${names})
  string(APPEND stubs "__attribute__((weak)) int ${call}(void) { return 0; }\n")
  string(APPEND declarations "CALL(${call})\n")
endforeach()
names_in(driver_types.hpp "CU(DA)?_[A-Z0-9_]+")
foreach(constant ${names})
  string(APPEND declarations "CONSTANT(${constant})\n")
endforeach()
file(CONFIGURE OUTPUT other_calls.c CONTENT "/* NOLINTBEGIN */\n${stubs}/* NOLINTEND */\n")
file(CONFIGURE OUTPUT declarations.def CONTENT "// NOLINTBEGIN\n${declarations}// NOLINTEND\n")

add_library(stub_cuda MODULE stub_driver.c ${CMAKE_CURRENT_BINARY_DIR}/other_calls.c)
target_compile_options(stub_cuda PRIVATE -Wno-unused-parameter)
set_target_properties(stub_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stub)
add_test(NAME cuda.drivers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/drivers_test
                                   $<TARGET_FILE:cubist-cli> $<TARGET_FILE_DIR:stub_cuda>)

find_path(CUBIST_CUDA_INCLUDE_DIR cuda.h
          HINTS ${CUBIST_TOOLS}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
          PATHS /usr/local/cuda/include)
if(CUBIST_CUDA_INCLUDE_DIR)
  add_executable(cuda_declarations declarations.cpp)
  target_include_directories(cuda_declarations PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(cuda_declarations SYSTEM PRIVATE ${CUBIST_CUDA_INCLUDE_DIR})
  set_target_properties(cuda_declarations PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME cuda.declarations COMMAND cuda_declarations)
else()
  cubist_skip_test(cuda.declarations "cuda.h is missing")
endif()
