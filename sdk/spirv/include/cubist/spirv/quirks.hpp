// The table of quirks.def: which drivers need which workaround.
#pragma once

#include <cubist/sdk/options.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>

namespace cubist::spirv {

/// Whose compiler takes the module.
enum class Driver : std::uint32_t {
  /// It may be any, as behind a virtual GPU. It gets the workarounds that cost next to nothing.
  unknown = 1,
  /// It is known to be none of those below.
  other,
  nvidia,
  lavapipe,
  mesa_gpu,   ///< RADV, ANV, NVK and the rest, which share Mesa's optimiser
  intel_gpu,  ///< Intel's graphics compiler, for kernels
  intel_cpu,  ///< Intel's compiler of kernels for CPUs
};

/// As the driver's makers number it, such as {26, 2, 3}. Zeros stand for the oldest.
using Version = std::array<std::uint32_t, 3>;

enum class Quirk {
#define CUBIST_QUIRK(name, ...) name,
#include "quirks.def"
#undef CUBIST_QUIRK
};

struct QuirkInfo {
  struct Affected {
    Driver driver{};
    Version fixed_in{UINT32_MAX, 0, 0};
  };

  Quirk quirk;
  const char* name;
  /// Switches it in the config.
  cubist_option option;
  const char* fault;
  std::array<Affected, 7> drivers;

  constexpr bool affects(Driver driver, const Version& version = {}) const {
    return std::ranges::any_of(drivers, [&](const Affected& one) {
      return one.driver == driver && version < one.fixed_in;
    });
  }
};

inline constexpr auto all_quirks = [] {
  using enum Driver;
  return std::array{
#define CUBIST_QUIRK(name, fault, ...) \
  QuirkInfo{Quirk::name, #name, sdk::boolean_option("quirks." #name), fault, {{__VA_ARGS__}}},
#include "quirks.def"
#undef CUBIST_QUIRK
  };
}();

/// The `options` for a plugin's table: its own, and then a switch for each quirk of these drivers.
template <std::size_t Count>
constexpr auto options_with_quirks(const std::array<const cubist_option*, Count>& own,
                                   std::initializer_list<Driver> drivers) {
  std::array<const cubist_option*, Count + all_quirks.size() + 1> options{};
  auto next = std::ranges::copy(own, options.begin()).out;
  for (const QuirkInfo& row : all_quirks) {
    if (std::ranges::any_of(drivers, [&](Driver driver) { return row.affects(driver); })) {
      *next++ = &row.option;
    }
  }
  return options;
}

}  // namespace cubist::spirv
