// A buffer that was there before a recording or a compile may get its first values inside, as a
// table that is set up on first use does. That write is put off, and a read outside is refused.
#pragma once

#include <cubist/types.hpp>

#include <atomic>

namespace cubist::runtime {

/// The least stretch of bytes that covers all that were added.
class Hull {
 public:
  bool overlaps(u64 first, u64 bytes) const { return first < end_ && first_ < first + bytes; }

  void add(u64 first, u64 bytes) {
    for (u64 seen = first_; first < seen && !first_.compare_exchange_weak(seen, first);) {
    }
    for (u64 seen = end_;
         first + bytes > seen && !end_.compare_exchange_weak(seen, first + bytes);) {
    }
  }

  void clear() {
    first_ = UINT64_MAX;
    end_ = 0;
  }

 private:
  std::atomic<u64> first_ = UINT64_MAX, end_ = 0;
};

/// What has been written to an allocation, and what was to be.
class FirstWrites {
 public:
  enum class Reader : u8 { host, launch, updater };

  bool has_any() const { return written_.overlaps(0, UINT64_MAX); }
  void note(u64 first, u64 bytes) { written_.add(first, bytes); }
  /// The host can reach it, so there is no telling.
  void note_all() { written_.add(0, UINT64_MAX); }
  /// It is new, and has only been cleared.
  void note_zeros() {
    holds_zeros_ = true;
    written_.clear();
  }

  /// Zeros may be meant to be read, so over those only an upload is taken for set-up.
  void put_off(u64 first, u64 bytes, bool is_upload) {
    if (written_.overlaps(first, bytes) || (holds_zeros_ && !is_upload)) return;
    put_off_.add(first, bytes);
    if (is_upload) has_upload_ = true;
  }

  bool is_waiting(u64 first, u64 bytes) const {
    return put_off_.overlaps(first, bytes) && !written_.overlaps(first, bytes);
  }

  /// Of bytes that are waiting. An updater, which writes them too, may be using them as its
  /// workspace, or counting up from their zeros.
  bool refuses(Reader reader) const {
    if (reader == Reader::launch) return true;
    return !holds_zeros_ && (reader == Reader::host || has_upload_);
  }

 private:
  Hull written_, put_off_;
  std::atomic<bool> holds_zeros_ = false, has_upload_ = false;
};

}  // namespace cubist::runtime
