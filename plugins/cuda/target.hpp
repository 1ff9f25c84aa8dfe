#pragma once

#include "architecture.hpp"

#include <cubist/abi/plugin.h>

#include <string>
#include <string_view>
#include <vector>

namespace cubist::cuda {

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
  std::uint32_t architecture_;
  std::vector<cubist_matrix_shape> shapes_;
  std::uint32_t max_shared_bytes_;
};

/// The details of a target whose code has source lines.
inline constexpr const char* debug_details = "lines";

bool supports(const cubist_target& target, const cubist_op_query& op);

}  // namespace cubist::cuda
