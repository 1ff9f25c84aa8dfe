#include "runtime/queues/graph.hpp"

#include "ir/fail.hpp"

namespace cubist::runtime {

RecordedGraph::RecordedGraph(std::shared_ptr<OpenDevice> owner, detail::Action<> work)
    : recording_(std::move(owner)) {
  recording_.record(work);
  recording_.pack_temporaries();
  loans_ = recording_.return_loans();
  PutOffWrites put_off;
  for (const Step& step : recording_.steps()) {
    put_off.add(step.touches(), recording_.is_upload(step));
    for (const Touch& touch : step.touches()) {
      if (!(*touch.allocation)->unfilled) continue;
      if (recording_.is_new(touch) || recording_.inner_filled.contains(touch.allocation->get())) {
        filled_.insert(touch.allocation->get());
      } else {
        unfilled_touches_.emplace_back(touch, step.kernel());
      }
    }
  }
  hand_to_plugin();
}

RecordedGraph::~RecordedGraph() {
  if (handle_ == nullptr || has_forked_with_drivers) return;
  device()->retire([owner = device().get(), graph = handle_] {
    owner->graphs().destroy(owner->handle(), graph);
  });
}

// A profile shows each step, and each launch has its own messages and faults. Those go step by
// step.
void RecordedGraph::hand_to_plugin() {
  OpenDevice& owner = *device();
  const auto has_messages = [](const Step& step) {
    return step.kernel() != nullptr && !step.kernel()->messages.empty();
  };
  const std::deque<Step>& steps = recording_.steps();
  if (steps.empty() || !owner.graphs().create || owner.is_profiled() || owner.is_checker() ||
      std::ranges::any_of(steps, has_messages)) {
    return;
  }
  std::deque<cubist_launch> launches;
  std::vector<const cubist_launch*> pointers;
  std::map<Usage*, bool> written;
  for (const Step& step : steps) {
    pointers.push_back(&launches.emplace_back(step.launch()));
    for (const Use& use : step.uses()) written[use.usage] |= use.is_written;
  }
  for (const auto& [usage, is_written] : written) uses_.push_back({usage, is_written});
  owner.loss().check("making a graph on " + owner.info.id, [&](const cubist_sink* error) {
    return owner.graphs().create(owner.handle(), pointers.data(), pointers.size(), &handle_, error);
  });
}

// The plugin's graph passes no step through add_work, and a refusal must leave no trace.
void RecordedGraph::note_first_run() {
  std::set<const Allocation*> written;
  for (const Step& step : recording_.steps()) {
    for (const Touch& touch : step.touches()) {
      if (touch.is_written) written.insert(touch.allocation->get());
    }
  }
  for (const Step& step : recording_.steps()) {
    for (const Touch& touch : step.touches()) {
      if (!written.contains(touch.allocation->get())) require_set_up({&touch, 1}, step.kernel());
    }
  }
  for (const auto& [touch, kernel] : unfilled_touches_) {
    note_writes({&touch, 1});
    require_filled({&touch, 1}, kernel);
  }
  for (Allocation* allocation : std::exchange(filled_, {})) allocation->unfilled.clear();
  for (const Step& step : recording_.steps()) note_writes(step.touches());
  has_run_ = true;
}

void RecordedGraph::launch(const Destination& destination) {
  OpenDevice& owner = *device();
  std::vector<std::shared_ptr<Allocation>> borrowed;
  for (const std::weak_ptr<Allocation>& loan : loans_) {
    if (borrowed.emplace_back(loan.lock())) continue;
    fail(ErrorCode::invalid_argument,
         "launching a graph on {}: it uses wrapped memory whose buffer is gone, and which may have "
         "been freed; keep that buffer, or give wrap() an owner",
         owner.info.id);
  }
  const std::scoped_lock lock(mutex_);
  if (Recording* outer = destination.recording) {
    outer->inner_loans.insert(outer->inner_loans.end(), loans_.begin(), loans_.end());
    outer->inner_filled.insert(filled_.begin(), filled_.end());
  } else if (!has_run_) {
    note_first_run();
  }
  if (handle_ == nullptr || destination.recording != nullptr) {
    for (const Step& step : recording_.steps()) step.add_to(owner, destination);
    return;
  }
  const auto call = [&](cubist_queue* queue, const cubist_sink* error) {
    return owner.graphs().launch(queue, handle_, error);
  };
  const Mark mark{destination.queue,
                  owner.queues().submit(*destination.queue, "launching a graph", uses_, call)};
  if (!owner.failures().is_watching()) return;
  for (const Step& step : recording_.steps()) owner.failures().note(step.touches(), mark);
  owner.log().bound_journal();
}

}  // namespace cubist::runtime
