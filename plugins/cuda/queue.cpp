#include "queue.hpp"

#include <chrono>
#include <thread>

namespace cubist::cuda {

Queue::Queue(const Context& context) : context_(context) {
  const Context::Scope scope(context_);
  check(driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
  const CUresult result = driver().cuEventCreate(&marker_, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) driver().cuStreamDestroy_v2(stream_);
  check(result);
}

Queue::~Queue() {
  const Context::Scope scope(context_);
  driver().cuEventDestroy_v2(marker_);
  driver().cuStreamDestroy_v2(stream_);
}

bool Queue::poll(std::uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  while (finished_ < ticket) {
    if (marked_ == finished_) {
      const std::uint64_t last = submitted_.load(std::memory_order_acquire);
      check(driver().cuEventRecord(marker_, stream_));
      marked_ = last;
    }
    const CUresult result = driver().cuEventQuery(marker_);
    if (result == CUDA_ERROR_NOT_READY) return false;
    check(result);
    finished_ = marked_;
  }
  return true;
}

bool Queue::wait(std::uint64_t ticket, std::uint64_t timeout_ns) {
  const Context::Scope scope(context_);
  if (timeout_ns == CUBIST_WAIT_FOREVER) {
    check(driver().cuStreamSynchronize(stream_));
    return true;
  }
  const auto start = std::chrono::steady_clock::now();
  while (!poll(ticket)) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (static_cast<std::uint64_t>(waited.count()) >= timeout_ns) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return true;
}

}  // namespace cubist::cuda
