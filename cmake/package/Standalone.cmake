# Links all but glibc, its libgcc_s and the drivers' loaders into Cubist's own files. Only linking
# changes, so the build shares its objects with the preset `newest`.
set(ZLIB_USE_STATIC_LIBS ON)
add_link_options($<$<LINK_LANGUAGE:CXX>:-static-libstdc++> LINKER:--as-needed LINKER:--exclude-libs,ALL)

add_library(cubist_static_fmt STATIC cmake/package/static_fmt.cpp)
target_include_directories(cubist_static_fmt SYSTEM PRIVATE ${CUBIST_STACK}/include)
set_target_properties(fmt::fmt PROPERTIES
                      IMPORTED_LOCATION_RELEASE ${PROJECT_BINARY_DIR}/libcubist_static_fmt.a)
add_dependencies(fmt::fmt cubist_static_fmt)

function(cubist_finish_standalone)
  target_sources(cubist PRIVATE cmake/package/exception_state.cpp)
  target_sources(cubist_spirv PRIVATE cmake/package/newer_string.cpp)
  foreach(target cubist cubist-kernels cubist-cli)
    target_link_options(${target} PRIVATE LINKER:--wrap=__cxa_get_globals
                                          LINKER:--wrap=__cxa_get_globals_fast)
  endforeach()
endfunction()
cmake_language(DEFER CALL cubist_finish_standalone)

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/Finish.cmake)
set(CPACK_CUBIST_STACK ${CUBIST_STACK})
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
