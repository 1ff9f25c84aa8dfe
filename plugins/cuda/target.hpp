#pragma once

#include <cubist/abi/plugin.h>

#include <string>
#include <string_view>

namespace cubist::cuda {

/// Turing, whose planes were among the first to schedule their units independently.
inline constexpr std::uint32_t min_architecture = 75;

class Target {
 public:
  /// `architecture` is 90 for compute capability 9.0, and at least the minimum.
  Target(std::uint32_t architecture, std::uint32_t max_shared_bytes);
  /// Such as "sm_90".
  static Target named(std::string_view name);

  /// It points into this object.
  cubist_target describe() const;

 private:
  std::string name_;
  /// The directives that PTX for it starts with.
  std::string details_;
  std::uint32_t max_shared_bytes_;
};

bool supports(const cubist_target& target, const cubist_op_query& op);

}  // namespace cubist::cuda
