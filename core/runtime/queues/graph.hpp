#pragma once

#include "runtime/queues/recording.hpp"

#include <cubist/abi/ext/graphs.h>

namespace cubist::runtime {

/// What a Graph stands for: a recording, which the plugin starts as one piece of work if it can.
class RecordedGraph {
 public:
  RecordedGraph(std::shared_ptr<OpenDevice> owner, detail::Action<> work);
  ~RecordedGraph();
  RecordedGraph(const RecordedGraph&) = delete;
  RecordedGraph& operator=(const RecordedGraph&) = delete;

  const std::shared_ptr<OpenDevice>& device() const { return recording_.device; }
  void launch(const Destination& destination);

 private:
  void hand_to_plugin();
  void note_first_run();

  Recording recording_;
  std::vector<std::weak_ptr<Allocation>> loans_;
  /// The buffers that were made inside, and that it fills.
  std::set<Allocation*> filled_;
  /// Its touches of others that had not been filled when it was recorded.
  std::vector<std::pair<Touch, const CompiledKernel*>> unfilled_touches_;
  bool has_run_ = false;

  /// Launches share the temporaries, so their steps must not interleave. A print handler that one
  /// of them calls may launch the graph again.
  std::recursive_mutex mutex_;
  cubist_graph* handle_ = nullptr;
  /// Of all the steps.
  std::vector<Use> uses_;
};

}  // namespace cubist::runtime
