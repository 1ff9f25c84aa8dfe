#pragma once

#include "lang/messages.hpp"
#include "runtime/memory_pool.hpp"

#include <functional>

namespace cubist::runtime {

/// What a device's kernels have printed and asserted. It has no memory until one may do so.
class Log {
 public:
  using Handler = std::function<void(std::string_view)>;

  explicit Log(OpenDevice& device) : device_(device) {}

  /// Gives the number of the first.
  u64 add_messages(const std::vector<lang::Message>& messages);
  void set_handler(Handler handler);

  /// Hold the lock while submitting a kernel that writes to the log.
  std::unique_lock<std::mutex> open_for_launch();
  Block& memory() const { return *memory_; }
  /// In its place, for launches whose messages nobody is to see.
  Block& scratch();

  bool may_have_records() const { return may_have_records_; }
  /// Shows the prints so far, and leaves a failed assertion to the queue's next wait.
  void drain(Queue& queue);

 private:
  std::vector<u32> read(Queue& queue, u32 first, u32 count);
  void clear(Queue& queue, Block& block);
  Block* allocate();
  std::string take_text(Queue& queue);

  OpenDevice& device_;
  std::mutex mutex_;
  std::atomic<bool> may_have_records_ = false;
  Block* memory_ = nullptr;
  Block* scratch_ = nullptr;
  std::vector<lang::Message> messages_;
  Handler handler_;
};

}  // namespace cubist::runtime
