#include "barriers.hpp"

namespace cubist::reference {

Barriers::Barrier& Barriers::find(Name name, const Event& event) {
  const auto found = barriers_.find(name);
  if (found == barriers_.end()) faults_.broken_promise(event, "a barrier has not been started");
  return found->second;
}

void Barriers::start(Name name, u32 arrivals) {
  const auto number = static_cast<u32>(barriers_.size());
  barriers_[name] = {
      .arrivals = arrivals,
      .lacking = arrivals,
      .stream = first_barrier_stream + number % (stream_count - first_barrier_stream)};
}

void Barriers::settle(Barrier& barrier, const Event& event) {
  barrier.last = event;
  if (barrier.lacking != 0 || barrier.come < barrier.expected) return;
  if (barrier.come > barrier.expected) faults_.wrong_bytes(event, barrier.expected, barrier.come);
  barrier.released.join(std::exchange(barrier.gathered, {}));
  barrier.released.join(order_.end_of(barrier.stream, 0));
  barrier.lacking = barrier.arrivals;
  barrier.expected = barrier.come = 0;
  ++barrier.phase;
  has_news_ = true;
}

void Barriers::expect(Name name, u32 bytes, const Event& event) {
  Barrier& barrier = find(name, event);
  barrier.loose_expects.push_back(event);
  barrier.expected += bytes;
  settle(barrier, event);
}

void Barriers::arrive(Name name, u32 bytes, const Clock& past, const Event& event) {
  Barrier& barrier = find(name, event);
  if (barrier.lacking == 0) faults_.wrong_bytes(barrier.last, barrier.expected, barrier.come);
  std::erase_if(barrier.loose_expects,
                [&](const Event& earlier) { return order_.precedes(earlier, event.unit); });
  if (--barrier.lacking == 0 && !barrier.loose_expects.empty()) {
    faults_.late_expect(barrier.loose_expects.front());
  }
  barrier.gathered.join(past);
  barrier.expected += bytes;
  settle(barrier, event);
}

void Barriers::complete(Name name, u32 bytes, const Clock& past, const Event& event) {
  Barrier& barrier = find(name, event);
  barrier.gathered.join(past);
  barrier.come += bytes;
  barrier.loose_load = {event, barrier.phase};
  settle(barrier, event);
}

u32 Barriers::stream_of(Name name, const Event& event) { return find(name, event).stream; }

bool Barriers::has_ended(Name name, u32 phase, const Event& event) {
  const auto now = static_cast<u32>(find(name, event).phase);
  if (now - phase > 1) faults_.wrong_phase(event, static_cast<std::int32_t>(phase), now);
  return now != phase;
}

void Barriers::pass(Name name, const Event& event) {
  Barrier& barrier = find(name, event);
  if (barrier.loose_load && barrier.loose_load->second < barrier.phase) barrier.loose_load.reset();
  order_.learn(event.unit, barrier.released);
}

void Barriers::report_stall(const std::vector<std::pair<Name, Event>>& waits) {
  std::vector<Faults::Wait> stuck;
  for (const auto& [name, event] : waits) {
    const Barrier& barrier = find(name, event);
    if (barrier.lacking == 0) faults_.wrong_bytes(barrier.last, barrier.expected, barrier.come);
    stuck.push_back({event, barrier.phase, barrier.lacking, barrier.arrivals});
  }
  faults_.deadlock(stuck);
}

void Barriers::end_cube() {
  for (const auto& [name, barrier] : std::exchange(barriers_, {})) {
    if (barrier.expected != barrier.come)
      faults_.wrong_bytes(barrier.last, barrier.expected, barrier.come);
    if (barrier.loose_load) faults_.loose_load(barrier.loose_load->first);
  }
}

}  // namespace cubist::reference
