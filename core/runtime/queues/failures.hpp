// Who is told of an error in queued work: the thread that launched it, and each thread that uses
// its results, once each.
//
// A failure stains what its work wrote, and the stains pass on through later work. Whether a kernel
// with assertions has failed is known only at a wait. Until then it is a suspect, and the work
// since is kept in a journal, which is gone through again if it did fail.
#pragma once

#include "runtime/memory/footprint.hpp"

#include <cubist/error.hpp>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace cubist::runtime {

class Queue;
struct Stains;
struct Touch;

/// A queue's work up to a ticket.
struct Mark {
  Queue* queue = nullptr;
  u64 ticket = 0;
};

std::shared_ptr<Stains> no_stains();

/// Unlike the system's, these numbers are never used again.
u64 this_thread();

/// A thread is to hear of a failure once it waits for this mark.
struct Debt {
  u64 thread;
  Mark mark;
  /// The mark is that of a read to the host, which any thread may wait for.
  bool is_download = false;
};

struct Failure {
  Error error;
  u64 serial;
  /// The first is that of the work that failed.
  std::vector<Debt> debts;
  std::set<u64> told{};
};

/// What a caller waits for, which decides what it hears.
enum class Waiting : u8 {
  /// Its own failures alone. The mark may be that of another thread's work.
  for_own_work,
  /// Its own, and those that this read to the host has met.
  for_download,
  /// Its own, and any in that work that nobody has heard of.
  for_work,
};

class Failures {
 public:
  /// Unless this holds, work need not be noted.
  bool is_watching() const { return is_watching_.load(std::memory_order_acquire); }
  /// The suspects should be settled, to bound the journal.
  bool is_journal_long() const { return is_journal_long_.load(std::memory_order_relaxed); }

  // These take work that this thread has just submitted.
  void note(std::span<const Touch> touches, Mark mark, bool is_download = false);
  /// Gives its number, for `settle`.
  u64 note_suspect(std::span<const Touch> touches, Mark mark);

  /// Each suspect has an error if it failed.
  void settle(const std::map<u64, std::optional<Error>>& verdicts);
  /// For an error that may have come from any of that work.
  void blame(const Error& error, std::vector<Debt> debts);

  /// The queues with suspects that the work up to the mark depends on.
  std::set<Queue*> suspected_queues(Mark mark);
  /// Throws what the caller has yet to hear, for one thread's work on one queue.
  void deliver(Mark mark, Waiting waiting);

 private:
  struct Access {
    std::shared_ptr<Stains> stains;
    Footprint footprint;
    bool is_read, is_written, is_replaced;
  };
  struct Entry {
    Debt debt;
    std::vector<Access> accesses;
    bool is_suspect = false;
  };

  // These are called with the mutex held.
  Entry entry_for(std::span<const Touch> touches, Mark mark);
  /// Carries the stains of the failures from that serial on through the work.
  void pass(const Entry& entry, u64 least_serial);
  void stain(const Entry& entry, const std::shared_ptr<Failure>& failure);
  void forget_the_past();

  std::atomic<bool> is_watching_ = false, is_journal_long_ = false;
  std::mutex mutex_;
  /// It starts with a suspect.
  std::deque<Entry> journal_;
  u64 first_entry_ = 0;
  std::vector<std::shared_ptr<Failure>> failures_;
  u64 next_serial_ = 0;
};

}  // namespace cubist::runtime
