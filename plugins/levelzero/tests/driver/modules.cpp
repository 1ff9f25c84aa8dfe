// Modules and kernels are OpenCL's programs and kernels.
#include "driver.hpp"

#include <spirv-tools/libspirv.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace cubist::test_driver {

Module::~Module() {
  if (program != nullptr) clReleaseProgram(program);
}

Kernel::~Kernel() {
  if (handle != nullptr) clReleaseKernel(handle);
}

namespace {

/// A native binary is this, then '1' or '0' for long offsets, and then OpenCL's.
constexpr std::string_view native_mark = "test driver binary ";

struct BuildLog : Object {
  std::string text;
};

template <class Call>
std::string text_from(const Call& call) {
  std::size_t bytes = 0;
  call(0, nullptr, &bytes);
  std::string text(bytes, '\0');
  call(bytes, text.data(), nullptr);
  return text;
}

/// Answers a call that is asked first for the size.
void give(std::string_view all, std::size_t* size, void* place) {
  require(place == nullptr || *size >= all.size(), ZE_RESULT_ERROR_INVALID_SIZE,
          "a buffer is too short");
  if (place != nullptr) all.copy(static_cast<char*>(place), all.size());
  *size = all.size();
}

/// As spirv-val, and of no later version than the device's.
void require_valid(std::string_view input) {
  spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_3);
  spv_diagnostic diagnostic = nullptr;
  const spv_result_t result = spvValidateBinary(
      context, reinterpret_cast<const std::uint32_t*>(input.data()), input.size() / 4, &diagnostic);
  if (diagnostic != nullptr) spvDiagnosticPrint(diagnostic);
  spvDiagnosticDestroy(diagnostic);
  spvContextDestroy(context);
  require(result == SPV_SUCCESS, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "a module is not valid");
}

