cubist_add_test_program(kernels_test support.cpp elements_test.cpp lines_test.cpp products_test.cpp
                        shapes_test.cpp)
target_include_directories(kernels_test PRIVATE ..)
target_link_libraries(kernels_test PRIVATE cubist_oracle)
