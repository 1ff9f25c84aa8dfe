#include "threads/board.hpp"

#include <algorithm>
#include <utility>

namespace cubist::cpu {
namespace {

/// Work that takes less than this is not worth passing to another core.
constexpr Clock::duration moment = std::chrono::microseconds(2);

}  // namespace

struct Board::Offer {
  std::uint64_t begin, count;
  std::uint32_t share_count;
  std::uint64_t each = count / share_count, rest = count % share_count;

  std::uint64_t start_of(std::uint64_t share) const {
    return begin + share * each + std::min(share, rest);
  }
};

// Portions shrink towards the end of a share, so that all threads finish at about one time. But
// taking one waits for the stores of the last, so they grow again where they are very brief.
void Board::run_share(const Offer& offer, std::uint32_t number, Scratch& scratch) noexcept {
  Share& share = shares_[number];
  const std::uint64_t start = offer.start_of(number), end = offer.start_of(number + 1);
  std::uint64_t least_portion = std::max<std::uint64_t>(offer.each / 64, 1);
  std::uint64_t advance = 0;
  for (std::uint64_t next = share.next.load(std::memory_order_relaxed); next < end;) {
    const std::uint64_t first = std::max(next, start), left = end - first;
    const std::uint64_t portion = std::min(left, std::max(left / 8, least_portion));
    if (!share.next.compare_exchange_weak(next, first + portion, std::memory_order_relaxed)) {
      continue;
    }
    const Clock::time_point taken = Clock::now();
    try {
      cubes_.run(first - offer.begin, first - offer.begin + portion, scratch);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    if (Clock::now() - taken < moment) {
      least_portion = std::max(least_portion, std::min(2 * portion, offer.each / 4));
    }
    advance += first + portion - next;
    next = first + portion;
  }
  if (advance != 0 && share.done.fetch_add(advance) + advance == end) finished_.ring();
}

// Looking at another thread's share slows that thread, and its data is in the wrong cache. So the
// others first get a moment to finish by themselves.
template <class Predicate>
void Board::work(const Offer& offer, std::uint32_t seat, Scratch& scratch,
                 const Predicate& is_over) {
  const Clock::time_point start = Clock::now();
  run_share(offer, seat, scratch);
  if (spin_until(is_over, std::min(Clock::now() - start, moment))) return;
  for (std::uint32_t i = 1; i < offer.share_count; ++i) {
    run_share(offer, (seat + i) % offer.share_count, scratch);
  }
}

void Board::help(std::uint64_t end, std::uint32_t seat, Scratch& scratch) {
  // `lead` writes these in the other order, so if either is of a later offer, `begin` is.
  const std::uint32_t share_count = share_count_.load(std::memory_order_acquire);
  const std::uint64_t begin = begin_.load(std::memory_order_relaxed);
  if (begin >= end || seat >= share_count) return;
  work({begin, end - begin, share_count}, seat, scratch, [&] { return end_ != end; });
}

void Board::lead(const Cubes& cubes, std::uint64_t count, std::uint32_t seat_count, Bell& offered,
                 Scratch& scratch) {
  if (shares_.empty()) shares_ = std::vector<Share>(seat_count);
  const Offer offer{end_, count,
                    static_cast<std::uint32_t>(std::min<std::uint64_t>(count, seat_count))};
  cubes_ = cubes;
  begin_.store(offer.begin, std::memory_order_relaxed);
  share_count_.store(offer.share_count, std::memory_order_release);
  end_ = offer.begin + count;
  offered.ring();

  const auto is_finished = [&] {
    // With no early exit, the lines are fetched side by side.
    std::uint64_t missing = 0;
    for (std::uint32_t i = 0; i < offer.share_count; ++i) {
      missing |= offer.start_of(i + 1) - shares_[i].done;
    }
    return missing == 0;
  };
  work(offer, 0, scratch, is_finished);
  if (!spin_until(is_finished, crew_patience)) finished_.sleep_until(is_finished);
  if (!has_failed_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace cubist::cpu
