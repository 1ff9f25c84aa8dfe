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

/// For a plugin that declares this, and so has nothing that could shut down before it.
void note_lack_of_driver(std::string_view plugin);

/// Whether the plugin still takes calls once the globals are gone.
bool outlives_globals(std::string_view plugin);

}  // namespace cubist::runtime
