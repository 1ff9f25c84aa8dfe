// Says what is wrong with a launch.
#pragma once

#include "runtime/launch/source.hpp"
#include "runtime/open_device.hpp"

namespace cubist::runtime {

struct Refusals {
  const OpenDevice& device;
  const Named& kernel;

  [[noreturn]] void refuse(ErrorCode code, const std::string& message) const;
  /// Arguments count from 1.
  [[noreturn]] void refuse_argument(u32 position, const std::string& fault) const;
};

class Launch;

/// Refuses a large launch that would overflow one of the 32-bit forms that its kernel uses.
void require_fit(const Launch& launch, const ir::NarrowForms& forms);

/// Counts a new specialisation, and tells the user once if there are too many.
void warn_if_prolific(OpenDevice& device, const Launch& launch);

}  // namespace cubist::runtime
