// A device's queues, and the order between them.
#pragma once

#include "runtime/queues/plugin_queue.hpp"

#include <deque>
#include <span>

namespace cubist::runtime {

/// The last work on a piece of memory. It is kept only once there are several queues.
struct Usage {
  Mark write;
  /// Since that, at most one for each queue.
  std::vector<Mark> reads;
  /// Whether its buffer has gone from one queue to another.
  bool has_crossed = false;
  /// Those of other foreign memory that shares bytes with this.
  std::vector<Usage*> aliases;
  /// Its aliases share them, and the device's Failures guard them.
  std::shared_ptr<Stains> stains;
};

struct Use {
  Usage* usage;
  bool is_written;
};

class Queues {
 public:
  Queues(OpenDevice& device, cubist_queue* first);
  /// Their work has ended.
  ~Queues();
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;

  Queue& first() { return first_; }
  /// Without the extension, this is the first again.
  Queue& take();
  Queue& adopt(void* native);
  void give_back(Queue& queue) noexcept;
  bool has_streams() const { return static_cast<bool>(calls_.adopt); }

  /// As Queue::submit, after the work on other queues that these uses must follow.
  template <class AbiCall>
  u64 submit(Queue& queue, const char* doing, std::span<const Use> uses, const AbiCall& call) {
    if (const u64 ticket = queue.submit(doing, call, &are_several_)) return ticket;
    const Claim claim(*this, uses);
    prepare(queue, uses);
    const u64 ticket = queue.submit(doing, call);
    note({&queue, ticket}, uses);
    return ticket;
  }

  /// Makes the queue follow that work.
  void prepare(Queue& queue, std::span<const Use> uses);
  void follow(Queue& queue, Mark mark);
  /// Takes a ticket for what others have added to the queue's stream.
  void note_native_work(Queue& queue, std::span<const Use> uses);

  /// Orders the work on foreign memory with that on any other which shares some of its bytes.
  void add_foreign(Usage& usage, u64 address, u64 bytes);
  void remove_foreign(Usage& usage, u64 address);
  /// Waits for the work on that memory, which had ended on the first queue by `first_ticket`.
  void finish(const Usage& usage, u64 first_ticket);

  /// The work so far, on each queue.
  std::vector<Mark> marks();
  /// Waits for that, and keeps any error for a later wait.
  void finish() noexcept;

 private:
  struct Extra {
    Extra(OpenDevice& device, cubist_queue* handle, std::optional<void*> stream);

    Queue queue;
    std::optional<void*> native;
    u32 holders = 0;
  };

  /// Keeps other threads from adding work on the same memory, until this work has been noted.
  class Claim {
   public:
    Claim(Queues& queues, std::span<const Use> uses);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

   private:
    Queues& queues_;
    /// A bit for each of the claim mutexes.
    u64 held_ = 0;
  };

  Queue& take(std::optional<void*> native);
  void note(Mark mark, std::span<const Use> uses);

  OpenDevice& device_;
  const QueueCalls calls_;
  Queue first_;
  std::atomic<bool> are_several_ = false;

  std::array<std::mutex, 61> claim_mutexes_;
  std::mutex mutex_;
  /// The first queue's work from before usage was kept.
  u64 unnoted_ = 0;
  /// They stay until the device closes, since marks name them.
  std::deque<Extra> extras_;
  /// How far one queue has followed another.
  std::map<std::pair<Queue*, Queue*>, u64> followed_;
  /// By their addresses, each with its end.
  std::multimap<u64, std::pair<Usage*, u64>> foreign_;
  u64 longest_foreign_ = 0;
};

}  // namespace cubist::runtime
