#pragma once

#include "lang/messages.hpp"
#include "runtime/memory_pool.hpp"

#include <functional>

namespace cubist::runtime {

/// What a device's kernels have printed and asserted.
class Log {
 public:
  using Handler = std::function<void(std::string_view)>;

  /// Memory for messages. Each queue has its own, so that they neither wait for each other nor get
  /// each other's faults.
  struct Page {
    /// Hold the lock while submitting a kernel that writes here.
    std::unique_lock<std::mutex> open_for(Queue& queue);

    Block* memory = nullptr;
    std::mutex mutex;
    /// The queue whose next wait reads it; null if it is empty.
    std::atomic<Queue*> reader = nullptr;
  };

  explicit Log(OpenDevice& device) : device_(device) {}

  /// Gives the number of the first.
  u64 add_messages(const std::vector<lang::Message>& messages);
  void set_handler(Handler handler);

  Page& page_of(const Queue& queue) { return page_for(&queue); }
  /// One for all graphs, which may run on any queue, and one that nobody reads.
  Page& page_for_graphs() { return page_for(this); }
  Page& page_for_trials() { return page_for(nullptr); }

  bool may_have_records() const { return has_pages_; }
  /// Shows the queue's prints so far, and leaves a failed assertion to its next wait.
  void drain(Queue& queue);

 private:
  Page& page_for(const void* owner);
  void drain(Queue& queue, Page& page);
  std::vector<u32> read(Queue& queue, Block& memory, u32 first, u32 count);
  void clear(Queue& queue, Block& memory);
  std::string take_text(Queue& queue, Block& memory);

  OpenDevice& device_;
  std::atomic<bool> has_pages_ = false;
  std::mutex mutex_;
  std::map<const void*, Page> pages_;
  std::vector<lang::Message> messages_;
  Handler handler_;
};

}  // namespace cubist::runtime
