cubist_add_test_program(conformance atomics.cpp barriers.cpp control.cpp idioms.cpp launches.cpp
                        math.cpp memory.cpp numbers.cpp planes.cpp random_programs.cpp topology.cpp)
target_link_libraries(conformance PRIVATE Threads::Threads)

add_executable(spelling spelling.cpp)
target_link_libraries(spelling PRIVATE cubist::cubist)
set_target_properties(spelling PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Which devices there are is only known when the tests run.
file(GENERATE OUTPUT devices.cmake CONTENT "
set(cubist [[$<TARGET_FILE:cubist-cli>]])
set(suite [[$<TARGET_FILE:conformance>]])
set(spelling [[$<TARGET_FILE:spelling>]])
set(cmake [[${CMAKE_COMMAND}]])
include([[${CMAKE_CURRENT_SOURCE_DIR}/Devices.cmake]])
")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/devices.cmake)
