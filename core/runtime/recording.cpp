#include "runtime/recording.hpp"

#include <algorithm>

namespace cubist::runtime {

void Recording::record(detail::Action<> work) {
  Destination destination = outside_;
  destination.recording = this;
  const Scope scope(*device, destination);
  work();
}

void Recording::note_new(const std::shared_ptr<Allocation>& allocation) {
  if (allocation->is_empty()) return;
  Held& held = held_[allocation.get()] = {allocation, true, false, Contents::unwritten};
  if (allocation->pool() == &device->pool()) in_use_.push_back(&held);
}

void Recording::note_values(const std::shared_ptr<Allocation>& allocation) {
  held_[allocation.get()] = {allocation, true, true, Contents::constant};
}

bool Recording::is_constant(const Step& step) const {
  const auto is_known = [&](const Touch& touch) {
    const Contents contents = held_.at(touch.allocation->get()).contents;
    return contents == Contents::constant || (contents == Contents::unwritten && !touch.is_read);
  };
  return (step.kernel() == nullptr || step.kernel()->messages.empty()) &&
         std::ranges::any_of(step.touches(), &Touch::is_written) &&
         std::ranges::all_of(step.touches(), is_known);
}

void Recording::add(const Work& work) {
  Step step(work);
  for (std::size_t range = 0; range < work.touches.size(); ++range) {
    const Touch& touch = work.touches[range];
    Held& held = held_.try_emplace(touch.allocation->get(), Held{*touch.allocation}).first->second;
    step.move(range, held.allocation, touch.offset);
  }
  const bool runs_now = is_constant(step);
  if (runs_now) step.add_to(*device, {.queue = Scope::of(*device).queue, .is_muted = true});
  for (const Touch& touch : step.touches()) {
    Held& held = held_.at(touch.allocation->get());
    held.steps.push_back(steps_.size());
    if (!touch.is_written || !held.is_new) continue;
    held.contents = runs_now ? Contents::constant : Contents::from_outside;
    held.allocation->is_unfilled = !runs_now;
  }
  steps_.push_back(std::move(step));
}

Recording::Held* Recording::merge(Held& earlier, Held& later) {
  const bool keeps_earlier = earlier.bytes() >= later.bytes();
  Held &kept = keeps_earlier ? earlier : later, &gone = keeps_earlier ? later : earlier;
  for (const std::size_t index : gone.steps) {
    const std::span<const Touch> touches = steps_[index].touches();
    for (std::size_t range = 0; range < touches.size(); ++range) {
      if (touches[range].allocation != &gone.allocation) continue;
      steps_[index].move(range, kept.allocation, touches[range].offset);
    }
  }
  kept.steps.insert(keeps_earlier ? kept.steps.end() : kept.steps.begin(), gone.steps.begin(),
                    gone.steps.end());
  held_.erase(gone.allocation.get());
  return &kept;
}

void Recording::pack_temporaries() {
  std::erase_if(in_use_, [&](Held* held) {
    if (!held->is_dropped()) return false;
    if (held->allocation->is_exposed) return true;
    if (held->steps.empty()) {
      held_.erase(held->allocation.get());
      return true;
    }
    // The best is the smallest that is large enough, and else the largest.
    const auto rank = [&](const Held* spare) {
      const u64 own = spare->bytes(), needed = held->bytes();
      return std::tuple(spare->steps.back() >= held->steps.front(), own < needed,
                        own < needed ? needed - own : own - needed);
    };
    const auto best = std::ranges::min_element(spares_, {}, rank);
    if (best == spares_.end() || std::get<0>(rank(*best))) {
      spares_.push_back(held);
    } else {
      *best = merge(**best, *held);
    }
    return true;
  });
}

void Recording::pass_on(const std::vector<bool>& is_chosen) {
  Recording* const outer = outside_.recording;
  if (outer != nullptr) {
    outer->inner_loans.insert(outer->inner_loans.end(), inner_loans.begin(), inner_loans.end());
    outer->inner_filled.insert(inner_filled.begin(), inner_filled.end());
  } else {
    for (Allocation* allocation : inner_filled) allocation->is_unfilled = false;
  }
  for (const auto& [address, held] : held_) {
    const auto is_passed_on = [&](std::size_t index) { return is_chosen[index]; };
    if (!held.is_new || std::ranges::none_of(held.steps, is_passed_on)) continue;
    if (outer == nullptr) {
      held.allocation->is_unfilled = false;
    } else if (held.holds_values) {
      outer->note_values(held.allocation);
    } else {
      outer->note_new(held.allocation);
    }
  }
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    if (is_chosen[index]) steps_[index].add_to(*device, outside_);
  }
}

void Recording::pass_on() { pass_on(std::vector(steps_.size(), true)); }

void Recording::pass_on_set_up(const Recording& second) {
  const auto is_same_touch = [&](const Touch& own, const Touch& other) {
    if (second.is_new(other)) return is_new(own);
    return *own.allocation == *other.allocation && own.offset == other.offset;
  };
  const auto is_same = [&](const Step& own, const Step& other) {
    return own.launch().program == other.launch().program &&
           std::ranges::equal(own.touches(), other.touches(), is_same_touch);
  };
  // The set-up comes first, so the two are matched from their ends.
  std::vector<bool> is_extra(steps_.size(), true);
  auto wanted = second.steps_.rbegin();
  for (std::size_t index = steps_.size(); index-- > 0 && wanted != second.steps_.rend();) {
    if (!is_same(steps_[index], *wanted)) continue;
    is_extra[index] = false;
    ++wanted;
  }
  // If the second has steps of its own, nothing tells set-up from the work itself. Then only new
  // buffers are written.
  const bool is_contained = wanted == second.steps_.rend();
  const auto spares_the_outside = [&](const Touch& touch) {
    return !touch.is_written || is_new(touch);
  };
  const auto fills_kept_buffer = [&](const Touch& touch) {
    return touch.is_written && is_new(touch) && !held_.at(touch.allocation->get()).is_dropped();
  };
  std::vector<bool> is_chosen(steps_.size());
  std::set<const Allocation*> needed;
  const auto fills_needed = [&](const Touch& touch) {
    return touch.is_written && needed.contains(touch.allocation->get());
  };
  for (std::size_t index = steps_.size(); index-- > 0;) {
    const std::span<const Touch> touches = steps_[index].touches();
    const bool is_harmless = std::ranges::all_of(touches, spares_the_outside);
    is_chosen[index] = is_contained
                           ? is_extra[index]
                           : is_harmless && std::ranges::any_of(touches, fills_kept_buffer);
    if (is_harmless && std::ranges::any_of(touches, fills_needed)) is_chosen[index] = true;
    for (const Touch& touch : touches) {
      if (is_chosen[index] && touch.is_read) needed.insert(touch.allocation->get());
    }
  }
  pass_on(is_chosen);
}

std::vector<std::weak_ptr<Allocation>> Recording::return_loans() {
  std::vector<std::weak_ptr<Allocation>> loans = inner_loans;
  for (auto& [address, held] : held_) {
    if (auto allocation = behind_loan(held.allocation)) {
      loans.push_back(std::exchange(held.allocation, std::move(allocation)));
    }
  }
  return loans;
}

}  // namespace cubist::runtime
