#include "runtime/tuning/sandbox.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::runtime {
namespace {

/// A kernel is compiled for its buffers' alignment, so a copy keeps their addresses modulo this.
constexpr u64 block_alignment = 256;

/// The steps of the recordings around these that write their inputs. They have not run, and without
/// them a trial would meet any bytes where it expects, say, indices.
std::deque<Step> earlier_steps(const std::vector<const Recording*>& recordings) {
  std::set<const Allocation*> needed;
  const auto add_inputs = [&](const Step& step) {
    for (const Touch& touch : step.touches()) {
      if (touch.is_read) needed.insert(touch.allocation->get());
    }
  };
  const auto is_needed = [&](const Touch& touch) {
    return touch.is_written && needed.contains(touch.allocation->get());
  };
  for (const Recording* recording : recordings)
    std::ranges::for_each(recording->steps(), add_inputs);
  std::deque<Step> steps;
  for (const Recording* outer = recordings[0]->outside().recording; outer != nullptr;
       outer = outer->outside().recording) {
    for (const Step& step : outer->steps() | std::views::reverse) {
      if (std::ranges::any_of(step.touches(), is_needed)) add_inputs(steps.emplace_front(step));
    }
  }
  return steps;
}

}  // namespace

Sandbox::Sandbox(const std::vector<const Recording*>& recordings, bool must_repeat)
    : destination{.queue = recordings[0]->outside().queue, .is_muted = true},
      device_(recordings[0]->device) {
  std::vector<Place> places;
  std::deque<Step> earlier = earlier_steps(recordings);
  for (Step& step : earlier) {
    for (std::size_t range = 0; range < step.touches().size(); ++range) {
      places.push_back({&step, range, true});
    }
  }
  for (const Recording* recording : recordings) {
    for (Step& step : steps_[recording] = recording->steps()) {
      for (std::size_t range = 0; range < step.touches().size(); ++range) {
        if (!recording->is_new(step.touches()[range])) places.push_back({&step, range, false});
      }
    }
  }

  // By address, since the same foreign memory may be wrapped twice.
  std::ranges::sort(places, {}, [](const Place& place) { return place.touch().address(); });
  for (auto first = places.begin(); first != places.end();) {
    auto next = first;
    u64 end = first->touch().address() + 1;
    for (; next != places.end() && next->touch().address() < end; ++next) {
      end = std::max(end, next->touch().address() + next->touch().bytes);
    }
    move_to_copy({first, next}, end);
    first = next;
  }

  for (const Step& step : earlier) step.add_to(*device_, destination);
  if (earlier.empty() && !must_repeat) return;
  for (auto& [to, from] : resets_) {
    from = new_bytes(device_, to.size());
    copy(destination, from, to);
  }
}

void Sandbox::move_to_copy(std::span<const Place> places, u64 end) {
  const auto is_written = [](const Place& place) { return place.touch().is_written; };
  const auto is_written_again = [&](const Place& place) {
    return is_written(place) && !place.is_earlier;
  };
  if (std::ranges::none_of(places, is_written)) return;
  const bool needs_resets = std::ranges::any_of(places, is_written_again);
  u64 copied = places[0].touch().address();
  const u64 start = copied - copied % block_alignment;
  const detail::Bytes& whole = copies_.emplace_back(new_bytes(device_, end - start));
  for (const Place& place : places) {
    const Touch touch = place.touch();
    const u64 address = touch.address();
    if (const u64 own_end = address + touch.bytes; own_end > copied) {
      const detail::Bytes to = part_of(whole, copied - start, own_end - copied);
      const detail::Bytes from{*touch.allocation, touch.offset + copied - address, to.size()};
      copy(destination, to, from);
      if (needs_resets) resets_.emplace_back(to, from);
      copied = own_end;
    }
    place.step->move(place.range, whole.allocation, address - start);
  }
}

void Sandbox::reset() const {
  for (const auto& [to, from] : resets_) copy(destination, to, from);
}

void Sandbox::run(const Recording& recording) const {
  for (const Step& step : steps_.at(&recording)) step.add_to(*device_, destination);
}

std::vector<Sandbox::Output> Sandbox::outputs_of(const Recording& recording) const {
  std::map<std::pair<u64, u64>, Output> distinct;
  for (const Step& step : steps_.at(&recording)) {
    for (const Touch& touch : step.touches()) {
      const auto is_its_copy = [&](const detail::Bytes& whole) {
        return whole.allocation == *touch.allocation;
      };
      if (!touch.is_written || std::ranges::none_of(copies_, is_its_copy)) continue;
      Output& kept = distinct[{touch.address(), touch.bytes}];
      if (kept.scalar != ir::Scalar{}) continue;
      kept = {{*touch.allocation, touch.offset, touch.bytes}, touch.scalar};
    }
  }
  const auto outputs = distinct | std::views::values;
  return {outputs.begin(), outputs.end()};
}

}  // namespace cubist::runtime
