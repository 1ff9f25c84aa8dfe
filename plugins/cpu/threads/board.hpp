// How the threads share out the cubes of a launch. Fetching a line from another core's cache takes
// as long as hundreds of instructions, so in an even launch a helper reads the offer, writes one
// line to finish, and touches no other thread's share.
#pragma once

#include "threads/bell.hpp"
#include "threads/cubes.hpp"

#include <vector>

namespace cubist::cpu {

/// Processors fetch lines of 64 bytes in pairs.
inline constexpr std::size_t line_bytes = 128;

/// Where one launch at a time is offered. Its cubes are numbered on from those of the launch
/// before. So nothing is reset between launches, and a helper that comes late finds all the cubes
/// that it knows of taken: nobody need wait for a thread that has none.
class Board {
 public:
  /// A thread that gets the board is its leader, and has seat 0, until it gives it back.
  bool try_take() { return !is_taken_.exchange(true, std::memory_order_acquire); }
  void give_back() { is_taken_.store(false, std::memory_order_release); }

  /// Offers the cubes to so many seats, rings `offered`, and returns when all have run. Throws what
  /// they did. No later call may have more than `seat_count` seats.
  void lead(const Cubes& cubes, std::uint64_t count, std::uint32_t seat_count, Bell& offered,
            Scratch& scratch);

  /// It changes with each offer.
  std::uint64_t end() const { return end_; }
  /// Helps with the offer that had this end, if that is still open.
  void help(std::uint64_t end, std::uint32_t seat, Scratch& scratch);

 private:
  struct Offer;

  /// The cubes that one seat runs first. It has the same in each launch, and so a warm cache.
  struct Share {
    /// The cubes before this one are taken.
    alignas(line_bytes) std::atomic<std::uint64_t> next = 0;
    /// It catches up with `next` as they finish. The leader polls it, so it has its own line.
    alignas(line_bytes) std::atomic<std::uint64_t> done = 0;
  };

  void run_share(const Offer& offer, std::uint32_t number, Scratch& scratch) noexcept;
  template <class Predicate>
  void work(const Offer& offer, std::uint32_t seat, Scratch& scratch, const Predicate& is_over);

  // Idle helpers poll this line. Only a thread that has taken a cube may read `cubes_`.
  alignas(line_bytes) std::atomic<std::uint64_t> end_ = 0;
  std::atomic<std::uint64_t> begin_ = 0;
  std::atomic<std::uint32_t> share_count_ = 0;
  Cubes cubes_;

  alignas(line_bytes) std::vector<Share> shares_;
  Bell finished_;

  alignas(line_bytes) std::atomic<bool> is_taken_ = false;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace cubist::cpu
