// Drivers outlive the program's globals, whose destructors may still launch kernels.
#pragma once

#include <string_view>

namespace cubist::runtime {

/// For a scope in which a plugin may load its driver's libraries. Their statics are then destroyed
/// when libcubist ends, and not before those of the program.
class LoadingDrivers {
 public:
  LoadingDrivers();
  ~LoadingDrivers();
  LoadingDrivers(const LoadingDrivers&) = delete;
  LoadingDrivers& operator=(const LoadingDrivers&) = delete;

 private:
  bool was_loading_;
};

/// Sets what is called once the program's globals are gone.
void after_globals(void (*last_act)());

/// Whether drivers still take calls by then.
bool drivers_outlive_globals();

}  // namespace cubist::runtime
