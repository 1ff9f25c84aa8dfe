// What the tests of work_test share. They run on the device that the configuration selects.
#pragma once

#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <fmt/format.h>

#include <future>

namespace cubist::testing {

using Words = std::vector<u32>;

/// With a pool, caches and tuning results of its own.
inline Device fresh_device(std::string_view settings = "") {
  return Device::open(Device::select().info().id,
                      Config::parse(fmt::format(R"({{{} "cache": false}})", settings)));
}

/// The message of what it throws, or nothing.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

inline std::string error_in_new_thread(const std::function<void()>& action) {
  return std::async(std::launch::async, error_of, action).get();
}

inline void add(Slice<u32> x, U32 amount) { x[absolute_pos()] += amount; }

inline void twice(Slice<const u32> in, Slice<u32> out) {
  out[absolute_pos()] = 2 * in[absolute_pos()];
}

/// Keeps a queue busy for some milliseconds.
inline void delay(const Device& device) {
  const auto spin = [](Slice<u32> x, U32 turns) {
    U32 value = 1;
    for (U32 i : range(turns)) value = value * value + i;
    x[0] = value;
  };
  device.launch(spin, units(1), device.alloc<u32>(1),
                device.info().plugin == "cpu" ? 1 << 24 : 50000);
}

}  // namespace cubist::testing
