// What the cases share. They run on the device that the configuration selects.
#pragma once

#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <vector>

namespace cubist::conformance {

using testing::check_error;

Device device();

inline const Capabilities& limits() { return device().info().capabilities; }

/// Where the device lacks the type, checks that it is refused.
bool has_type(ElementType type);
/// The same, and then skips the case.
void require_type(ElementType type);

template <class T>
bool has_type() {
  return has_type(element_type<T>());
}

template <class T>
void require_type() {
  require_type(element_type<T>());
}

/// SplitMix64, so that a seed means the same everywhere.
class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}

  u64 bits() {
    u64 z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  u32 below(u64 limit) { return static_cast<u32>(bits() % limit); }
  double between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(bits() >> 11), -53);
  }

  /// Any bit pattern.
  template <class T>
  T any() {
    const u64 pattern = bits();
    T value;
    std::memcpy(&value, &pattern, sizeof value);
    return value;
  }

 private:
  u64 state_;
};

template <class T = u32>
std::vector<T> counting(std::size_t count, T first = 0) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return {0,
            -T{0},
            1,
            -5.5,
            2,
            3,
            1e10,
            Limits::denorm_min(),
            Limits::min(),
            Limits::lowest(),
            Limits::infinity(),
            -Limits::infinity(),
            Limits::quiet_NaN()};
  } else {
    return {0,
            1,
            7,
            8,
            33,
            static_cast<T>(-1),
            static_cast<T>(-8),
            Limits::max(),
            static_cast<T>(Limits::max() / 2 + 1),
            Limits::min()};
  }
}

/// The same bits, or both a NaN.
template <class T>
bool is_same_number(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  } else {
    return a == b;
  }
}

/// Checks that `expected(i)` is each value, and shows the first that is not.
template <class T, class Expected>
void check_each(const std::vector<T>& values, const Expected& expected) {
  std::string mismatch = values.empty() ? "there are no values" : "";
  for (u32 i = 0; i < values.size() && mismatch.empty(); ++i) {
    const auto wanted = static_cast<T>(expected(i));
    if (is_same_number<T>(values[i], wanted)) continue;
    mismatch = fmt::format("element {} is {}, and not {}", i, T{values[i]}, wanted);
  }
  INFO(mismatch);
  CHECK(mismatch.empty());
}

/// Each byte of an output, until it is written.
inline constexpr u8 poison_byte = 0xa5;
/// The elements on each side of an output. They keep every alignment.
inline constexpr std::size_t guard_size = 256;

void poison(const cubist::detail::Bytes& bytes);
/// Checks that all of `whole` is still poison, but for `inside`.
void check_guards(const cubist::detail::Bytes& whole, const cubist::detail::Bytes& inside);

/// Memory for results, which starts as poison and lies between guards.
template <class T>
class Output {
 public:
  explicit Output(std::size_t count)
      : whole_(device().alloc<T>(count + 2 * guard_size)),
        inside_(whole_.slice(guard_size, count)) {
    poison(whole_.bytes());
  }

  const Buffer<T>& buffer() const { return inside_; }

  /// Checks the guards too.
  std::vector<T> read() const {
    check_guards(whole_.bytes(), inside_.bytes());
    return inside_.read();
  }

 private:
  Buffer<T> whole_;
  Buffer<T> inside_;
};

/// Runs a kernel whose only parameter is its output.
template <class T = u32, class Kernel>
std::vector<T> run(const Grid& grid, std::size_t outputs, const Kernel& kernel) {
  const Output<T> out(outputs);
  device().launch(kernel, grid, out.buffer());
  return out.read();
}

/// The same for a kernel that reads its output, or leaves some of it alone.
template <class T = u32, class Kernel>
std::vector<T> run_on_zeros(const Grid& grid, std::size_t outputs, const Kernel& kernel) {
  const Output<T> out(outputs);
  out.buffer().bytes().clear();
  device().launch(kernel, grid, out.buffer());
  return out.read();
}

inline Grid cubes(u32 count, u32 size) { return {.cube_count = {count}, .cube_dim = {size}}; }

}  // namespace cubist::conformance
