# Read by ctest. The suite runs on every device, and on cpu with its other
# instruction sets too. What cannot run is reported as skipped, with the reason.
set(configs ${CMAKE_CURRENT_LIST_DIR}/configs)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)

# How much of the tests each software driver takes. They compile slowly, so each takes one part of
# the suite as itself, and another with the code that GPUs get.
set(vulkan_parts 1/16 2/4)
set(levelzero_parts 12/16 7/16)
set(vulkan_library_filters "~[null]")  # for the reason in vulkan_lacks.txt
set(levelzero_starts_slowly ON)

function(find_devices config)
  execute_process(COMMAND ${cmake} -E env --unset=CUBIST_DEVICE
                          ${cubist} devices --json --config ${configs}/${config}.json
                  OUTPUT_VARIABLE found ERROR_QUIET)
  set(found "${found}" PARENT_SCOPE)
endfunction()

function(add_spelling name id config)
  add_test(spelling.${name} ${cmake} -E env CUBIST_DEVICE=${id}
           CUBIST_CONFIG=${configs}/${config}.json ${spelling})
endfunction()

# Sets `sample` to its arguments, unless `./dev test --full` asks for everything.
macro(sample_by)
  set(sample "")
  if(NOT DEFINED ENV{CUBIST_UNSAMPLED})
    set(sample ${ARGN})
  endif()
endmacro()

# add_suite(<name> <device> <config> <argument of `cubist conform`>...)
function(add_suite name id config)
  add_test(conformance.${name} ${cubist} conform --device ${id} --config ${configs}/${config}.json
           ${ARGN})
  set_tests_properties(conformance.${name} PROPERTIES PROCESSORS ${cores})
endfunction()

# `standin` gives a software driver the code that GPUs get.
function(add_software_suites id plugin own_part gpu_part)
  sample_by(--shard ${own_part})
  add_suite(${id} ${id} default --mode native ${sample})
  sample_by(--shard 1/24)
  add_suite(${id}.lowered ${id} default --mode base,wide ${sample})

  file(STRINGS ${configs}/${plugin}_lacks.txt filters REGEX "^[^#]")
  list(TRANSFORM filters PREPEND "~")
  sample_by(--shard ${gpu_part})
  add_suite(${id}.as_gpu standin default --mode native ${sample} ${filters})

  # Nearly each random shape or hostile job is a new kernel, so those are left to other devices.
  sample_by("-#" "~[shapes]~[#hostile_test]~[#hostile_products_test]~[#edges_test]")
  add_test(kernels.${id} ${kernels_test} ${sample} ${${plugin}_library_filters})
  sample_by(CUBIST_SAMPLE=32)
  set(as_gpu CUBIST_PLUGIN_PATH=${stand_ins} CUBIST_STAND_IN=${plugin} CUBIST_DEVICE=standin ${sample})
  set_tests_properties(kernels.${id} conformance.${id}.as_gpu PROPERTIES ENVIRONMENT "${as_gpu}")
  # As itself, such a device is a CPU with a GPU's limits.
  add_test(kernels.${id}.as_cpu ${cmake} -E env CUBIST_DEVICE=${id} CUBIST_SAMPLE=32 ${kernels_test}
           "matmul takes any shape*")
endfunction()

function(add_library_test id)
  add_test(kernels.${id} ${cmake} -E env CUBIST_DEVICE=${id}
           CUBIST_CONFIG=${configs}/report_missed.json ${kernels_test} ${ARGN})
endfunction()

