add_test(NAME docs.code COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_code.py ${CMAKE_CXX_COMPILER}
                 $<TARGET_FILE_DIR:cubist>
                 "-I$<JOIN:$<TARGET_PROPERTY:cubist-kernels,INCLUDE_DIRECTORIES>,;-I>")

add_test(NAME docs.ops COMMAND sh -c [["$0" ops | diff "$1" - || ! echo "Run: $0 ops >$1"]]
                               $<TARGET_FILE:cubist-cli> ${PROJECT_SOURCE_DIR}/docs/ops.md)
