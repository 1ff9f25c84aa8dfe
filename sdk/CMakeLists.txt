add_library(cubist_sdk INTERFACE)
add_library(cubist::sdk ALIAS cubist_sdk)
set_target_properties(cubist_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(cubist_sdk INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(cubist_sdk INTERFACE cxx_std_20)  # this leaves C alone
install(TARGETS cubist_sdk EXPORT cubist)
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY example DESTINATION ${CMAKE_INSTALL_DATADIR}/cubist)

set_property(GLOBAL PROPERTY CUBIST_PLUGIN_INSTALL_FOLDER ${CMAKE_INSTALL_LIBDIR}/cubist)
include(cmake/CubistPlugin.cmake)
add_subdirectory(spirv)