void read_spirv(Module& module, std::string_view input, const char* flags, BuildLog& log) {
  std::istringstream words(flags != nullptr ? flags : "");
  for (std::string flag; words >> flag;) {
    const bool is_long = flag == "-ze-opt-greater-than-4GB-buffer-required";
    require(is_long || flag == "-g" || flag == "-ze-opt-disable", ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a build flag is unknown");
    module.has_long_offsets |= is_long;
  }
  if (std::getenv("CUBIST_TEST_DRIVER_NO_BUILD") != nullptr) {
    log.text = "the compiler is switched off";
    throw Refusal{ZE_RESULT_ERROR_MODULE_BUILD_FAILURE};
  }
  require_valid(input);
  module.program = clCreateProgramWithIL(state().context, input.data(), input.size(), nullptr);
}

void read_native(Module& module, std::string_view input) {
  if (!input.starts_with(native_mark) || input.size() <= native_mark.size() + 1) {
    throw Refusal{ZE_RESULT_ERROR_INVALID_NATIVE_BINARY};
  }
  module.has_long_offsets = input[native_mark.size()] == '1';
  const std::string binary(input.substr(native_mark.size() + 1));
  const std::size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  module.program = clCreateProgramWithBinary(state().context, 1, &state().device, &size, &data,
                                             nullptr, nullptr);
}

void create_module(ze_context_handle_t context, ze_device_handle_t device,
                   const ze_module_desc_t* description, ze_module_handle_t* handle,
                   ze_module_build_log_handle_t* log_handle) {
  require_own(device);
  require_type(description, ZE_STRUCTURE_TYPE_MODULE_DESC);
  const auto module = std::make_shared<Module>();
  module->context = find<Context>(context);
  require_device();
  const auto log = std::make_shared<BuildLog>();
  if (log_handle != nullptr) publish(log, log_handle);

  const std::string_view input(reinterpret_cast<const char*>(description->pInputModule),
                               description->inputSize);
  if (description->format == ZE_MODULE_FORMAT_NATIVE) {
    read_native(*module, input);
  } else {
    read_spirv(*module, input, description->pBuildFlags, *log);
  }
  if (module->program == nullptr) throw Refusal{ZE_RESULT_ERROR_MODULE_BUILD_FAILURE};
  if (clBuildProgram(module->program, 0, nullptr, "", nullptr, nullptr) != CL_SUCCESS) {
    log->text = text_from([&](std::size_t size, char* text, std::size_t* needed) {
      clGetProgramBuildInfo(module->program, state().device, CL_PROGRAM_BUILD_LOG, size, text,
                            needed);
    });
    throw Refusal{ZE_RESULT_ERROR_MODULE_BUILD_FAILURE};
  }
  publish(module, handle);
}

void get_native_binary(ze_module_handle_t handle, std::size_t* size, std::uint8_t* place) {
  const auto module = find<Module>(handle);
  std::size_t bytes = 0;
  clGetProgramInfo(module->program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr);
  std::string binary(bytes, '\0');
  char* data = binary.data();
  clGetProgramInfo(module->program, CL_PROGRAM_BINARIES, sizeof data, static_cast<void*>(&data),
                   nullptr);
  give(std::string(native_mark) + (module->has_long_offsets ? '1' : '0') + binary, size, place);
}

void get_log(ze_module_build_log_handle_t log, std::size_t* size, char* place) {
  give(find<BuildLog>(log)->text + '\0', size, place);
}

template <class Answer>
Answer ask(const Kernel& kernel, cl_kernel_work_group_info question) {
  Answer answer{};
  clGetKernelWorkGroupInfo(kernel.handle, state().device, question, sizeof answer, &answer,
                           nullptr);
  return answer;
}

void create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* description,
                   ze_kernel_handle_t* handle) {
  require_type(description, ZE_STRUCTURE_TYPE_KERNEL_DESC);
  const auto kernel = std::make_shared<Kernel>();
  kernel->module = find<Module>(module);
  kernel->handle = clCreateKernel(kernel->module->program, description->pKernelName, nullptr);
  require(kernel->handle != nullptr, ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
          "there is no such kernel");
  require(ask<cl_ulong>(*kernel, CL_KERNEL_LOCAL_MEM_SIZE) <= max_shared_bytes,
          ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "a kernel has too much shared memory");
  cl_uint count = 0;
  clGetKernelInfo(kernel->handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  kernel->arguments.resize(count);
  publish(kernel, handle);
}

void set_group_size(ze_kernel_handle_t handle, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  const auto kernel = find<Kernel>(handle);
  const std::array<std::size_t, 3> size{x, y, z};
  const auto required = ask<std::array<std::size_t, 3>>(*kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  const std::size_t units = size[0] * size[1] * size[2];
  require(units != 0 && units <= max_group_size && (required[0] == 0 || size == required),
          ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
          "a group's size is past the limit, or not the kernel's");
  kernel->group_size = size;
}

void set_argument(ze_kernel_handle_t handle, std::uint32_t index, std::size_t bytes,
                  const void* value) {
  const auto kernel = find<Kernel>(handle);
  require(index < kernel->arguments.size(), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
          "there is no such argument");
  require(bytes <= max_argument_bytes &&
              clSetKernelArg(kernel->handle, index, bytes, value) == CL_SUCCESS,
          ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "an argument has the wrong size");
  kernel->arguments[index].assign(static_cast<const char*>(value), bytes);
}

void set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  find<Kernel>(kernel)->indirect_access = flags;
}

}  // namespace
}  // namespace cubist::test_driver

using namespace cubist::test_driver;

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t /*version*/, ze_module_dditable_t* table) {
  table->pfnCreate = entry<create_module>;
  table->pfnDestroy = exclusive_entry<destroy<Module, ze_module_handle_t>>;
  table->pfnGetNativeBinary = entry<get_native_binary>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t /*version*/,
                                             ze_module_build_log_dditable_t* table) {
  table->pfnDestroy = exclusive_entry<destroy<BuildLog, ze_module_build_log_handle_t>>;
  table->pfnGetString = entry<get_log>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t /*version*/, ze_kernel_dditable_t* table) {
  table->pfnCreate = entry<create_kernel>;
  table->pfnDestroy = exclusive_entry<destroy<Kernel, ze_kernel_handle_t>>;
  table->pfnSetGroupSize = exclusive_entry<set_group_size>;
  table->pfnSetArgumentValue = exclusive_entry<set_argument>;
  table->pfnSetIndirectAccess = exclusive_entry<set_indirect_access>;
  return ZE_RESULT_SUCCESS;
}
