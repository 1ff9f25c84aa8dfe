#pragma once

#include "program.hpp"
#include "shadow.hpp"

#include <mutex>
#include <set>
#include <tuple>

namespace cubist::reference {

/// What the kernels have done wrong since the last wait. It is safe from many threads.
class FaultLog {
 public:
  void add(const std::string& fault);
  /// Empty if there was none.
  std::string take();

 private:
  std::mutex mutex_;
  std::string text_;
  u32 count_ = 0;
};

/// Thrown after a fault with which the launch cannot go on.
struct Halt {};

/// Words the faults of one launch. Each kind is reported once for a line, since a mistake repeats
/// in many units.
class Faults {
 public:
  Faults(const Program& program, FaultLog& log) : program_(program), log_(log) {}

  void race(cubist_space space, i64 byte, const Event& event, Use use, const Race& earlier);
  void unwritten(cubist_space space, i64 byte, const Event& event);
  void outside_slice(const Event& event);
  void missed(const Event& event);
  void unfinished_product(const Event& event);

  struct Wait {
    Event event;
    u64 phase;
    u32 lacking, arrivals;
  };
  [[noreturn]] void deadlock(const std::vector<Wait>& waits);
  /// The event is the last at that barrier.
  [[noreturn]] void wrong_bytes(const Event& event, i64 expected, i64 come);
  [[noreturn]] void wrong_phase(const Event& event, i64 wanted, u64 under_way);
  [[noreturn]] void late_expect(const Event& event);
  [[noreturn]] void loose_load(const Event& event);
  [[noreturn]] void partial_plane(const Event& event);
  [[noreturn]] void partial_group(const Event& event);
  [[noreturn]] void lone_hint(const Event& event, u32 other_group);

  [[noreturn]] void outside_memory(cubist_space space, i64 byte, const Event& event, Use use);
  [[noreturn]] void barrier_skipped(const Event& waiting, u32 other_unit);
  [[noreturn]] void barriers_differ(const Event& waiting, const Event& other);
  /// A promise that the IR makes to plugins does not hold.
  [[noreturn]] void broken_promise(const Event& event, std::string_view what);

 private:
  enum class Kind : u8 { race, unwritten, outside, missed, unfinished, deadlock };

  /// A race has two events, in either order.
  bool is_new(Kind kind, const Event& event, const Event& other = {});
  std::string who(const Event& event) const;
  void add(std::string_view kind, const std::string& story, std::string_view cure);

  const Program& program_;
  FaultLog& log_;
  std::set<std::tuple<Kind, u32, u32>> reported_;
};

}  // namespace cubist::reference
