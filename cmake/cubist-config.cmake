include(${CMAKE_CURRENT_LIST_DIR}/cubist-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CubistPlugin.cmake)
