#include "device.hpp"

#include <array>

namespace cubist::cuda {
namespace {

/// How the driver is to assemble some PTX, and what it then says.
struct Assembly {
  explicit Assembly(std::string_view code) : ptx(code) {}
  Assembly(const Assembly&) = delete;
  Assembly& operator=(const Assembly&) = delete;

  static constexpr unsigned option_count = 3;

  std::string ptx;
  std::array<char, 4096> log{};
  std::uintptr_t has_lines = ptx.find("\n.file ") != std::string::npos ? 1 : 0;
  std::array<Constant, option_count> options{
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

cubist_memory Context::allocate_on_host(std::uint64_t bytes) const {
  const Scope scope(*this);
  void* pointer = nullptr;
  check(driver().cuMemHostAlloc(&pointer, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  // Such memory has the same address on the device.
  return {cubist_memory::Kind::pinned, reinterpret_cast<CUdeviceptr>(pointer), pointer};
}

void Context::release(cubist_memory& memory) const {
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
  if (result != CUDA_SUCCESS) release(program);
  check(result);
  return program;
}

void Context::release(const cubist_program& program) const {
  const Scope scope(*this);
  driver().cuModuleUnload(program.module);
}

}  // namespace cubist::cuda
