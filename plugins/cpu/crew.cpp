#include "crew.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

namespace cubist::cpu {
namespace {

constexpr std::size_t thread_stack_bytes = 4 << 20;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The program's own threads get its signals, but for those that belong to the running code.
sigset_t foreign_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
    sigdelset(&signals, own);
  }
  return signals;
}

bool start_detached(std::unique_ptr<std::function<void()>> body) {
  const auto enter = [](void* given) -> void* {
    const std::unique_ptr<std::function<void()>> own(static_cast<std::function<void()>*>(given));
    (*own)();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, thread_stack_bytes);
  const sigset_t blocked = foreign_signals();
  sigset_t callers;
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  pthread_t thread{};
  std::function<void()>* given = body.release();
  const bool has_started = pthread_create(&thread, &attributes, enter, given) == 0;
  if (!has_started) delete given;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  pthread_attr_destroy(&attributes);
  return has_started;
}

}  // namespace

void Crew::Bell::ring() {
  if (sleepers_ == 0) return;
  {
    const std::scoped_lock until_they_sleep(mutex_);
  }
  rung_.notify_all();
}

template <class Predicate>
bool Crew::Bell::spin_until(const Predicate& is_done) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds patience(200);
  if (is_done()) return true;
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < patience;) {
    for (int i = 0; i < 64; ++i) {
      relax();
      if (is_done()) return true;
    }
    std::this_thread::yield();
  }
  return false;
}

template <class Predicate>
void Crew::Bell::sleep_until(const Predicate& is_done) {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  rung_.wait(lock, is_done);
  --sleepers_;
}

Crew::Crew(std::uint32_t thread_count) : seat_count_(thread_count) {
  sched_getaffinity(getpid(), sizeof cores_, &cores_);
}

Crew::~Crew() {
  seat_count_ = 0;
  offered_.ring();
  std::unique_lock lock(mutex_);
  thread_ended_.wait(lock, [&] { return live_threads_ == 0; });
}

bool Crew::start_thread(std::function<void()> body) try {
  const std::scoped_lock lock(mutex_);
  const bool has_started =
      start_detached(std::make_unique<std::function<void()>>([this, run = std::move(body)] {
        sched_setaffinity(0, sizeof cores_, &cores_);  // its starter may be pinned to one
        run();
        const std::scoped_lock at_end(mutex_);
        --live_threads_;
        thread_ended_.notify_all();
      }));
  live_threads_ += has_started ? 1 : 0;
  return has_started;
} catch (const std::bad_alloc&) {
  return false;
}

void Crew::hire(std::uint32_t count) {
  const std::scoped_lock lock(hiring_);
  for (std::uint32_t seat = filled_seats_; seat < std::min(count, seat_count_.load()); ++seat) {
    if (start_thread([this, seat] { help(seat); })) {
      ++filled_seats_;
      continue;
    }
    // Half of them end, so that the program can still start threads of its own.
    const std::uint32_t kept = (seat + 1) / 2;
    std::fprintf(stderr,
                 "cubist: the system refused a thread, so cpu uses %u and not %u; raise its limit, "
                 "or set the config's plugins.cpu.threads\n",
                 kept, seat_count_.load());
    seat_count_ = kept;
  }
}

// Portions shrink towards the end of a share, so that all threads finish at about one time.
void Crew::Board::work(std::uint32_t seat, Scratch& scratch) noexcept try {
  for (std::uint32_t i = 0; i < share_count; ++i) {
    Share& share = shares[(seat + i) % share_count];
    for (std::uint64_t first = share.next.load(std::memory_order_relaxed); first < share.end;) {
      const std::uint64_t left = share.end - first;
      const std::uint64_t end = first + std::min(left, std::max(left / 8, least_portion));
      if (!share.next.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
      (*task)(first, end, scratch);
      first = end;
    }
  }
} catch (...) {
  if (!has_failed.exchange(true)) failure = std::current_exception();
}

void Crew::help(std::uint32_t seat) {
  Scratch scratch;
  while (seat < seat_count_) {
    const std::uint64_t seen = offer_count_;
    for (Board& board : boards_) {
      if (!board.is_open) continue;
      ++board.visitors;
      if (board.is_open && seat < board.share_count) board.work(seat, scratch);
      if (--board.visitors == 0) left_.ring();
    }
    const auto has_news = [&] { return offer_count_ != seen || seat >= seat_count_; };
    if (Bell::spin_until(has_news)) continue;
    scratch.trim();
    offered_.sleep_until(has_news);
  }
}

void Crew::spread(std::uint64_t count, Scratch& scratch, const Task& task) {
  const auto seats = [&] {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, seat_count_));
  };
  if (seats() > filled_seats_) hire(seats());
  const std::uint32_t share_count = seats();
  if (share_count == 1) return task(0, count, scratch);
  const auto board =
      std::ranges::find_if(boards_, [](Board& one) { return !one.is_taken.exchange(true); });
  if (board == boards_.end()) return task(0, count, scratch);
  const auto give_back = [](Board* taken) { taken->is_taken = false; };
  const std::unique_ptr<Board, decltype(give_back)> holder(&*board, give_back);

  if (board->shares.size() < share_count) board->shares = std::vector<Share>(share_count);
  const std::uint64_t each = count / share_count, rest = count % share_count;
  for (std::uint64_t i = 0, end = 0; i < share_count; ++i) {
    board->shares[i].next.store(end, std::memory_order_relaxed);
    board->shares[i].end = end += each + (i < rest ? 1 : 0);
  }
  board->task = &task;
  board->share_count = share_count;
  board->least_portion = std::max<std::uint64_t>(each / 64, 1);
  board->is_open = true;
  ++offer_count_;
  offered_.ring();

  board->work(0, scratch);
  board->is_open = false;
  const auto is_deserted = [&] { return board->visitors == 0; };
  if (!Bell::spin_until(is_deserted)) left_.sleep_until(is_deserted);
  if (!board->has_failed) return;
  board->has_failed = false;
  std::rethrow_exception(std::exchange(board->failure, nullptr));
}

}  // namespace cubist::cpu
