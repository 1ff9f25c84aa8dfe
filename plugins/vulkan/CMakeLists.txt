find_path(CUBIST_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${CUBIST_TOOLS}/include)
find_library(CUBIST_VULKAN_LIBRARY vulkan)
if(NOT CUBIST_VULKAN_INCLUDE_DIR OR NOT CUBIST_VULKAN_LIBRARY OR NOT TARGET cubist::spirv)
  cubist_report("plugin vulkan" skipped "it needs the Vulkan loader, its headers and SPIR-V's")
  return()
endif()
file(STRINGS ${CUBIST_VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h reconvergence
     REGEX "define VK_KHR_shader_maximal_reconvergence")
if(reconvergence)
  cubist_report("plugin vulkan" built "its headers are in ${CUBIST_VULKAN_INCLUDE_DIR}")
else()
  cubist_report("plugin vulkan" built "with planes of one unit; wider ones need headers of 1.3.276")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubist_add_plugin(vulkan ${sources})
target_include_directories(cubist-vulkan SYSTEM PRIVATE ${CUBIST_VULKAN_INCLUDE_DIR})
target_compile_definitions(cubist-vulkan PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubist-vulkan PRIVATE cubist::spirv fmt::fmt ${CMAKE_DL_LIBS}
                      ${CUBIST_VULKAN_LIBRARY})

if(CUBIST_TESTS)
  add_subdirectory(tests)
endif()
