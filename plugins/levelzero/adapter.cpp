#include "adapter.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace cubist::levelzero {
namespace {

/// An extension of Intel's driver, which the loader's headers lack.
struct DotProductProperties {
  static constexpr std::string_view extension = "ZE_intel_experimental_device_module_dp_properties";
  static constexpr std::uint32_t dpas = 2;

  std::uint32_t stype = 0x00030013;
  void* next = nullptr;
  std::uint32_t flags = 0;
};

constexpr std::uint32_t intel = 0x8086;
/// Intel's release 22.43, which is Debian 12's. It is the oldest that is known to compile subgroup
/// ops, though releases report the SPIR-V that has them only from 24.13 on.
constexpr std::uint32_t first_build_with_subgroup_ops = 24595;

/// The Arc A-series and the Data Center GPU Max, for drivers that are too old to be asked.
bool is_known_for_dpas(std::uint32_t device_id) {
  return device_id >> 8 == 0x56 || device_id >> 4 == 0x4F8 || device_id >> 4 == 0x0BD;
}

}  // namespace

Adapter::Adapter(ze_driver_handle_t its_driver, ze_device_handle_t device)
    : driver(its_driver), handle(device) {
  try {
    query();
  } catch (const sdk::Failure& failure) {
    rejection = failure.what();
  }
}

void Adapter::query() {
  constexpr const char* doing = "asking the driver";
  ze_api_version_t version{};
  ze_driver_properties_t own{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  check(zeDriverGetApiVersion(driver, &version), doing);
  check(zeDriverGetProperties(driver, &own), doing);
  driver_name = fmt::format("Level Zero {}.{}, build {:#x}", ZE_MAJOR_VERSION(version),
                            ZE_MINOR_VERSION(version), own.driverVersion);

  // The newer form gives the clock in ticks a second, and the older in whole nanoseconds.
  const bool has_rate = version >= ZE_API_VERSION_1_2;
  if (has_rate) properties.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  check(zeDeviceGetProperties(handle, &properties), doing);
  const auto resolution = static_cast<double>(properties.timerResolution);
  tick_nanoseconds = has_rate && resolution != 0 ? 1e9 / resolution : resolution;

  const auto extensions =
      enumerate(ze_driver_extension_properties_t{}, zeDriverGetExtensionProperties, driver);
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](const auto& one) { return one.name == name; });
  };
  if (has(ZE_FLOAT_ATOMICS_EXT_NAME)) modules.pNext = &float_atomics;
  DotProductProperties products{.next = modules.pNext};
  if (has(DotProductProperties::extension)) modules.pNext = &products;
  const ze_result_t result = zeDeviceGetModuleProperties(handle, &modules);
  modules.pNext = nullptr;
  is_intel = properties.vendorId == intel;
  build = own.driverVersion & 0xFFFF;
  has_dpas = has(DotProductProperties::extension)
                 ? (products.flags & DotProductProperties::dpas) != 0
                 : is_intel && is_known_for_dpas(properties.deviceId);
  if (result != ZE_RESULT_SUCCESS || modules.spirvVersionSupported < ZE_MAKE_VERSION(1, 2)) {
    rejection = "it does not run kernels of SPIR-V 1.2";
    return;
  }
  // Intel's driver does not list the extension.
  has_subgroup_ops = modules.spirvVersionSupported >= ZE_MAKE_VERSION(1, 3)
                         ? is_intel || has(ZE_SUBGROUPS_EXT_NAME)
                         : is_intel && build >= first_build_with_subgroup_ops;
  check(zeDeviceGetComputeProperties(handle, &compute), doing);

  const auto groups = enumerate(
      ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
      zeDeviceGetCommandQueueGroupProperties, handle);
  constexpr ze_command_queue_group_property_flags_t both =
      ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  const auto found =
      std::ranges::find_if(groups, [](const auto& group) { return (group.flags & both) == both; });
  if (found == groups.end()) rejection = "it has no queue for both kernels and copies";
  queue_group = static_cast<std::uint32_t>(found - groups.begin());

  for (const auto& memory :
       enumerate(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                 zeDeviceGetMemoryProperties, handle)) {
    memory_bytes = std::max(memory_bytes, memory.totalSize);
  }
  const std::uint64_t most = has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
                                 ? memory_bytes
                                 : std::min(memory_bytes, properties.maxMemAllocSize);
  max_allocation_bytes = most / 256 * 256;
}

std::vector<Adapter> adapters() {
  check(zeInit(0), "starting Level Zero");
  std::vector<Adapter> all;
  for (ze_driver_handle_t driver : enumerate(ze_driver_handle_t{}, zeDriverGet)) {
    for (ze_device_handle_t device : enumerate(ze_device_handle_t{}, zeDeviceGet, driver)) {
      all.emplace_back(driver, device);
    }
  }
  return all;
}

}  // namespace cubist::levelzero
