#include "device.hpp"

#include "target.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/format.h>

#include <array>

namespace cubist::cuda {
namespace {

void describe(CUdevice device, const cubist_device_sink& sink, bool has_debug_info) {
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
  const std::string driver_name =
      fmt::format("CUDA {}.{}, {}", version / 1000, version % 1000 / 10, library_name());

  const std::uint32_t architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const Target own(architecture, attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  cubist_target target = own.describe();
  if (has_debug_info) target.details = debug_details;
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

/// How the driver is to assemble some PTX, and what it then says.
struct Assembly {
  explicit Assembly(std::string_view code) : ptx(code) {}
  Assembly(const Assembly&) = delete;
  Assembly& operator=(const Assembly&) = delete;

  static constexpr unsigned option_count = 3;

  std::string ptx;
  std::array<char, 4096> log{};
  std::uintptr_t has_lines = ptx.find("\n.file ") != std::string::npos ? 1 : 0;
  std::array<CUjit_option, option_count> options{
      CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO};
  std::array<void*, option_count> values{log.data(), reinterpret_cast<void*>(log.size() - 1),
                                         reinterpret_cast<void*>(has_lines)};
};

CUmodule load_whole(Assembly& job) {
  CUmodule loaded = nullptr;
  check(driver().cuModuleLoadDataEx(&loaded, job.ptx.c_str(), Assembly::option_count,
                                    job.options.data(), job.values.data()),
        job.log.data());
  return loaded;
}

/// The linker alone gives the machine code out.
std::string link(Assembly& job) {
  CUlinkState started = nullptr;
  check(driver().cuLinkCreate_v2(Assembly::option_count, job.options.data(), job.values.data(),
                                 &started));
  const std::unique_ptr<CUlinkState_st, decltype(Driver::cuLinkDestroy)> linker(
      started, driver().cuLinkDestroy);
  CUresult result = driver().cuLinkAddData_v2(started, CU_JIT_INPUT_PTX, job.ptx.data(),
                                              job.ptx.size() + 1, "kernel", 0, nullptr, nullptr);
  void* cubin = nullptr;
  std::size_t size = 0;
  if (result == CUDA_SUCCESS) result = driver().cuLinkComplete(started, &cubin, &size);
  check(result, job.log.data());
  return {static_cast<const char*>(cubin), size};
}

}  // namespace

CUresult copy(const cubist_range& from, const cubist_range& to, CUstream stream) {
  return driver().cuMemcpyAsync(to.memory->address + to.offset, from.memory->address + from.offset,
                                from.bytes, stream);
}

void list_devices(const cubist_device_sink& sink, bool has_debug_info) {
  int count = 0;
  check(driver().cuInit(0));
  check(driver().cuDeviceGetCount(&count));
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    check(driver().cuDeviceGet(&device, index));
    describe(device, sink, has_debug_info);
  }
}

Context::Context(std::uint32_t index) {
  check(driver().cuDeviceGet(&device_, static_cast<int>(index)));
  check(driver().cuDevicePrimaryCtxRetain(&handle_, device_));
}

Context::~Context() { driver().cuDevicePrimaryCtxRelease_v2(device_); }

cubist_memory Context::allocate(std::uint64_t bytes) const {
  const Scope scope(*this);
  cubist_memory memory{cubist_memory::Kind::device};
  check(driver().cuMemAlloc_v2(&memory.address, bytes));
  return memory;
}

cubist_memory Context::allocate_pinned(std::uint64_t bytes) const {
  const Scope scope(*this);
  void* pointer = nullptr;
  check(driver().cuMemHostAlloc(&pointer, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  // Such memory has the same address on the device.
  return {cubist_memory::Kind::pinned, reinterpret_cast<CUdeviceptr>(pointer), pointer};
}

void Context::free(cubist_memory& memory) const {
  const Scope scope(*this);
  if (memory.kind == cubist_memory::Kind::device) driver().cuMemFree_v2(memory.address);
  if (memory.kind == cubist_memory::Kind::pinned) driver().cuMemFreeHost(memory.on_host);
  memory.registration.reset();
}

cubist_program Context::load(std::string_view ptx, std::string_view cubin) const {
  const Scope scope(*this);
  cubist_program program{.header = read_header(ptx), .cubin = std::string(cubin)};
  const Header& header = program.header;
  if (!header.may_be_linked) {
    Assembly job(ptx);
    program.module = load_whole(job);
  } else if (!cubin.starts_with("\177ELF") ||
             driver().cuModuleLoadData(&program.module, program.cubin.data()) != CUDA_SUCCESS) {
    Assembly job(ptx);
    program.cubin = link(job);
    check(driver().cuModuleLoadData(&program.module, program.cubin.data()));
  }

  CUresult result =
      driver().cuModuleGetFunction(&program.function, program.module, header.entry.c_str());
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
