#include "faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace cubist::reference {
namespace {

constexpr u32 max_shown = 10;

std::string_view verb(Use use, bool is_past = false) {
  constexpr std::array present{"reads", "writes", "atomically reads", "atomically writes"};
  constexpr std::array past{"read", "wrote", "atomically read", "atomically wrote"};
  return (is_past ? past : present)[static_cast<u32>(use)];
}

std::string_view name_of(cubist_space space) {
  return std::array{"global", "shared", "local", "constant"}[space - CUBIST_SPACE_GLOBAL];
}

std::string byte_in(cubist_space space, i64 byte) {
  return space == CUBIST_SPACE_GLOBAL ? fmt::format("byte {} of a buffer", byte)
                                      : fmt::format("byte {} of a {} array", byte, name_of(space));
}

constexpr std::string_view barrier_fault = "a barrier that not all units reach";
constexpr std::string_view barrier_cure =
    "let every unit reach the same sync_cube(), or end the others with Terminate()";

}  // namespace

void FaultLog::add(const std::string& fault) {
  const std::scoped_lock lock(mutex_);
  if (count_ > 0 && text_.find(fault) != std::string::npos) return;
  if (++count_ <= max_shown) text_ += (count_ > 1 ? "\n" : "") + fault;
}

std::string FaultLog::take() {
  const std::scoped_lock lock(mutex_);
  if (count_ > max_shown) text_ += fmt::format("\nand {} more", count_ - max_shown);
  count_ = 0;
  return std::exchange(text_, "");
}

bool Faults::is_new(Kind kind, const Event& event, const Event& other) {
  // What an access out of bounds meets there is beside the point.
  const u32 place = event.place, other_place = other.place;
  return !reported_.contains({Kind::outside, 0, place}) &&
         reported_.emplace(kind, std::min(place, other_place), std::max(place, other_place)).second;
}

std::string Faults::who(const Event& event) const {
  return fmt::format("\n  {}: unit {} of cube {}", program_.places[event.place], u32{event.unit},
                     event.cube);
}

void Faults::add(std::string_view kind, const std::string& story, std::string_view cure) {
  log_.add(fmt::format("kernel {} has {}:{}\n  {}", program_.name, kind, story, cure));
}

void Faults::race(cubist_space space, i64 byte, const Event& event, Use use, const Race& earlier) {
  if (!is_new(Kind::race, event, earlier.event)) return;
  const std::string story =
      fmt::format("{} {} {}{} {} it, and nothing orders the two", who(event), verb(use),
                  byte_in(space, byte), who(earlier.event), verb(earlier.use, true));
  if (earlier.event.stream != 0 && earlier.use == Use::write) {
    return add("a use of memory before its copy has finished", story,
               "wait for the copy's barrier first, or call copy_commit(), copy_wait() and then "
               "sync_cube()");
  }
  if (use == Use::write && earlier.use == Use::read &&
      (event.stream != 0 || earlier.event.stream != 0)) {
    return add("a write to memory that is still in use", story,
               "let the reader wait for the data, and once it is done (after group_wait() or "
               "copy_wait()) arrive at a barrier that the writer waits for");
  }
  add(fmt::format("a data race in {} memory", name_of(space)), story,
      event.cube == earlier.event.cube
          ? "put sync_cube() between them, or make both atomic"
          : "make both atomic, order them by a release and an acquire, or use two launches");
}

void Faults::unwritten(cubist_space space, i64 byte, const Event& event) {
  if (!is_new(Kind::unwritten, event)) return;
  add("a read of memory that was never written",
      fmt::format("{} reads {}", who(event), byte_in(space, byte)),
      space == CUBIST_SPACE_LOCAL
          ? "write it first, or give it a fill value"
          : "give it a fill value, or write it first and order the write before the read");
}

void Faults::outside_slice(const Event& event) {
  if (!is_new(Kind::outside, event)) return;
  add("an unchecked access out of bounds", who(event) + " indexes outside its slice",
      "correct the index, or use a checked access");
}

