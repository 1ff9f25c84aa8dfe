#pragma once

#include "runtime/launch/specialisations.hpp"

#include <set>

namespace cubist::runtime {

/// Traces launches as they come, and then compiles them side by side.
class Precompiler {
 public:
  explicit Precompiler(OpenDevice& device) : device_(device) {}

  void add(Launch& launch);
  void note_new(const std::shared_ptr<Allocation>& allocation) { made_.insert(allocation); }
  /// Whether a transfer may run. Nothing is written but buffers that were made meanwhile.
  bool admits(std::span<const Touch> touches);
  /// For the launches in `work`, it is no error not to compile.
  void add_optional(detail::Action<> work);
  /// Throws the first error, once all have been tried.
  void compile();

 private:
  struct Job {
    std::vector<u64> key;
    TracedKernel traced;
    bool is_unsteady;
    bool is_general;
    bool is_optional;
  };

  /// Notes that work has been left out.
  void leave_unfilled(std::span<const Touch> touches, const CompiledKernel* kernel);

  OpenDevice& device_;
  std::vector<Job> jobs_;
  std::set<std::vector<u64>> keys_;
  std::set<std::weak_ptr<Allocation>, std::owner_less<>> made_;
  PutOffWrites put_off_;
  bool is_optional_ = false;
};

}  // namespace cubist::runtime
