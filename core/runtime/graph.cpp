#include "runtime/graph.hpp"

#include "ir/fail.hpp"

namespace cubist::runtime {

RecordedGraph::RecordedGraph(std::shared_ptr<OpenDevice> owner, detail::Action<> work)
    : recording_(std::move(owner)) {
  recording_.record(work);
  recording_.pack_temporaries();
  loans_ = recording_.return_loans();
  for (const Step& step : recording_.steps()) {
    for (const Touch& touch : step.touches()) {
      Allocation* const allocation = touch.allocation->get();
      if (touch.is_written && !allocation->first_write.has_run()) {
        allocation->first_write.put_off();
        first_written_.insert(allocation);
      }
      if (!allocation->unfilled && !allocation->first_write.is_put_off()) continue;
      if (recording_.is_new(touch) || recording_.inner_filled.contains(allocation)) {
        filled_.insert(allocation);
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
  } else {
    for (Allocation* allocation : filled_) allocation->unfilled.clear();
    for (Allocation* allocation : first_written_) allocation->first_write.note_run();
    filled_.clear();
    first_written_.clear();
    for (const auto& [touch, kernel] : unfilled_touches_) require_filled({&touch, 1}, kernel);
    unfilled_touches_.clear();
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
