#include "threads/crew.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <utility>

namespace cubist::cpu {
namespace {

constexpr std::size_t thread_stack_bytes = 4 << 20;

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

void Crew::help(std::uint32_t seat) {
  Scratch scratch;
  std::array<std::uint64_t, board_count> seen{};
  const auto has_news = [&] {
    return !std::ranges::equal(boards_, seen, {}, &Board::end) || seat >= seat_count_;
  };
  while (seat < seat_count_) {
    for (std::size_t i = 0; i < board_count; ++i) {
      const std::uint64_t end = boards_[i].end();
      if (std::exchange(seen[i], end) != end) boards_[i].help(end, seat, scratch);
    }
    if (spin_until(has_news, crew_patience)) continue;
    scratch.trim();
    offered_.sleep_until(has_news);
  }
}

void Crew::spread(const Cubes& cubes, std::uint64_t count, Scratch& scratch) {
  const auto seats = [&] {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, seat_count_));
  };
  if (seats() > filled_seats_) hire(seats());
  const auto board = seats() == 1 ? boards_.end() : std::ranges::find_if(boards_, &Board::try_take);
  if (board == boards_.end()) return cubes.run(0, count, scratch);
  const auto give_back = [](Board* taken) { taken->give_back(); };
  const std::unique_ptr<Board, decltype(give_back)> holder(&*board, give_back);
  board->lead(cubes, count, seat_count_, offered_, scratch);
}

}  // namespace cubist::cpu