function(add_programs id plugin has_driver is_checker)
  set(on_device ${cmake} -E env CUBIST_DEVICE=${id})
  if(NOT has_driver)
    add_test(threads.${id} ${cubist} conform --device ${id} --mode native --config
             ${configs}/one_thread.json thread [queues])
  endif()
  add_test(work.${id} ${on_device} ${work_test} ~[threads])
  add_test(threads.mixed.${id} ${on_device} ${work_test} [threads])
  # Each failure starts the driver again.
  if(NOT ${plugin}_starts_slowly OR DEFINED ENV{CUBIST_UNSAMPLED})
    add_test(failures.${id} ${on_device} ${failures_test})
  endif()
  if(NOT gpt2)
    return()
  endif()
  set(gpt2_test ${CMAKE_CURRENT_LIST_DIR}/../examples/gpt2/tests/gpt2_test)
  add_test(example.gpt2.${id} ${on_device} ${gpt2_test} ${gpt2} small)
  if(NOT is_checker)
    add_test(example.gpt2.${id}.real ${on_device} ${gpt2_test} ${gpt2} real)
    set_tests_properties(example.gpt2.${id}.real PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
  endif()
endfunction()

# A plugin that CUBIST_REQUIRE lists, between commas, may not be skipped.
string(REPLACE "," ";" required "$ENV{CUBIST_REQUIRE}")

function(add_skip name reason)
  message("Skipping conformance.${name}: ${reason}")
  add_test(conformance.${name} ${cmake} -E echo "skipped: ${reason}")
  set_tests_properties(conformance.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

# Sets `indices` to those of a list in what was found.
function(indices_of key)
  string(JSON count LENGTH "${found}" ${key})
  foreach(index RANGE ${count})
    list(APPEND all ${index})
  endforeach()
  list(POP_BACK all)
  set(indices ${all} PARENT_SCOPE)
endfunction()

find_devices(default)
indices_of(devices)
foreach(index ${indices})
  string(JSON id GET "${found}" devices ${index} id)
  string(JSON plugin GET "${found}" devices ${index} plugin)
  list(REMOVE_ITEM required ${plugin})
  if(id STREQUAL "cpu:0")
    string(JSON best_isa GET "${found}" devices ${index} target)
  endif()
  string(JSON is_emulated GET "${found}" devices ${index} emulated)
  string(JSON has_driver GET "${found}" devices ${index} has_driver)
  set(is_checker OFF)
  if(is_emulated AND NOT has_driver)
    set(is_checker ON)
    # Here a dump costs no second compile, and the planes are as wide as a GPU's.
    add_suite(${id} ${id} default --mode native --dump ${kernels})
    sample_by(--shard 1/3)
    add_suite(${id}.lowered ${id} default --mode base,wide --dump ${kernels} ${sample})
    add_library_test(${id})
    add_test(conformance.clear_kernels ${cmake} -E rm -rf ${kernels})
    set_tests_properties(conformance.clear_kernels conformance.${id} conformance.${id}.lowered
                         PROPERTIES FIXTURES_SETUP suite_kernels)
    set_tests_properties(conformance.${id} conformance.${id}.lowered
                         PROPERTIES DEPENDS conformance.clear_kernels)
  elseif(is_emulated AND DEFINED ${plugin}_parts)
    add_software_suites(${id} ${plugin} ${${plugin}_parts})
    if(plugin STREQUAL "vulkan")
      sample_by(--shard 3/16)
      add_suite(${id}.minimal ${id} minimal --mode native ${sample})
      add_suite(${id}.opaque ${id} opaque --mode native "dot of blocks in f16*"
                "dot of blocks with*" "flash attention*")
      add_spelling(${id}.minimal ${id} minimal)
    endif()
  else()
    set(sample "")
    if(plugin STREQUAL "cpu")
      sample_by(--shard 1/2)  # its other configs take the rest
    endif()
    add_suite(${id} ${id} default --mode native ${sample})
    sample_by(--shard 1/6)
    add_suite(${id}.lowered ${id} default --mode base,wide ${sample})
    sample_by("~[shapes]")
    add_library_test(${id} ${sample})
    sample_by(CUBIST_SAMPLE=2)
    set_tests_properties(kernels.${id} PROPERTIES ENVIRONMENT "${sample}")
  endif()
  add_spelling(${id} ${id} default)
  add_spelling(${id}.base ${id} base)
  add_programs(${id} ${plugin} ${has_driver} ${is_checker})
endforeach()

# No case may need f64, or another feature, without asking for it. The one that is left out has
# dead code in f64, which only the checker is given.
if(DEFINED ENV{CUBIST_UNSAMPLED} AND found MATCHES "cubist-vulkan|\"vulkan\"")
  add_suite(small_gpu standin default --mode native "~host numbers take")
  set_tests_properties(conformance.small_gpu PROPERTIES ENVIRONMENT "CUBIST_PLUGIN_PATH=${stand_ins};CUBIST_STAND_IN=small")
endif()

# The checker runs the schedules that GPUs give blocks.
if(found MATCHES "cubist-cuda" AND found MATCHES "cubist-vulkan|\"vulkan\"")
  foreach(model cuda:sm_90 cuda:sm_80 vulkan:matrices32 small)
    add_suite(blocks.${model} standin report_missed --mode native [blocks])
    set_tests_properties(conformance.blocks.${model} PROPERTIES ENVIRONMENT
                         "CUBIST_PLUGIN_PATH=${stand_ins};CUBIST_STAND_IN=${model}")
  endforeach()
endif()

foreach(plugin ${required})
  add_test(conformance.${plugin}.required ${cubist} conform --device ${plugin})  # it says why
endforeach()

indices_of(rejected)
foreach(index ${indices})
  string(JSON path GET "${found}" rejected ${index} path)
  string(JSON reason GET "${found}" rejected ${index} reason)
  string(REGEX REPLACE ".*cubist-(.*)\\.so" "\\1" plugin "${path}")
  add_skip(${plugin} "${reason}")
endforeach()

# The masks are the same with every instruction set, so they are not run again.
function(add_cpu_suite config)
  add_suite(cpu:0.${config} cpu:0 ${config} --mode native ${ARGN})
  add_spelling(cpu:0.${config} cpu:0 ${config})
endfunction()

if(best_isa STREQUAL "avx512")
  sample_by(--shard 4/4)
  add_cpu_suite(avx2 ${sample})
elseif(best_isa MATCHES "avx2|baseline")
  add_skip(cpu:0.avx512 "this processor lacks AVX-512")
endif()
if(best_isa)
  sample_by(--shard 2/2)
  add_cpu_suite(unoptimized ${sample})
endif()
if(best_isa STREQUAL "baseline")
  add_skip(cpu:0.avx2 "this processor lacks AVX2")
elseif(best_isa MATCHES "avx")
  add_cpu_suite(baseline "[planes]" "[barriers]" "[control]" "[memory]")
endif()
