// Runs recordings without writing any memory that was there before them.
#pragma once

#include "runtime/queues/recording.hpp"

namespace cubist::runtime {

/// Moves their steps to copies of all that they write.
class Sandbox {
 public:
  /// The copy of something that a recording writes.
  struct Output {
    detail::Bytes bytes;
    ir::Scalar scalar;
  };

  /// They have one outside, and outlive this. With `must_repeat`, each run starts from the very
  /// same bytes, whatever other threads write meanwhile.
  Sandbox(const std::vector<const Recording*>& recordings, bool must_repeat);

  /// Queues the copies that undo the last run.
  void reset() const;
  void run(const Recording& recording) const;
  std::vector<Output> outputs_of(const Recording& recording) const;

  const Destination destination;

 private:
  /// One range of a step.
  struct Place {
    Step* step;
    std::size_t range;
    /// The step is one of an outer recording's, which only prepares the inputs.
    bool is_earlier;

    const Touch& touch() const { return step->touches()[range]; }
  };

  /// They overlap, and are sorted by address.
  void move_to_copy(std::span<const Place> places, u64 end);

  std::shared_ptr<OpenDevice> device_;
  std::map<const Recording*, std::deque<Step>> steps_;
  std::deque<detail::Bytes> copies_;
  /// To where, and from where.
  std::vector<std::pair<detail::Bytes, detail::Bytes>> resets_;
};

}  // namespace cubist::runtime
