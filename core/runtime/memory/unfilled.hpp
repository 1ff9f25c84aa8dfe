#pragma once

#include <cubist/types.hpp>

#include <algorithm>
#include <atomic>

namespace cubist::runtime {

/// The part of an allocation that was to be written inside a recording or a compile, by work that
/// has not run.
class Unfilled {
 public:
  explicit operator bool() const { return end_.load(std::memory_order_relaxed) != 0; }
  bool overlaps(u64 first, u64 bytes) const { return first < end_ && first_ < first + bytes; }
  /// The kernel that was to write it first may read it too, as its workspace.
  bool is_workspace_of(u64 kernel) const { return kernel != 0 && kernel == first_writer_; }

  void add(u64 first, u64 bytes, u64 kernel) {
    if (!*this) first_writer_ = kernel;
    first_ = *this ? std::min(first_.load(), first) : first;
    end_ = std::max(end_.load(), first + bytes);
  }

  /// It stays one stretch, so only a write at one of its ends shortens it.
  void remove(u64 first, u64 bytes) {
    if (first <= first_) {
      first_ = std::max(first_.load(), first + bytes);
    } else if (first + bytes >= end_) {
      end_ = std::min(end_.load(), first);
    }
    if (first_ >= end_) clear();
  }

  void clear() { end_ = 0; }

 private:
  std::atomic<u64> first_ = 0, end_ = 0, first_writer_ = 0;
};

}  // namespace cubist::runtime
