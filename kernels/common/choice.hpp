// How the library picks among its kernels.
#pragma once

#include <cubist/host.hpp>

#include <fmt/format.h>

#include <utility>

namespace cubist::kernels {

/// The device that holds a tensor, and what the choice of a kernel goes by.
class Machine {
 public:
  explicit Machine(const AnyTensorBuffer& tensor);

  const Device device;
  const DeviceInfo& info = device.info();
  const Capabilities& limits = info.capabilities;

  /// Its planes are a core's SIMD lanes, and each core runs one plane at a time.
  bool is_cpu() const { return info.type == DeviceType::cpu; }
  /// Of up to 32 planes, so that one value from each is quickly combined.
  u32 largest_cube() const;
  u32 usual_cube() const;
  /// The most lanes that are worth a vector. On a CPU neighbouring units make the vectors.
  u32 widest_vector() const { return is_cpu() ? 1 : max_vector_width; }
  /// Whether a unit can keep so many 32-bit values in registers, with room for the addresses and
  /// the temporaries that work on them takes.
  bool holds(u32 values) const {
    return limits.max_registers == 0 || values * 3 / 2 + 16 <= limits.max_registers;
  }
  /// Where they are fewer, a plan must count what it loads as well as its sums.
  bool has_many_registers() const { return holds(128); }
  /// Null if its matrix unit has none for these factors and that sum.
  const MatrixShape* shape_for(ElementType a, ElementType b, ElementType sum, bool is_group) const;
};

/// Runs one of the candidates that it is offered. That is the first if the job is too small to be
/// worth trials, or is part of a candidate itself. It then runs at once, so that a small job pays
/// neither for the other plans nor for any name.
class Choice {
 public:
  /// `bytes` is about what the job moves, or its like in arithmetic.
  Choice(const Machine& machine, u64 bytes);
  ~Choice();
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;

  /// Returns `has_run()`. What `run` refers to must last until `tune`. A name counts only once.
  template <class Run, class... Args>
  bool offer(const Run& run, fmt::format_string<Args...> name, Args&&... args) {
    if (is_tuned_) {
      add({fmt::format(name, std::forward<Args>(args)...), run});
    } else if (!std::exchange(has_run_, true)) {
      run();
    }
    return has_run_;
  }

  bool has_run() const { return has_run_; }
  bool has_offers() const { return has_run_ || !candidates_.empty(); }
  /// Runs the fastest. Call it unless one has run.
  void tune(std::string_view name, const std::vector<u64>& key) const;

 private:
  void add(Candidate candidate);

  const Device& device_;
  const bool is_in_candidate_, is_tuned_;
  bool has_run_ = false;
  std::vector<Candidate> candidates_;
};

template <class Argument>
bool has_activation(const Argument& argument) {
  if constexpr (requires { argument.activation; }) return argument.activation != nullptr;
  return false;
}

/// Launches one of the library's own kernels, which may take long to trace. They read no host
/// state, but the user's activation may. Each is meant to serve many types and shapes.
template <auto Kernel, class... Arguments>
void launch_own(const Device& device, Grid grid, const Arguments&... arguments) {
  grid.retraces = (has_activation(arguments) || ...);
  grid.warns_of_recompiles = false;
  device.launch<Kernel>(grid, arguments...);
}

}  // namespace cubist::kernels
