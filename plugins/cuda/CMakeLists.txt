find_path(CUBIST_CUDA_INCLUDE_DIR cuda.h
          HINTS ${CUBIST_TOOLS}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
          PATHS $ENV{CUDA_HOME}/include $ENV{CUDA_PATH}/include /usr/local/cuda/include)
if(NOT CUBIST_CUDA_INCLUDE_DIR)
  cubist_report("plugin cuda" skipped "cuda.h is missing")
  return()
endif()
file(STRINGS ${CUBIST_CUDA_INCLUDE_DIR}/cuda.h has_tensor_maps REGEX "CUtensorMap;")
if(NOT has_tensor_maps)
  cubist_report("plugin cuda" skipped "cuda.h is older than CUDA 12")
  return()
endif()
cubist_report("plugin cuda" built "cuda.h is in ${CUBIST_CUDA_INCLUDE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubist_add_plugin(cuda ${sources})
target_include_directories(cubist-cuda SYSTEM PRIVATE ${CUBIST_CUDA_INCLUDE_DIR})
target_compile_definitions(cubist-cuda PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubist-cuda PRIVATE fmt::fmt ${CMAKE_DL_LIBS})

if(CUBIST_TESTS)
  add_subdirectory(tests)
endif()
