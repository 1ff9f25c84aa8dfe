// What a Kernel holds, and its launches.
#pragma once

#include "runtime/launch/launch.hpp"
#include "runtime/launch/variants.hpp"

#include <cubist/kernel.hpp>

namespace cubist::runtime {

// The public header brings in the language, which has a `detail` too.
namespace detail = cubist::detail;

struct KernelValue {
  /// They have an interface.
  explicit KernelValue(Variants all);

  const ir::Kernel& first() const { return variants.front(); }
  const ir::Interface& interface() const { return *first().interface; }

  const Variants variants;
  const Kernel::Signature signature;
  const std::string hash;
  /// A hash that covers source locations too, since the checker reports those.
  const std::array<u64, 2> identity;
};

void launch(OpenDevice& device, const Grid& grid, const KernelValue& kernel,
            std::span<const Kernel::Argument> arguments);

}  // namespace cubist::runtime
