// From a call to its loaded kernel.
#pragma once

#include "lang/tracer.hpp"
#include "runtime/arguments.hpp"

#include <set>

namespace cubist::runtime {

/// Traces and compiles it if need be.
const CompiledKernel& kernel_for(OpenDevice& device, Arguments& arguments,
                                 const detail::Call& call);

/// Traces launches as they come, and then compiles them side by side.
class Precompiler {
 public:
  explicit Precompiler(OpenDevice& device) : device_(device) {}

  void add(Arguments& arguments, const detail::Call& call);
  void note_new(const std::shared_ptr<Allocation>& allocation) { made_.insert(allocation); }
  bool is_new(const std::shared_ptr<Allocation>& allocation) const {
    return made_.contains(allocation);
  }
  /// For the launches in `work`, it is no error not to compile.
  void add_optional(detail::Action<> work);
  /// Throws the first error, once all have been tried.
  void compile();

 private:
  struct Job {
    KernelCache::Entry* entry;
    lang::Traced traced;
    bool is_optional;
  };

  OpenDevice& device_;
  std::vector<Job> jobs_;
  std::set<std::weak_ptr<Allocation>, std::owner_less<>> made_;
  bool is_optional_ = false;
};

}  // namespace cubist::runtime
