find_path(CUBIST_CUDA_INCLUDE_DIR cuda.h
          HINTS ${CUBIST_TOOLS}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
          PATHS $ENV{CUDA_HOME}/include $ENV{CUDA_PATH}/include /usr/local/cuda/include)
if(NOT CUBIST_CUDA_INCLUDE_DIR)
  cubist_report("plugin cuda" skipped "cuda.h is missing")
  return()
endif()
cubist_report("plugin cuda" built "cuda.h is in ${CUBIST_CUDA_INCLUDE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubist_add_plugin(cuda ${sources})
target_include_directories(cubist-cuda SYSTEM PRIVATE ${CUBIST_CUDA_INCLUDE_DIR})
target_compile_definitions(cubist-cuda PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubist-cuda PRIVATE fmt::fmt ${CMAKE_DL_LIBS})

if(CUBIST_TESTS)
  find_program(CUBIST_PTXAS ptxas HINTS ${CUBIST_TOOLS}/bin)
  if(CUBIST_PTXAS AND MPFR_FOUND)
    add_test(NAME cuda.assemble
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/assemble_test $<TARGET_FILE:cubist-cli>
                     ${CUBIST_PTXAS} $<TARGET_FILE:suite_kernels> ${CUBIST_SUITE_KERNELS}/native)
    set_tests_properties(cuda.assemble PROPERTIES FIXTURES_REQUIRED suite_kernels)
  else()
    cubist_skip_test(cuda.assemble "it needs ptxas and MPFR")
  endif()
endif()
