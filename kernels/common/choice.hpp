// How the library picks among its kernels.
#pragma once

#include <cubist/host.hpp>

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

  /// Runs one candidate: the first where the job is too small to be worth trials, or is part of a
  /// candidate itself. `bytes` is about what the job moves, or its like in arithmetic.
  void run_best(std::string_view name, const std::vector<u64>& key, u64 bytes,
                const std::vector<Candidate>& candidates) const;
};

template <class Argument>
bool has_activation(const Argument& argument) {
  if constexpr (requires { argument.activation; }) return argument.activation != nullptr;
  return false;
}

/// Launches one of the library's own kernels, which may take long to trace. They read no host
/// state, but the user's activation may.
template <auto Kernel, class... Arguments>
void launch_own(const Device& device, const Grid& grid, const Arguments&... arguments) {
  device.launch<Kernel>((has_activation(arguments) || ...) ? grid : grid.traced_once(),
                        arguments...);
}

}  // namespace cubist::kernels
