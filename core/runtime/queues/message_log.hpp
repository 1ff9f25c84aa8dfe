#pragma once

#include "runtime/cache/kernel_cache.hpp"
#include "runtime/memory/pool.hpp"

#include <functional>

namespace cubist::runtime {

struct Work;

/// What a device's kernels have printed and asserted. Its memory goes back to the pool once it has
/// been read.
class Log {
 public:
  using Handler = std::function<void(std::string_view)>;

  explicit Log(OpenDevice& device) : device_(device) {}

  void set_handler(Handler handler);

  /// Launches a kernel that has messages. With `is_muted`, nobody will read them.
  void launch(Queue& queue, const Work& work, bool is_muted);

  bool may_have_records() const { return has_pages_; }
  /// If the work up to the mark has messages, shows its queue's prints and settles its suspects.
  void drain(Mark mark);
  /// Drains every queue, if the work since the oldest suspect has become too much to keep.
  void bound_journal();
  /// Lets go of the kernels that it holds, as the device closes.
  void clear() { pages_.clear(); }

 private:
  using Memory = std::shared_ptr<Block>;

  /// A launch with assertions.
  struct Suspect {
    u64 number;
    std::shared_ptr<const CompiledKernel> kernel;
    /// The slot for its failure, in words.
    Memory memory;
    u32 offset;
  };

  /// What one queue's launches have written since it was last read.
  struct Records {
    Memory prints;
    /// By the number of their first message.
    std::map<u64, std::shared_ptr<const CompiledKernel>> printers;
    std::map<const CompiledKernel*, u64> first_messages;
    u64 message_count = 0;

    /// New suspects take their slots from here.
    Memory slots;
    u32 used_slot_words = 0;
    std::vector<Suspect> suspects;

    u64 first_ticket = UINT64_MAX;
  };

  struct Page {
    /// Held while a launch is added, and while the records are taken.
    std::mutex mutex;
    Records records;
    /// Held while records are read. Until they have been, `first_ticket` still covers them.
    std::mutex reading;
    std::atomic<u64> first_ticket = UINT64_MAX;
  };

  Page& page_of(Queue& queue);
  /// Its first `zeros` words are cleared.
  Memory take(Queue& queue, u32 words, u32 zeros);
  /// Locks the page, once it has room for the kernel's messages.
  std::unique_lock<std::mutex> open(Queue& queue, Page& page, const CompiledKernel& kernel);
  std::vector<u32> read(Queue& queue, Block& memory, u32 first, u32 count);
  void append(std::string& text, const ir::Message* message, std::span<const u32> record) const;
  std::string read_prints(Queue& queue, const Records& records);
  void settle(Queue& queue, const std::vector<Suspect>& suspects);

  OpenDevice& device_;
  std::atomic<bool> has_pages_ = false;
  std::mutex mutex_;
  std::map<const Queue*, Page> pages_;
  Handler handler_;
};

}  // namespace cubist::runtime
