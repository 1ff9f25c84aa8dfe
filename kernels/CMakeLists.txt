# It sees Cubist as any program does.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(FILTER sources EXCLUDE REGEX "^(oracle/|tests/|common/trials)")
# The tests link these objects too, with trials of their own.
add_library(cubist_kernel_objects OBJECT ${sources})
target_include_directories(cubist_kernel_objects PUBLIC include PRIVATE .)
target_link_libraries(cubist_kernel_objects PUBLIC cubist::cubist PRIVATE fmt::fmt)
target_compile_options(cubist_kernel_objects PRIVATE -fno-semantic-interposition)

add_library(cubist-kernels SHARED common/trials.cpp $<TARGET_OBJECTS:cubist_kernel_objects>)
add_library(cubist::kernels ALIAS cubist-kernels)
target_include_directories(cubist-kernels PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE .)
target_link_libraries(cubist-kernels PUBLIC cubist::cubist PRIVATE fmt::fmt)
target_link_options(cubist-kernels PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
get_target_property(version cubist SOVERSION)
set_target_properties(cubist-kernels PROPERTIES EXPORT_NAME kernels SOVERSION ${version}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      INSTALL_RPATH "$ORIGIN")

install(TARGETS cubist-kernels EXPORT cubist)
install(DIRECTORY include/ TYPE INCLUDE)

if(CUBIST_TESTS OR CUBIST_BENCH)
  add_library(cubist_oracle STATIC oracle/host_tensor.cpp oracle/oracle.cpp)
  target_include_directories(cubist_oracle PUBLIC oracle include PRIVATE .)
  target_link_libraries(cubist_oracle PUBLIC cubist::cubist PRIVATE fmt::fmt)
  target_compile_options(cubist_oracle PRIVATE -O1)
endif()
if(CUBIST_TESTS)
  add_subdirectory(tests)
endif()
