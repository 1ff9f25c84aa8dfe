find_package(CLI11 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(cubist SHARED)
add_library(cubist::cubist ALIAS cubist)

# cubist_layer(<folder> <layer below>...)
#
# A layer's headers are found through a link in a folder of its own, which only the layers above it
# search. So an include against the arrows does not compile.
function(cubist_layer folder)
  cmake_path(GET folder FILENAME name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  set(view ${CMAKE_CURRENT_BINARY_DIR}/headers/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${source} ${view}/${folder} SYMBOLIC)

  add_library(cubist_${name}_headers INTERFACE)
  target_include_directories(cubist_${name}_headers INTERFACE ${view})
  list(TRANSFORM ARGN REPLACE ".+" "cubist_\\0_headers" OUTPUT_VARIABLE below)
  target_link_libraries(cubist_${name}_headers INTERFACE cubist::sdk fmt::fmt ${below})
  if(EXISTS ${source}/include)
    target_include_directories(cubist_${name}_headers INTERFACE ${source}/include)
    target_include_directories(cubist PUBLIC $<BUILD_INTERFACE:${source}/include>)
    install(DIRECTORY ${source}/include/ TYPE INCLUDE)
  endif()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/${name}/(tests|os)/")
  add_library(cubist_${name} OBJECT ${sources})
  target_link_libraries(cubist_${name} PRIVATE cubist_${name}_headers)
  target_compile_options(cubist_${name} PRIVATE -fno-semantic-interposition)
  target_sources(cubist PRIVATE $<TARGET_OBJECTS:cubist_${name}>)
endfunction()

cubist_layer(ir)
cubist_layer(opt ir)
cubist_layer(trace ir)
cubist_layer(lang trace)
cubist_layer(lower lang opt)
cubist_layer(schedule lower)
cubist_layer(runtime/os ir)
cubist_layer(runtime schedule os)
target_link_libraries(cubist_trace_headers INTERFACE Boost::headers)
target_link_libraries(cubist_runtime PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(cubist_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(cubist_os PRIVATE Boost::headers)
target_compile_definitions(cubist_os PRIVATE BOOST_DLL_USE_STD_FS)
string(JOIN "\",\"" bundled ${CUBIST_OPTIONAL_PLUGINS} reference)
set_source_files_properties(runtime/plugins/registry.cpp PROPERTIES COMPILE_DEFINITIONS
                            "CUBIST_BUNDLED_PLUGINS=\"${bundled}\"")

target_compile_features(cubist PUBLIC cxx_std_20)
target_link_libraries(cubist PUBLIC cubist::sdk PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cubist PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    "LINKER:-Bsymbolic-functions")
# The C++ API is stable in source form, so each version is a library of its own.
set_target_properties(cubist PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_executable(cubist-start start/main.cpp)
target_link_libraries(cubist-start PRIVATE cubist::sdk ${CMAKE_DL_LIBS})
set_target_properties(cubist-start PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CUBIST_PLUGIN_OUTPUT_DIRECTORY})
add_dependencies(cubist cubist-start)
install(TARGETS cubist-start DESTINATION ${CMAKE_INSTALL_LIBDIR}/cubist)

add_executable(cubist-cli cli/main.cpp cli/cache.cpp cli/check.cpp cli/compile.cpp cli/devices.cpp
                          cli/facts.cpp cli/isolation.cpp cli/npy.cpp cli/ops.cpp cli/run.cpp)
add_executable(cubist::cubist-cli ALIAS cubist-cli)
target_link_libraries(cubist-cli PRIVATE cubist cubist_runner CLI11::CLI11)
target_compile_definitions(cubist-cli PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")
target_compile_options(cubist-cli PRIVATE -O1)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(cubist-cli PROPERTIES OUTPUT_NAME cubist
                      INSTALL_RPATH "$ORIGIN/${lib_from_bin}")

# `cubist check` finds its matchers and Cubist's headers from its own place.
file(RELATIVE_PATH data_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/cubist)
file(RELATIVE_PATH include_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_source_files_properties(cli/facts.cpp PROPERTIES COMPILE_DEFINITIONS
  "CUBIST_DATA_FROM_BIN=\"${data_from_bin}\";CUBIST_INCLUDE_FROM_BIN=\"${include_from_bin}\"")
cmake_path(SET built_data NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${data_from_bin})
configure_file(cli/check.query ${built_data}/check.query COPYONLY)
file(GENERATE OUTPUT ${built_data}/includes.txt CONTENT
     "$<JOIN:$<TARGET_PROPERTY:cubist::kernels,INTERFACE_INCLUDE_DIRECTORIES>,\n>")

install(TARGETS cubist cubist-cli EXPORT cubist)
install(FILES cli/check.query runtime/config/config.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/cubist)

if(CUBIST_TESTS)
  include(Tests.cmake)
endif()

# `atexit` passes its handlers on under another type, as the C++ ABI has it.
set_source_files_properties(runtime/os/exits.cpp PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
