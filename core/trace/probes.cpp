#include "trace/probes.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace cubist::detail::trace {
namespace {

/// No probe starts once they have made this many calls into the language, so that a huge kernel
/// does not wait long for them.
constexpr u64 max_steps = 1'000'000;

/// Makes `items` the first `count` of `all`, of which it is a prefix already.
template <class Items>
void resize_as(Items& items, const Items& all, std::size_t count) {
  while (items.size() > count) items.pop_back();
  while (items.size() < count) items.push_back(all[items.size()]);
}

}  // namespace

Probes::Moment Probes::moment_of(Tracer& tracer) const {
  tracer.digest_ops();
  const ir::Kernel& kernel = tracer.out.kernel;
  return {.digest = tracer.digest_,
          .slots = tracer.slots_.size(),
          .spans = tracer.spans.size(),
          .values = kernel.types.size(),
          .variables = kernel.variables.size(),
          .roots = kernel.roots.size(),
          .messages = tracer.messages.size(),
          .changes = tracer.changes_.size(),
          .bodies = next_body_,
          .blocks = tracer.block_count_,
          .bindings = tracer.bindings.saved(),
          .group_barriers = tracer.group_barriers};
}

void Probes::require_at(Tracer& tracer, const Moment& moment) const {
  const Moment now = moment_of(tracer);
  if (now.digest != moment.digest || now.slots != moment.slots || now.values != moment.values ||
      now.bodies != moment.bodies) {
    tracer.refuse("this trace differs from the first");
  }
}

// Values and slots get the numbers that they had in the first trace, so digests stay comparable.
// The ops between the two moments are missing or doubled, but nobody runs them.
void Probes::move(Tracer& tracer, const Moment& from, const Moment& to) {
  const auto bind = [&](u32 index, const Binding& binding) {
    if (index < std::min(from.slots, to.slots)) tracer.slots_[index].binding = binding;
  };
  const std::vector<Tracer::Change>& changes = first_.changes_;
  for (std::size_t i = from.changes; i < to.changes; ++i) bind(changes[i].slot, changes[i].after);
  for (std::size_t i = from.changes; i-- > to.changes;) bind(changes[i].slot, changes[i].before);

  // A slot of a body that is left out belongs to no block.
  tracer.slots_.resize(to.slots, {.home = {.depth = UINT32_MAX}});
  resize_as(tracer.spans, first_.spans, to.spans);
  resize_as(tracer.messages, first_.messages, to.messages);
  ir::Kernel& kernel = tracer.out.kernel;
  resize_as(kernel.types, first_.out.kernel.types, to.values);
  resize_as(kernel.variables, first_.out.kernel.variables, to.variables);
  resize_as(kernel.roots, first_.out.kernel.roots, to.roots);
  tracer.digest_ = to.digest;
  tracer.block_count_ = to.blocks;
  tracer.bindings.restore(to.bindings);
  tracer.group_barriers = to.group_barriers;
  next_body_ = to.bodies;
}

bool Probes::is_chosen(std::size_t body, Probe::Action action) const {
  return probe_.action == action && std::ranges::binary_search(probe_.bodies, body);
}

bool Probes::enters_body(Tracer& tracer) {
  const std::size_t index = next_body_++;
  if (&tracer == &first_) {
    Tracer::OpenBlock& block = tracer.blocks_.back();
    block.is_body = true;
    bodies_.push_back(
        {.location = block.location,
         .is_loop = !block.condition && !block.scope,
         .is_else = block.first_branch.has_value(),
         .is_fixed = !std::ranges::all_of(tracer.blocks_, &Tracer::OpenBlock::is_body),
         .start = moment_of(tracer)});
  } else {
    require_at(tracer, index < bodies_.size() ? bodies_[index].start : end_);
    if (is_chosen(index, Probe::Action::skip)) {
      move(tracer, bodies_[index].start, bodies_[index].end);
      return false;
    }
  }
  open_.push_back({index});
  return true;
}

bool Probes::repeats_body(Tracer& tracer) {
  Body& body = bodies_[open_.back().body];
  if (&tracer == &first_) {
    body.end = moment_of(tracer);
  } else {
    require_at(tracer, body.end);
    // Nested loops have had their second round in this one's first.
    if (is_chosen(open_.back().body, Probe::Action::repeat) &&
        std::ranges::none_of(open_, &Visit::is_second)) {
      move(tracer, body.end, body.start);
      open_.back().is_second = true;
      return true;
    }
  }
  open_.pop_back();
  return false;
}

