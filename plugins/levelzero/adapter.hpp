// What a device and its driver say of themselves.
#pragma once

#include "driver.hpp"

#include <string>

namespace cubist::levelzero {

struct Adapter {
  Adapter(ze_driver_handle_t its_driver, ze_device_handle_t device);

  ze_driver_handle_t driver;
  ze_device_handle_t handle;
  /// Why it cannot be used; empty if it can.
  std::string rejection;
  std::string driver_name;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  ze_device_compute_properties_t compute{ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
  ze_device_module_properties_t modules{ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
  ze_float_atomic_ext_properties_t float_atomics{ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES};

  bool is_intel = false;
  /// Intel's number for a release of its driver, such as 24595 for 22.43.
  std::uint32_t build = 0;
  /// Whether subgroup ops may stand where only some units are active.
  bool has_subgroup_ops = false;
  /// Intel's matrix unit.
  bool has_dpas = false;
  std::uint32_t queue_group = 0;
  double tick_nanoseconds = 0;
  std::uint64_t memory_bytes = 0;
  /// Past `properties.maxMemAllocSize` where the limit can be relaxed.
  std::uint64_t max_allocation_bytes = 0;

 private:
  void query();
};

/// Of every driver, in an order that does not change.
std::vector<Adapter> adapters();

}  // namespace cubist::levelzero
