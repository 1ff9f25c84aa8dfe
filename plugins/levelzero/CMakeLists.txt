find_path(CUBIST_LEVELZERO_INCLUDE_DIR level_zero/ze_api.h)
find_library(CUBIST_LEVELZERO_LIBRARY ze_loader)
if(NOT CUBIST_LEVELZERO_INCLUDE_DIR OR NOT CUBIST_LEVELZERO_LIBRARY OR NOT TARGET cubist::spirv)
  cubist_report("plugin levelzero" skipped "it needs Level Zero's loader, its headers and SPIR-V's")
  return()
endif()
cubist_report("plugin levelzero" built "its headers are in ${CUBIST_LEVELZERO_INCLUDE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubist_add_plugin(levelzero ${sources})
target_include_directories(cubist-levelzero SYSTEM PRIVATE ${CUBIST_LEVELZERO_INCLUDE_DIR})
target_compile_definitions(cubist-levelzero PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubist-levelzero PRIVATE cubist::spirv fmt::fmt ${CMAKE_DL_LIBS}
                      ${CUBIST_LEVELZERO_LIBRARY})

if(CUBIST_TESTS)
  add_subdirectory(tests)
endif()
