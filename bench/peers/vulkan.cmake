# The peers on Vulkan.
find_program(CUBIST_spirv-as spirv-as HINTS ${CUBIST_TOOLS}/bin)
if(NOT TARGET cubist-vulkan OR NOT CUBIST_spirv-as)
  cubist_report("benchmark peers vulkan and glsl" skipped "they need the plugin vulkan, and spirv-as")
  return()
endif()

add_library(cubist_vulkan_peer STATIC peers/vulkan_device.cpp)
target_include_directories(cubist_vulkan_peer SYSTEM PRIVATE ${CUBIST_VULKAN_INCLUDE_DIR})
target_link_libraries(cubist_vulkan_peer PUBLIC cubist_workload ${CUBIST_VULKAN_LIBRARY})

add_custom_command(OUTPUT turn.spv DEPENDS peers/turn.spvasm
                   COMMAND ${CUBIST_spirv-as} --target-env vulkan1.2
                           ${CMAKE_CURRENT_SOURCE_DIR}/peers/turn.spvasm -o turn.spv)
add_executable(peer-vulkan peers/vulkan.cpp turn.spv)
target_include_directories(peer-vulkan SYSTEM PRIVATE ${CUBIST_VULKAN_INCLUDE_DIR})
target_link_libraries(peer-vulkan PRIVATE cubist_vulkan_peer)
cubist_report("benchmark peer vulkan" built "the Vulkan loader and spirv-as are there")

find_program(CUBIST_glslang glslang PATHS ${CUBIST_TOOLS}/bin NO_DEFAULT_PATH)
if(NOT CUBIST_glslang)
  cubist_report("benchmark peer glsl" skipped "it needs conda's glslang")
  return()
endif()
add_executable(peer-glsl peers/glsl.cpp)
foreach(extension KHR NV2)
  add_custom_command(OUTPUT matmul-${extension}.spv DEPENDS peers/matmul.comp
                     COMMAND ${CUBIST_glslang} --quiet --target-env vulkan1.3 -D${extension}
                             ${CMAKE_CURRENT_SOURCE_DIR}/peers/matmul.comp -o matmul-${extension}.spv)
  target_sources(peer-glsl PRIVATE matmul-${extension}.spv)
endforeach()
# A distribution's headers may lack those extensions.
target_include_directories(peer-glsl SYSTEM PRIVATE ${CUBIST_TOOLS}/include)
target_link_libraries(peer-glsl PRIVATE cubist_jobs cubist_vulkan_peer)
cubist_report("benchmark peer glsl" built "glslang is there")
