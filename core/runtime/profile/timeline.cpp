#include "runtime/profile/timeline.hpp"

#include "runtime/open_device.hpp"

#include <fmt/format.h>

namespace cubist::runtime {

void Timeline::time(Queue& queue, const Label& label, detail::Action<> submit) {
  constexpr std::size_t most_pending = 512;
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = tracks_.try_emplace(&queue);
  Track& track = entry->second;
  if (is_new) track.name = fmt::format("{} queue {}", device_.info.id, tracks_.size() - 1);
  if (track.pending.size() == most_pending) collect(queue, track);

  const DeviceClock::Stamp start = device_.clock().stamp(queue);
  try {
    submit();
  } catch (const Error&) {
    queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);  // before the stamp is used again
    throw;
  }
  track.pending.push_back(
      {label.category, std::string(label.name), label.bytes, start, device_.clock().stamp(queue)});
}

// The device's clock is set against the host's by a stamp on the idle queue.
void Timeline::collect(Queue& queue, Track& track) {
  if (track.pending.empty()) return;
  const std::deque<Timed> all = std::exchange(track.pending, {});
  DeviceClock& clock = device_.clock();
  queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
  const DeviceClock::Stamp last = clock.stamp(queue);
  queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
  const double now = Profile::now();
  for (const auto& [category, name, bytes, start, end] : all) {
    profile_.add({name, category, track.name, now - clock.microseconds(start, last),
                  clock.microseconds(start, end), bytes});
  }
}

void Timeline::collect() noexcept {
  const std::scoped_lock lock(mutex_);
  for (auto& [queue, track] : tracks_) {
    try {
      collect(*queue, track);
    } catch (const Error& error) {
      queue->report(error);
    }
  }
}

}  // namespace cubist::runtime
