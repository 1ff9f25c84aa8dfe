// A scenario is a whole program: it gets a process of its own on each device, and must exit 0.
#pragma once

#include <cubist/cubist.hpp>

#include <source_location>
#include <span>

namespace cubist::scenarios {

struct Scenario {
  const char* name;
  void (*run)(const std::string& device_id);
  /// What its output must have in it.
  const char* output = "";
  /// The only plugin that it is for, if there is one.
  const char* plugin = nullptr;
};

std::span<const Scenario> exits();
std::span<const Scenario> limits();
std::span<const Scenario> leaks();
std::span<const Scenario> settings();

/// Ends the process if it does not hold.
void require(bool holds, std::source_location where = std::source_location::current());
[[noreturn]] void skip(const char* reason);

/// A line of /proc/self/status, such as "Threads:".
u64 process_status(const char* key);

inline void add(Slice<u32> x, u32 amount) { x[absolute_pos()] += amount; }

}  // namespace cubist::scenarios
