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

void Barriers::expect(Name name, i64 bytes, const Event& event) {
  Barrier& barrier = find(name, event);
  barrier.expected += bytes;
  settle(barrier, event);
}

void Barriers::arrive(Name name, u32 bytes, const Clock& past, const Event& event) {
  Barrier& barrier = find(name, event);
  if (barrier.lacking == 0) faults_.wrong_bytes(barrier.last, barrier.expected, barrier.come);
  barrier.gathered.join(past);
  --barrier.lacking;
  expect(name, bytes, event);
}

void Barriers::complete(Name name, u32 bytes, const Clock& past, const Event& event) {
  Barrier& barrier = find(name, event);
  barrier.gathered.join(past);
  barrier.come += bytes;
  settle(barrier, event);
}

u32 Barriers::stream_of(Name name, const Event& event) { return find(name, event).stream; }

bool Barriers::has_ended(Name name, u64 parity, const Event& event) {
  return find(name, event).phase % 2 != parity;
}

void Barriers::pass(Name name, const Event& event) {
  order_.learn(event.unit, find(name, event).released);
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
  }
}

}  // namespace cubist::reference
