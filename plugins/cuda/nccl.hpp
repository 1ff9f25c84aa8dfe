// NCCL, which is opened at run time if it is there.
#pragma once

#include "handles.hpp"

#include <span>

namespace cubist::cuda::nccl {

/// Whether the library is there, and has that cubist_scalar.
bool takes(std::uint32_t scalar);

/// As ext/collectives.h says.
void all_reduce(std::span<cubist_queue* const> queues, const cubist_range* ranges,
                std::uint32_t scalar, std::uint32_t op);

}  // namespace cubist::cuda::nccl
