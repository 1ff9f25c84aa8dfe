// From a launch to its loaded kernel.
#pragma once

#include "runtime/launch/launch.hpp"

namespace cubist::runtime {

/// Traces and compiles it if need be.
std::shared_ptr<const CompiledKernel> kernel_for(OpenDevice& device, Launch& launch,
                                                 const Grid& grid);

/// A kernel that has been traced, and has no program yet.
struct TracedKernel {
  ir::Kernel ir;
  CompiledKernel described;
};

TracedKernel trace_of(const Launch& launch, tracing::Scrutiny scrutiny = tracing::Scrutiny::full);
std::shared_ptr<const CompiledKernel> load(OpenDevice& device, TracedKernel traced);

}  // namespace cubist::runtime