// A body's changes may be used by any later sibling, or after the last, and a later sibling may
// undo them. So for each two siblings some set must hold the one and not the other, both ways
// round. Two numbers differ in some bit; and a set of one depth leaves all that is around its
// bodies running.
std::vector<std::vector<std::size_t>> Probes::sets_to_skip() const {
  std::map<std::pair<std::size_t, int>, std::vector<std::size_t>> sets;
  const auto add_children = [&](std::size_t begin, std::size_t end, std::size_t depth,
                                const auto& self) -> void {
    std::vector<std::pair<std::size_t, u32>> numbered;
    u32 count = 0;
    for (std::size_t child = begin; child < end; child = bodies_[child].end.bodies) {
      const Body& body = bodies_[child];
      if (body.is_fixed) continue;
      // An else that traces nothing is mostly a missing one. Those share a set, and get no number.
      if (body.is_else && body.start.digest == body.end.digest) {
        sets[{depth, -1}].push_back(child);
      } else {
        numbered.emplace_back(child, count++);
      }
      self(child + 1, body.end.bodies, depth + 1, self);
    }
    for (int bit = 0; bit == 0 || (std::max(count, 1U) - 1) >> bit != 0; ++bit) {
      for (const auto& [child, number] : numbered) {
        sets[{depth, 2 * bit + static_cast<int>(number >> bit & 1)}].push_back(child);
      }
    }
  };
  add_children(0, bodies_.size(), 0, add_children);
  const auto values = std::views::values(sets);
  return {values.begin(), values.end()};
}

// Tables, sizes and messages hold host values that no op shows.
bool Probes::has_same_data(const Tracer& tracer) const {
  const auto is_same_root = [](const ir::Root& a, const ir::Root& b) {
    return a.size == b.size && a.data == b.data;
  };
  const auto text_of = [](const ir::Message& message) {
    return message.to_text(std::vector<u32>(message.word_count()));
  };
  return std::ranges::equal(tracer.out.kernel.roots, first_.out.kernel.roots, is_same_root) &&
         std::ranges::equal(tracer.messages, first_.messages, {}, text_of, text_of);
}

bool Probes::differs(Probe probe) {
  const ir::Kernel& model = first_.out.kernel;
  ir::Kernel kernel{.cube_dim = model.cube_dim, .cluster_dim = model.cluster_dim};
  ir::Builder builder(kernel);
  while (builder.depth() < first_.base_depth_) builder.open();
  Tracer tracer(builder, first_.signature);
  tracer.id_ = first_.id_;  // the first trace's recipes hold handles
  tracer.left_scopes_ = first_.left_scopes_;
  tracer.probes = this;
  probe_ = probe;
  next_body_ = 0;
  open_.clear();
  try {
    kernel_();
    require_at(tracer, end_);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Error& error) {
    steps_spent_ += tracer.steps();
    return error.code() != ErrorCode::unsupported;  // a second round may pass the limit on ops
  } catch (const std::exception&) {
    return true;
  }
  steps_spent_ += tracer.steps();
  return !has_same_data(tracer);
}

void Probes::blame(Probe probe) {
  // The shortest prefix of the bodies that makes a difference ends with a guilty one.
  const std::size_t count = *std::ranges::partition_point(
      std::views::iota(std::size_t{0}, probe.bodies.size()),
      [&](std::size_t first) { return !differs({probe.action, probe.bodies.first(first)}); });
  first_.out.location = bodies_[probe.bodies[count == 0 ? 0 : count - 1]].location;
  if (count == 0) {
    first_.refuse(
        "this kernel comes out differently each time that it is traced; it must not change a "
        "global or a static that it reads, so use a local variable or a parameter");
  }
  first_.refuse(
      probe.action == Probe::Action::repeat
          ? "a host variable changes in this device loop, and the next round depends on it, but "
            "the "
            "body is traced only once; make it a device value such as U32, swap values and not "
            "their containers, declare it inside the loop, or use a plain for"
          : "a host variable changes in this block, and later code depends on it, but it changes "
            "while tracing, whether or not the block runs on the device; make it a device value "
            "such as F32, or change it outside the block");
}

void Probes::refuse_leaks() {
  if (bodies_.empty()) return;
  end_ = moment_of(first_);
  const auto run = [&](Probe probe) {
    if (!probe.bodies.empty() && steps_spent_ < max_steps && differs(probe)) blame(probe);
  };
  std::vector<std::size_t> loops;
  for (std::size_t body = 0; body < bodies_.size(); ++body) {
    if (bodies_[body].is_loop && !bodies_[body].is_fixed) loops.push_back(body);
  }
  run({Probe::Action::repeat, loops});
  for (const std::vector<std::size_t>& set : sets_to_skip()) run({Probe::Action::skip, set});
}

}  // namespace cubist::detail::trace
