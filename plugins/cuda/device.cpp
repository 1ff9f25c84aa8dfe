#include "device.hpp"

#include "target.hpp"

#include <fmt/format.h>

#include <array>

namespace cubist::cuda {
namespace {

void describe(CUdevice device, const cubist_device_sink& sink) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, device));
    return static_cast<std::uint32_t>(value);
  };
  std::array<char, 256> name{};
  std::size_t memory = 0;
  int version = 0;
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, device));
  check(driver().cuDeviceTotalMem_v2(&memory, device));
  check(driver().cuDriverGetVersion(&version));
  const std::string driver_name = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);

  const std::uint32_t architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const Target own(architecture, attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const cubist_target target = own.describe();
  const std::string too_old =
      fmt::format("it is {}, and sm_{} or later is needed", target.name, min_architecture);
  const cubist_device_info info{
      .size = sizeof info,
      .type = CUBIST_DEVICE_GPU,
      .compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .name = name.data(),
      .driver = driver_name.c_str(),
      .memory_bytes = memory,
      .max_allocation_bytes = memory,
      .target = &target,
      .rejection = architecture < min_architecture ? too_old.c_str() : nullptr};
  sink.add(sink.context, &info);
}

}  // namespace

void list_devices(const cubist_device_sink& sink) {
  int count = 0;
  check(driver().cuInit(0));
  check(driver().cuDeviceGetCount(&count));
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    check(driver().cuDeviceGet(&device, index));
    describe(device, sink);
  }
}

Context::Context(std::uint32_t index) {
  check(driver().cuDeviceGet(&device_, static_cast<int>(index)));
  check(driver().cuDevicePrimaryCtxRetain(&handle_, device_));
}

Context::~Context() { driver().cuDevicePrimaryCtxRelease_v2(device_); }

CUdeviceptr Context::allocate(std::uint64_t bytes) const {
  const Scope scope(*this);
  CUdeviceptr memory = 0;
  check(driver().cuMemAlloc_v2(&memory, bytes));
  return memory;
}

void Context::free(CUdeviceptr memory) const {
  const Scope scope(*this);
  driver().cuMemFree_v2(memory);
}

cubist_program Context::load(std::string_view ptx) const {
  const Scope scope(*this);
  cubist_program program{.header = read_header(ptx)};
  const Header& header = program.header;

  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUresult result = driver().cuModuleLoadDataEx(&program.module, std::string(ptx).c_str(),
                                                options.size(), options.data(), values.data());
  check(result, log.data());

  result = driver().cuModuleGetFunction(&program.function, program.module, header.entry.c_str());
  if (result == CUDA_SUCCESS) {
    result = driver().cuFuncSetAttribute(program.function,
                                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         static_cast<int>(header.shared_bytes));
  }
  if (result != CUDA_SUCCESS) unload(program);
  check(result);
  return program;
}

void Context::unload(const cubist_program& program) const {
  const Scope scope(*this);
  driver().cuModuleUnload(program.module);
}

}  // namespace cubist::cuda

CUresult cubist_program::launch(const cubist_launch& launch, CUstream stream) const {
  using cubist::cuda::max_tensor_maps;
  // These are not cleared, which most launches would pay for in vain.
  std::array<CUtensorMap, max_tensor_maps> maps;
  std::array<void*, 1 + max_tensor_maps> parameters;
  parameters[0] = const_cast<void*>(launch.arguments);
  for (std::size_t i = 0; i < header.tensor_maps.size(); ++i) {
    cubist::cuda::check(cubist::cuda::encode(maps.at(i), header.tensor_maps[i], launch.arguments),
                        "a tensor map was refused; its windows must fit its padded images");
    parameters.at(1 + i) = &maps.at(i);
  }
  const auto [x, y, z] = launch.cube_count;
  return cubist::cuda::driver().cuLaunchKernel(function, x, y, z, header.cube_dim, 1, 1,
                                               header.shared_bytes, stream, parameters.data(),
                                               nullptr);
}
