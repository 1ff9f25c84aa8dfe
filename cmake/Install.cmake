include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cubist)
install(EXPORT cubist NAMESPACE cubist:: FILE cubist-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(cubist-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/cubist-config.cmake.in cubist-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cubist-config.cmake cmake/CubistCheck.cmake
              sdk/cmake/CubistPlugin.cmake sdk/cmake/plugin.map
              ${PROJECT_BINARY_DIR}/cubist-config-version.cmake
        DESTINATION ${package_folder})

# Paths are relative to the file, so the tree can move.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cubist.pc.in cubist.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cubist.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
