// The examples on blocks, as jobs.
#pragma once

#include "library.hpp"

#include <cubist/blocks.hpp>

namespace cubist::bench {

struct BlockWork {
  /// It has no `run`.
  Work work;
  std::function<void(const blocks::Tiling&)> run;
  /// What `matmul_tiling` or `attention_tiling` gives.
  blocks::Tiling usual;
};

BlockWork block_work(const Device& device, const Job& job);

/// It picks the fastest of a few tilings, and throws if the result is wrong.
Timer block_timer(const Device& device, const Job& job);

}  // namespace cubist::bench
