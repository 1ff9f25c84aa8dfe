// Launches and copies on their way to a queue or a recording.
#pragma once

#include "runtime/allocation.hpp"
#include "runtime/scope.hpp"

namespace cubist::runtime {

/// What a range of a launch or a copy is part of.
struct Touch {
  /// Null for the log.
  const std::shared_ptr<Allocation>* allocation;
  /// In that allocation.
  u64 offset;
  /// Of its elements, where that is known.
  ir::Scalar scalar;
};

/// A launch, or without a program a copy from its first range to its second. The spans go with
/// those ranges.
struct Work {
  const cubist_launch& launch;
  std::span<const Use> uses;
  std::span<const Touch> touches;
  /// It lives as long as the device.
  std::string_view name;
};

void add_work(OpenDevice& device, const Destination& destination, const Work& work);

/// While kernels are only compiled, nothing is written but buffers that were made meanwhile.
bool is_spared(const Destination& destination, const detail::Bytes& bytes);

/// They are of one size and on one device, and do not overlap.
void copy(const Destination& destination, const detail::Bytes& to, const detail::Bytes& from);

// These give their tickets. The bytes are not empty.
u64 start_read(Queue& queue, const detail::Bytes& from, void* to);
u64 start_write(Queue& queue, const detail::Bytes& to, const void* from);

/// Bytes of their own, whatever the elements.
detail::Bytes part_of(const detail::Bytes& bytes, u64 offset, u64 size);
detail::Bytes new_bytes(const std::shared_ptr<OpenDevice>& device, u64 size);

}  // namespace cubist::runtime
