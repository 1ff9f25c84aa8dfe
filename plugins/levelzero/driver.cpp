#include "driver.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/format.h>

namespace cubist::levelzero {

void check(ze_result_t result, const char* doing, std::string_view log) {
  const auto fail = [&](cubist_status status, std::string_view cause) {
    throw sdk::Failure(status,
                       fmt::format("{}: {}{}{}", doing, cause, log.empty() ? "" : ":\n", log));
  };
  switch (result) {
    case ZE_RESULT_SUCCESS: return;
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
      return fail(CUBIST_OUT_OF_MEMORY, "the host is out of memory");
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
      return fail(CUBIST_OUT_OF_MEMORY, "the device is out of memory; release some buffers");
    case ZE_RESULT_ERROR_DEVICE_LOST:
    case ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET:
      return fail(CUBIST_DEVICE_LOST,
                  "the device is lost, as after an unchecked access outside a buffer or a kernel "
                  "that runs past the system's time limit");
    case ZE_RESULT_ERROR_UNINITIALIZED:
      return fail(CUBIST_UNSUPPORTED,
                  "no Level Zero driver has a device; an Intel GPU needs Intel's compute runtime");
    case ZE_RESULT_ERROR_MODULE_BUILD_FAILURE:
      return fail(CUBIST_FAILED, "the driver's compiler refused it");
    default:
      return fail(CUBIST_FAILED, fmt::format("Level Zero error {:#x}", static_cast<int>(result)));
  }
}

}  // namespace cubist::levelzero
