// Runs a kernel on the checker, and gives what that reports.
#pragma once

#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <fmt/format.h>

namespace cubist {

using testing::check_contains;

inline Device checker(u32 plane_dim = 32, bool report_missed = false) {
  return Device::open(
      "reference:0",
      Config::parse(
          fmt::format(R"({{"plugins": {{"reference": {{"plane_dim": {}, "report_missed": {}}}}}}})",
                      plane_dim, report_missed)));
}

inline Grid cubes(u32 count, u32 size) { return {.cube_count = {count}, .cube_dim = {size}}; }

/// What the next wait reports; empty if it reports nothing.
inline std::string report(const Device& device) {
  try {
    device.wait();
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::kernel_fault);
    return error.what();
  }
  return "";
}

/// For a kernel whose first parameter is a buffer of zeros.
template <class Kernel, class... Args>
std::string report(const Device& device, const Grid& grid, Kernel kernel, const Args&... args) {
  device.launch(kernel, grid, device.zeros<u32>(4096), args...);
  return report(device);
}

inline std::array<u32, 2> marked_lines;

/// Notes the line after its own while a kernel is traced.
inline void mark(u32 which = 0, Where where = Where::current()) {
  marked_lines.at(which) = where.line() + 1;
}

inline std::string at_mark(u32 which, std::string_view text) {
  return fmt::format("_test.cpp:{}: {}", marked_lines.at(which), text);
}

}  // namespace cubist
