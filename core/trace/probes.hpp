// Finds host state that is changed under device control.
#pragma once

#include "trace/tracer.hpp"

namespace cubist::detail::trace {

/// The body of a branch or a loop runs once while it is traced, and any number of times on the
/// device. That is right only if nothing else that is traced depends on how often it ran. So a
/// probe traces the kernel again, leaves some bodies out or runs them twice, and compares.
class Probes {
 public:
  /// `first` is about to trace `kernel`, and outlives this.
  Probes(Tracer& first, const std::function<void()>& kernel) : first_(first), kernel_(kernel) {}

  // Every trace, the first too, calls these around each body that it meets.
  bool enters_body(Tracer& tracer);
  bool repeats_body(Tracer& tracer);

  /// Once the first trace has ended, runs the probes, and refuses a kernel whose trace differs.
  void refuse_leaks();

 private:
  /// A point in the first trace, with what it takes to bring another trace there.
  struct Moment {
    u64 digest = 0;
    std::size_t slots = 0, spans = 0, values = 0, variables = 0, roots = 0, messages = 0;
    std::size_t changes = 0, bodies = 0;
    u32 blocks = 0;
    std::vector<Bindings::Binding> bindings;
    std::optional<std::pair<u32, u32>> group_barriers;
  };

  struct Body {
    ir::Location location;
    bool is_loop = false, is_else = false;
    /// The library may look at the ops in a block of its own, so all that is inside has to run.
    bool is_fixed = false;
    Moment start, end;
  };

  struct Probe {
    enum class Action { skip, repeat } action = Action::skip;
    /// In the order of the trace.
    std::span<const std::size_t> bodies;
  };

  struct Visit {
    std::size_t body = 0;
    bool is_second = false;
  };

  Moment moment_of(Tracer& tracer) const;
  void require_at(Tracer& tracer, const Moment& moment) const;
  void move(Tracer& tracer, const Moment& from, const Moment& to);
  bool is_chosen(std::size_t body, Probe::Action action) const;
  bool has_same_data(const Tracer& tracer) const;

  std::vector<std::vector<std::size_t>> sets_to_skip() const;
  bool differs(Probe probe);
  [[noreturn]] void blame(Probe probe);

  Tracer& first_;
  const std::function<void()>& kernel_;
  std::vector<Body> bodies_;
  Moment end_;
  u64 steps_spent_ = 0;

  // Of the trace under way.
  Probe probe_;
  std::size_t next_body_ = 0;
  std::vector<Visit> open_;
};

}  // namespace cubist::detail::trace
