#include "runtime/recording.hpp"

#include <cstring>

namespace cubist::runtime {

Recording::~Recording() {
  if (graph_ == nullptr || has_forked_with_drivers) return;
  device->retire(
      [owner = device.get(), graph = graph_] { owner->graphs().destroy(owner->handle(), graph); });
}

void Recording::record(detail::Action<> work) {
  Destination destination = Scope::of(*device);
  destination.recording = this;
  const Scope scope(*device, destination);
  work();
}

Log::Page& Recording::log_page() const {
  return is_trial ? device->log().page_for_trials() : device->log().page_for_graphs();
}

void Recording::add(const Work& work) {
  const cubist_launch& launch = work.launch;
  Step& step = steps_.emplace_back(Step{launch,
                                        std::vector<u64>(launch.argument_bytes / sizeof(u64) + 1),
                                        {launch.ranges, launch.ranges + launch.range_count},
                                        {work.uses.begin(), work.uses.end()},
                                        {work.touches.begin(), work.touches.end()},
                                        work.name});
  if (launch.program != nullptr) {
    std::memcpy(step.arguments.data(), launch.arguments, launch.argument_bytes);
  }
  step.launch.arguments = step.arguments.data();
  step.launch.ranges = step.ranges.data();
  for (Touch& touch : step.touches) {
    uses_log_ |= touch.allocation == nullptr;
    if (touch.allocation != nullptr)
      touch.allocation = &*allocations_.insert(*touch.allocation).first;
  }
}

void Recording::prepare() {
  temporaries_.clear();
  // A profile shows each step.
  if (steps_.empty() || !device->graphs().create || device->is_profiled()) return;
  std::vector<const cubist_launch*> launches;
  std::map<Usage*, bool> written;
  for (const Step& step : steps_) {
    launches.push_back(&step.launch);
    for (const Use& use : step.uses) written[use.usage] |= use.is_written;
  }
  for (const auto& [usage, is_written] : written) uses_.push_back({usage, is_written});
  device->loss().check("making a graph on " + device->info.id, [&](const cubist_sink* error) {
    return device->graphs().create(device->handle(), launches.data(), launches.size(), &graph_,
                                   error);
  });
}

void Recording::replay(const Destination& destination) {
  std::unique_lock<std::mutex> log_lock;
  if (uses_log_ && destination.recording == nullptr)
    log_lock = log_page().open_for(*destination.queue);
  if (graph_ == nullptr || destination.recording != nullptr) {
    for (const Step& step : steps_) {
      add_work(*device, destination, {step.launch, step.uses, step.touches, step.name});
    }
    return;
  }
  const std::scoped_lock lock(mutex_);
  device->queues().submit(*destination.queue, "launching a graph", uses_,
                          [&](cubist_queue* queue, const cubist_sink* error) {
                            return device->graphs().launch(queue, graph_, error);
                          });
}

void Recording::fill_temporaries(Queue& queue) const {
  for (const Step& step : steps_) {
    bool is_harmless = true;
    for (std::size_t i = 0; i < step.touches.size(); ++i) is_harmless &= !is_output(step, i);
    if (is_harmless) add_work(*device, {&queue}, {step.launch, step.uses, step.touches, step.name});
  }
}

bool Recording::is_output(const Step& step, std::size_t range) const {
  const std::shared_ptr<Allocation>* allocation = step.touches[range].allocation;
  return allocation != nullptr && step.uses[range].is_written &&
         !temporaries_.contains(*allocation);
}

std::vector<Recording::Output> Recording::outputs() const {
  std::vector<Output> all;
  for (const Step& step : steps_) {
    for (std::size_t i = 0; i < step.touches.size(); ++i) {
      const auto [allocation, offset, scalar] = step.touches[i];
      if (is_output(step, i)) all.push_back({{*allocation, offset, step.ranges[i].bytes}, scalar});
    }
  }
  return all;
}

}  // namespace cubist::runtime
