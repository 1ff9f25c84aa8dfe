#include "trace/plain_loops.hpp"

#include <execinfo.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace cubist::detail::trace {
namespace {

/// The return addresses; none if there are too many to tell two stacks apart.
std::vector<void*> call_stack() {
  constexpr int most_frames = 256;
  std::vector<void*> stack(most_frames);
  const int count = backtrace(stack.data(), most_frames);
  stack.resize(count < most_frames ? static_cast<std::size_t>(count) : 0);
  return stack;
}

auto position_of(Site where) { return std::pair(where.source().line, where.source().column); }

bool is_same_function(Site a, Site b) {
  return std::string_view(a.source().function) == b.source().function &&
         std::string_view(a.source().file) == b.source().file;
}

}  // namespace

void PlainLoops::distrust_last() {
  if (!trail_.empty()) distrusted_.push_back(trail_.back());
}

void PlainLoops::open_device_loop(Site where) {
  distrusted_.push_back(where);  // a range keeps it
  for (DeviceLoop& outer : open_) {
    outer.is_reentered |= position_of(outer.where) == position_of(where);
  }
  open_.push_back({.where = where, .start = trail_.size()});
}

void PlainLoops::note_exit(Site where) {
  if (open_.empty() || open_.back().repeated_exit) return;
  DeviceLoop& loop = open_.back();
  const Exit exit{where, trail_.size(), call_stack()};
  // Without unwind tables a stack ends early, so the places must agree too.
  const auto is_same = [&](const Exit& other) {
    return other.stack == exit.stack && position_of(other.where) == position_of(where);
  };
  if (!exit.stack.empty() && std::ranges::any_of(loop.exits, is_same)) loop.repeated_exit = where;
  loop.exits.push_back(exit);
}

// Another function may have been called twice, so only the loop's own can show a jump.
bool PlainLoops::is_jumped_over(const Exit& exit, const DeviceLoop& loop) const {
  if (loop.is_reentered || !is_same_function(exit.where, loop.where)) return false;
  const auto start = position_of(loop.where), own = position_of(exit.where);
  for (std::size_t time = loop.start; start < own && time < trail_.size(); ++time) {
    const auto other = position_of(trail_[time]);
    const bool is_out_of_order = time < exit.time ? other > own : start < other && other < own;
    if (is_out_of_order && is_same_function(trail_[time], exit.where) &&
        std::ranges::count(distrusted_, other, position_of) == 0) {
      return true;
    }
  }
  return false;
}

std::optional<Site> PlainLoops::close_device_loop() {
  const DeviceLoop loop = std::move(open_.back());
  open_.pop_back();
  if (loop.repeated_exit) return loop.repeated_exit;
  for (const Exit& exit : loop.exits) {
    if (is_jumped_over(exit, loop)) return exit.where;
  }
  if (open_.empty()) {
    trail_.clear();
    distrusted_.clear();
  }
  return std::nullopt;
}

}  // namespace cubist::detail::trace
