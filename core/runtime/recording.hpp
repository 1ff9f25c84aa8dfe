#pragma once

#include "runtime/work.hpp"

#include <set>

namespace cubist::runtime {

/// Launches and copies that are kept, to run later and again.
class Recording {
 public:
  /// Memory that was there before, and that the steps write.
  struct Output {
    detail::Bytes bytes;
    ir::Scalar scalar;
  };

  /// What a trial prints and asserts is dropped.
  Recording(std::shared_ptr<OpenDevice> owner, bool is_for_trial)
      : device(std::move(owner)), is_trial(is_for_trial) {}
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  const std::shared_ptr<OpenDevice> device;
  const bool is_trial;

  /// Records what this thread adds to the device in `work`.
  void record(detail::Action<> work);
  Log::Page& log_page() const;
  void add(const Work& work);
  void note_new(const std::shared_ptr<Allocation>& allocation) { temporaries_.insert(allocation); }
  /// Hands the steps to the plugin, if it has graphs.
  void prepare();

  void replay(const Destination& destination);
  /// Runs the steps that write no output. The caller may have kept a buffer that they fill.
  void fill_temporaries(Queue& queue) const;
  std::vector<Output> outputs() const;

 private:
  struct Step {
    cubist_launch launch;
    std::vector<u64> arguments;
    std::vector<cubist_range> ranges;
    std::vector<Use> uses;
    std::vector<Touch> touches;
    std::string_view name;
  };

  bool is_output(const Step& step, std::size_t range) const;

  std::deque<Step> steps_;
  std::set<std::shared_ptr<Allocation>> allocations_, temporaries_;
  bool uses_log_ = false;

  std::mutex mutex_;
  cubist_graph* graph_ = nullptr;
  /// Of all the steps.
  std::vector<Use> uses_;
};

}  // namespace cubist::runtime
