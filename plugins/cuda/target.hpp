#pragma once

#include "architecture.hpp"

#include <cubist/sdk/details.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace cubist::cuda {

/// What code depends on, beyond a cubist_target's own fields.
struct Details {
  /// 90 for compute capability 9.0, and at least the minimum.
  std::uint32_t architecture = min_architecture;
  /// The newest that the driver takes.
  std::uint32_t ptx_version = latest_ptx_version;
  std::uint32_t has_lines = 0;  // a bool would leave padding
};

inline Details details_of(const cubist_target& target) { return sdk::details_of<Details>(target); }

class Target {
 public:
  Target(const Details& details, std::uint32_t max_shared_bytes);
  /// Such as "sm_90".
  static Target named(std::string_view name);

  /// It points into this object.
  cubist_target describe() const;

 private:
  std::string name_, details_;
  std::uint32_t architecture_;
  std::vector<cubist_matrix_shape> shapes_;
  std::uint32_t max_shared_bytes_;
};

bool supports(const cubist_target& target, const cubist_op_query& op);

}  // namespace cubist::cuda
