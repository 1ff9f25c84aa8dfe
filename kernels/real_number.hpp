#pragma once

#include <cubist/cubist.hpp>

#include <cmath>

namespace cubist::kernels {

/// A kernel's parameter for a host's f64. It comes as an f32 to a kernel that computes in that,
/// since the device may lack f64.
struct RealNumber {
  std::optional<F32> narrow;
  std::optional<F64> wide;

  template <class T>
  Val<T> as() const {
    return wide ? Val<T>(*wide) : Val<T>(*narrow);
  }
};

using RealArgument = std::tuple<std::optional<f32>, std::optional<f64>>;

/// For a kernel that computes in `type`.
inline RealArgument real_argument(f64 number, ElementType type) {
  if (type == ElementType::f64) return {std::nullopt, number};
  return {static_cast<f32>(number), std::nullopt};
}

/// Whether an f32 holds it with all of that type's precision, or exactly.
inline bool fits_f32(f64 number) {
  const auto narrow = static_cast<f32>(number);
  return std::isnormal(narrow) || narrow == number;
}

}  // namespace cubist::kernels
