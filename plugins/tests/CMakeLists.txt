add_executable(together together.cpp)
target_link_libraries(together PRIVATE cubist::cubist)
set_target_properties(together PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME plugins.together COMMAND together)