void Faults::missed(const Event& event) {
  if (!is_new(Kind::missed, event)) return;
  add("a checked access that missed", who(event) + " indexes outside its slice or view",
      "if that is meant, put an If around it, or call a view's read_checked or write_checked");
}

void Faults::unfinished_product(const Event& event) {
  if (!is_new(Kind::unfinished, event)) return;
  add("a use of a product before it has finished", who(event) + " takes a result of group_mma",
      "call group_wait() first");
}

void Faults::deadlock(const std::vector<Wait>& waits) {
  std::string story;
  for (const Wait& wait : waits) {
    if (!is_new(Kind::deadlock, wait.event)) continue;
    story += fmt::format("{} waits while phase {} lacks {} of its {} arrivals", who(wait.event),
                         wait.phase, wait.lacking, wait.arrivals);
  }
  add("a deadlock", story,
      "check the barrier's count and each wait's phase; a plane waits as one, so its units cannot "
      "wait for each other");
  throw Halt();
}

void Faults::wrong_bytes(const Event& event, i64 expected, i64 come) {
  add("a wrong byte count",
      fmt::format("{} is the last at a barrier whose phase expects {} bytes and gets {}",
                  who(event), expected, come),
      "expect the bytes() of each tile that is loaded in the phase, whatever lies outside the "
      "tensor");
  throw Halt();
}

void Faults::wrong_phase(const Event& event, i64 wanted, u64 under_way) {
  add("a wait for the wrong phase",
      fmt::format("{} waits for phase {} while phase {} is under way", who(event), wanted,
                  under_way),
      "pass the phase's number, and not its parity; check the barrier's count; and let no phase "
      "end "
      "before all have waited for the one before");
  throw Halt();
}

void Faults::late_expect(const Event& event) {
  add("a phase that may end before it expects its bytes",
      who(event) + " expects bytes, and nothing orders that before an arrival",
      "let that unit arrive too, as arrive_expecting() does");
  throw Halt();
}

void Faults::loose_load(const Event& event) {
  add("a cube that ends before its load", who(event) + " starts a load that no unit waits for",
      "wait for its barrier, or do not start it");
  throw Halt();
}

void Faults::partial_group(const Event& event) {
  add("an op that a group does not run as one",
      who(event) + " is here without the other planes, or with other tiles",
      "branch and pick tiles by values that the whole group shares, such as group_pos()");
  throw Halt();
}

void Faults::lone_hint(const Event& event, u32 other_group) {
  add("a hint of registers that a group does not give once",
      fmt::format("{} sets its group's registers, and group {} does so never or again", who(event),
                  other_group),
      "call set_group_registers() once in every group");
  throw Halt();
}

void Faults::partial_plane(const Event& event) {
  add("a matrix op that a plane does not run as one",
      who(event) + " is here without the others, or with another tile",
      "branch and pick tiles by values that the whole plane shares, such as plane_pos()");
  throw Halt();
}

void Faults::outside_memory(cubist_space space, i64 byte, const Event& event, Use use) {
  if (is_new(Kind::outside, event)) {
    add("an unchecked access out of bounds",
        fmt::format("{} {} {}, which lies outside it", who(event), verb(use), byte_in(space, byte)),
        "correct the index, or use a checked access");
  }
  throw Halt();
}

void Faults::barrier_skipped(const Event& waiting, u32 other_unit) {
  add(barrier_fault,
      fmt::format("{} waits here, but unit {} runs to the kernel's end", who(waiting), other_unit),
      barrier_cure);
  throw Halt();
}

void Faults::barriers_differ(const Event& waiting, const Event& other) {
  add(barrier_fault, fmt::format("{} waits here{} waits at another", who(waiting), who(other)),
      barrier_cure);
  throw Halt();
}

void Faults::broken_promise(const Event& event, std::string_view what) {
  add("invalid IR", fmt::format("{}, or one near it: {}", who(event), what),
      "unless the IR was written by hand, this is a bug in Cubist");
  throw Halt();
}

}  // namespace cubist::reference
