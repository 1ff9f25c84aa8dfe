// LLVM aborts the process when it fails, as when memory runs out. Here it throws instead. It is
// built without exceptions, so nothing in it cleans up: what it was working on must never be
// touched again, not even to destroy it.
#pragma once

#include <cubist/sdk/guard.hpp>

#include <cstddef>

namespace cubist::cpu {

/// Safe to call many times.
void initialize_llvm();

/// Holds some memory back from LLVM, so that the program can go on if that uses up all the rest.
class Reserve {
 public:
  /// Throws std::bad_alloc unless `least_bytes` are left beside it.
  explicit Reserve(std::size_t least_bytes);
  ~Reserve();
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;

 private:
  void* start_ = nullptr;
  std::size_t bytes_ = 16 << 20;
};

/// Calls `work`, and then `abandon` if LLVM broke off in it. A Failure is one that LLVM returned.
template <class Work, class Abandon>
auto guard_llvm(std::size_t least_bytes, const Work& work, const Abandon& abandon) {
  initialize_llvm();
  const Reserve reserve(least_bytes);
  try {
    return work();
  } catch (const sdk::Failure&) {
    throw;
  } catch (...) {
    abandon();
    throw;
  }
}

}  // namespace cubist::cpu
