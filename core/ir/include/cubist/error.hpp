#pragma once

#include <stdexcept>
#include <string>

namespace cubist {

enum class ErrorCode {
  invalid_argument,  ///< a host call was given a bad value
  invalid_kernel,    ///< a mistake in a kernel, or in IR text
  invalid_config,
  no_device,    ///< no device is as was asked for
  unsupported,  ///< the device lacks a feature, or a limit is exceeded
  out_of_memory,
  device_lost,
  plugin_failure,  ///< a plugin or its driver failed
  kernel_fault,    ///< a kernel failed an assertion, or a checker found that it broke a rule
  internal,        ///< a bug in Cubist
};

/// Every failure in Cubist. The device stays usable unless the code is `device_lost`.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace cubist
