// The threads of a device. A library's pool would do, but those abort the process where the system
// refuses them a thread.
#pragma once

#include "threads/board.hpp"

#include <sched.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace cubist::cpu {

class Crew {
 public:
  /// `thread_count` includes the caller of `spread`. The others start when they are first needed.
  explicit Crew(std::uint32_t thread_count);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// Runs `count` cubes, on this thread and on those that are free. Throws what they do.
  void spread(const Cubes& cubes, std::uint64_t count, Scratch& scratch);

  /// Says whether the system allowed one. It takes nothing over from the calling thread, and the
  /// crew waits for it at its end.
  bool start_thread(std::function<void()> body);

 private:
  /// With more queues at work than this, every core is busy anyway.
  static constexpr std::size_t board_count = 8;

  void hire(std::uint32_t count);
  void help(std::uint32_t seat);

  std::array<Board, board_count> boards_;
  /// A helper with a seat past these ends. The caller has seat 0.
  std::atomic<std::uint32_t> seat_count_;
  std::atomic<std::uint32_t> filled_seats_ = 1;
  alignas(line_bytes) Bell offered_;
  std::mutex hiring_;

  /// Those of the process when the device opened.
  cpu_set_t cores_{};
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  std::uint32_t live_threads_ = 0;
};

}  // namespace cubist::cpu
