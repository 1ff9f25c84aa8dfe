# LLVM's package matches only its exact version, so the candidates are named.
find_package(LLVM CONFIG QUIET HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21
             /usr/lib/llvm-22)
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19)
  cubist_report("plugin cpu" skipped "it needs LLVM 19 or later")
  return()
endif()
cubist_report("plugin cpu" built "LLVM ${LLVM_PACKAGE_VERSION}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
cubist_add_plugin(cpu ${sources})
target_include_directories(cubist-cpu PRIVATE .)
target_include_directories(cubist-cpu SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(cubist-cpu PRIVATE CUBIST_VERSION="${PROJECT_VERSION}")

if(CUBIST_STANDALONE)
  set_target_properties(zstd::libzstd_shared PROPERTIES IMPORTED_LOCATION ${CUBIST_STACK}/lib/libzstd.a
                        IMPORTED_LOCATION_RELEASE ${CUBIST_STACK}/lib/libzstd.a)
endif()
# Linked statically: a shared libLLVM crashes beside the one that a graphics driver brings.
llvm_map_components_to_libnames(llvm_libraries orcjit orcdebugging passes nativecodegen aarch64codegen)
target_link_libraries(cubist-cpu PRIVATE ${llvm_libraries} fmt::fmt Threads::Threads)
target_link_options(cubist-cpu PRIVATE "LINKER:--gc-sections" "LINKER:--as-needed"
                    "LINKER:--wrap=__cxa_atexit")  # see statics.cpp

if(CUBIST_TESTS)
  # The patterns are the code that `is_wrong_on_arm` keeps out.
  cubist_add_offline_test(cpu.neon
                          "@clang-19@ --target=aarch64-linux-gnu -x assembler -c $code -o $code.o && ! grep -E 'xr.wzr|fm(in|ax)nm' $code"
                          7/52 native:cpu:neon)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    cubist_add_units_test(cpu.units cpu:amx 32 "dot of blocks in f16*|dot of blocks in 8-bit integers"
                          "cat $code" tdpbf16ps tdpbssd tdpbuud tilerelease)
  endif()
endif()
