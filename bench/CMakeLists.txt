# The benchmark and its peers share a folder, where they find each other.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(file kernels.cl kernels.cu pytorch.py pytorch_library.py)
  configure_file(peers/${file} ${file} COPYONLY)
endforeach()

find_package(Boost REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_library(cubist_workload STATIC job.cpp workload.cpp)
target_link_libraries(cubist_workload PUBLIC fmt::fmt)
add_executable(cubist-bench main.cpp library.cpp ours.cpp peer.cpp runtime.cpp)
target_link_libraries(cubist-bench PRIVATE cubist_oracle cubist_workload Boost::headers CLI11::CLI11
                      nlohmann_json::nlohmann_json)
target_compile_definitions(cubist-bench PRIVATE BOOST_PROCESS_USE_STD_FS)
set_source_files_properties(main.cpp library.cpp peer.cpp PROPERTIES COMPILE_OPTIONS -O0)

find_package(OpenCL QUIET)
find_path(CUBIST_OPENCL_CXX_DIR CL/opencl.hpp)
if(OpenCL_FOUND AND CUBIST_OPENCL_CXX_DIR)
  add_executable(peer-opencl peers/opencl.cpp)
  target_link_libraries(peer-opencl PRIVATE cubist_workload OpenCL::OpenCL)
  # Intel's runtime needs the newer libstdc++ that comes with it.
  set_target_properties(peer-opencl PROPERTIES BUILD_RPATH "${CUBIST_TOOLS}/lib")
  cubist_report("benchmark peer opencl" built "the OpenCL loader and headers are there")
else()
  cubist_report("benchmark peer opencl" skipped "the OpenCL loader or its C++ header is missing")
endif()

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::nvrtc AND TARGET CUDA::cuda_driver AND CUDAToolkit_NVCC_EXECUTABLE)
  add_custom_command(OUTPUT kernels.fatbin DEPENDS peers/kernels.cu
                     COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -fatbin -arch=all-major
                             ${CMAKE_CURRENT_SOURCE_DIR}/peers/kernels.cu -o kernels.fatbin)
  add_executable(peer-cuda peers/cuda.cpp kernels.fatbin)
  target_link_libraries(peer-cuda PRIVATE cubist_workload CUDA::cuda_driver CUDA::nvrtc)
  cubist_report("benchmark peer cuda" built "CUDA toolkit ${CUDAToolkit_VERSION}")
else()
  cubist_report("benchmark peer cuda" skipped "the CUDA toolkit is missing")
endif()
