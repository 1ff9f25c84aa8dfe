#include "adapter.hpp"

#include "driver.hpp"
#include "target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cubist::cuda {
namespace {

/// Empty if the GPU can run code for the architecture that is wanted.
std::string rejection_of(std::uint32_t own, std::uint32_t wanted, std::uint32_t ptx_version) {
  if (own < min_architecture) {
    return fmt::format("it is sm_{}, and sm_{} or later is needed", own, min_architecture);
  }
  if (wanted > own || (wanted == hopper && own != hopper)) {
    return fmt::format(
        R"(it is sm_{}, and cannot run code for sm_{}; set "architecture" to "native", or to sm_{} or older)",
        own, wanted, wanted == hopper ? std::min(own, 89U) : own);
  }
  if (nearest(wanted).ptx_version > ptx_version) {
    return fmt::format("its driver is too old for sm_{}; update it to {} or later", wanted,
                       nearest(wanted).number > hopper ? 570 : 525);
  }
  return "";
}

std::string slow_mode_of(std::uint32_t own, std::uint32_t wanted, std::uint32_t ptx_version) {
  if (wanted != own) {
    return fmt::format(
        R"(it is sm_{}, and keeps to the instructions and limits of sm_{}, as the option "architecture" asks.)",
        own, wanted);
  }
  if (own < 89 || ptx_version >= fp8_mma_version) return "";
  return fmt::format(
      "{} fp8 products run at the speed of f16, since its driver's PTX is older than 8.4. Driver "
      "550 or later cures that.",
      own == hopper ? "a plane's" : "its");
}

void describe(CUdevice device, const Options& options, const cubist_device_sink& sink) {
  const auto attribute = [&](Constant which) {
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
  const std::uint32_t ptx_version = ptx_version_of(version);

  const std::uint32_t own = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const std::uint32_t wanted = options.architecture != 0 ? options.architecture : own;
  std::uint32_t shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  if (wanted != own) shared_bytes = std::min(shared_bytes, nearest(wanted).max_shared_kib << 10);
  const Target chosen({wanted, ptx_version, options.has_debug_info}, shared_bytes);
  const cubist_target target = chosen.describe();

  const std::string rejection = rejection_of(own, wanted, ptx_version),
                    slow_mode = slow_mode_of(own, wanted, ptx_version);
  const cubist_device_info info{
      .size = sizeof info,
      .type = CUBIST_DEVICE_GPU,
      .flags = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0
                   ? std::uint32_t{CUBIST_DEVICE_INTEGRATED}
                   : 0U,
      .compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .name = name.data(),
      .driver = driver_name.c_str(),
      .memory_bytes = memory,
      .max_allocation_bytes = memory,
      .target = &target,
      .rejection = rejection.empty() ? nullptr : rejection.c_str(),
      .slow_mode = slow_mode.empty() ? nullptr : slow_mode.c_str(),
      .address_space = CUBIST_ADDRESSES_CUDA};
  sink.add(sink.context, &info);
}

}  // namespace

void list_devices(const Options& options, const cubist_device_sink& sink) {
  int count = 0;
  check(driver().cuInit(0));
  check(driver().cuDeviceGetCount(&count));
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    check(driver().cuDeviceGet(&device, index));
    describe(device, options, sink);
  }
}

}  // namespace cubist::cuda
