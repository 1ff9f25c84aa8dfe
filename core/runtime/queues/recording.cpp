#include "runtime/queues/recording.hpp"

#include <algorithm>

namespace cubist::runtime {
namespace {

/// So many may be looked through for each new one.
constexpr u32 few_buffers = 256;

}  // namespace

void Recording::record(detail::Action<> work, bool is_candidate) {
  Destination destination = outside_;
  destination.recording = this;
  destination.is_candidate = is_candidate;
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
    if (touch.is_read && touch.is_written) return false;  // it must not happen once more
    return contents == Contents::constant || (contents == Contents::unwritten && !touch.is_read);
  };
  return (step.kernel() == nullptr || step.kernel()->messages.empty()) &&
         std::ranges::any_of(step.touches(), &Touch::is_written) &&
         std::ranges::all_of(step.touches(), is_known);
}

bool Recording::is_upload(const Step& step) const {
  return step.kernel() == nullptr && held_.at(step.touches()[0].allocation->get()).holds_values;
}

void Recording::add(const Work& work) {
  Step step(work);
  for (std::size_t range = 0; range < work.touches.size(); ++range) {
    const Touch& touch = work.touches[range];
    if (touch.is_written) require_writable(**touch.allocation);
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
    if (!runs_now)
      held.allocation->unfilled.add(touch.offset, touch.bytes, number_of(step.kernel()));
  }
  steps_.push_back(std::move(step));
}

void Recording::move_steps(Held& from, const Held& to) {
  for (const std::size_t index : from.steps) {
    const std::span<const Touch> touches = steps_[index].touches();
    for (std::size_t range = 0; range < touches.size(); ++range) {
      if (touches[range].allocation != &from.allocation) continue;
      steps_[index].move(range, to.allocation, touches[range].offset);
    }
  }
}

Recording::Held* Recording::replace(Held& held, u64 bytes) {
  const std::shared_ptr<Allocation> allocation = new_bytes(device, bytes).allocation;
  Held& fresh = held_[allocation.get()] = {allocation, true, false, held.contents, held.steps};
  move_steps(held, fresh);
  held_.erase(held.allocation.get());
  return &fresh;
}

void Recording::set_temporaries_aside() {
  pack_temporaries();
  for (Held*& spare : spares_) {
    const u64 bytes = spare->bytes();
    spare = replace(*spare, 1);
    spare->owed_bytes = bytes;
  }
}

Recording::Held* Recording::merge(Held& earlier, Held& later) {
  const bool keeps_earlier = earlier.bytes() >= later.bytes();
  Held &kept = keeps_earlier ? earlier : later, &gone = keeps_earlier ? later : earlier;
  move_steps(gone, kept);
  kept.steps.insert(keeps_earlier ? kept.steps.end() : kept.steps.begin(), gone.steps.begin(),
                    gone.steps.end());
  held_.erase(gone.allocation.get());
  return &kept;
}

void Recording::make_room(u64 bytes) {
  bytes_since_packing_ += bytes;
  // A packing looks at every buffer in use, so with many it waits until they have grown.
  if (in_use_.size() <= few_buffers || bytes_since_packing_ >= bytes_at_packing_ / 8)
    pack_temporaries();
}

void Recording::pack_temporaries() {
  bytes_since_packing_ = bytes_at_packing_ = 0;
  std::erase_if(in_use_, [&](Held* held) {
    if (!held->is_dropped()) {
      bytes_at_packing_ += held->bytes();
      return false;
    }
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
    const auto best = std::ranges::min_element(
        spares_.end() - std::min<std::ptrdiff_t>(std::ssize(spares_), few_buffers), spares_.end(),
        {}, rank);
    if (best == spares_.end() || std::get<0>(rank(*best))) {
      spares_.push_back(held);
    } else {
      *best = merge(**best, *held);
    }
    return true;
  });
}

void Recording::pass_on(const std::vector<bool>& is_chosen) {
  const auto is_needed = [&](const Held& held) {
    return std::ranges::any_of(held.steps, [&](std::size_t index) { return is_chosen[index]; });
  };
  for (Held*& spare : spares_) {
    if (spare->owed_bytes != 0 && is_needed(*spare)) spare = replace(*spare, spare->owed_bytes);
  }
  Recording* const outer = outside_.recording;
  if (outer != nullptr) {
    outer->inner_loans.insert(outer->inner_loans.end(), inner_loans.begin(), inner_loans.end());
  }
  for (const auto& [address, held] : held_) {
    const bool is_graphs = inner_filled.contains(held.allocation.get());
    if ((!held.is_new && !is_graphs) || !is_needed(held)) continue;
    if (outer == nullptr) {
      held.allocation->unfilled.clear();
    } else if (is_graphs) {
      outer->inner_filled.insert(held.allocation.get());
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

std::optional<std::vector<bool>> Recording::steps_beyond(const Recording& second,
                                                         bool compares_numbers) const {
  const auto is_same_touch = [&](const Touch& own, const Touch& other) {
    if (second.is_new(other)) return is_new(own);
    return *own.allocation == *other.allocation && own.offset == other.offset;
  };
  const auto is_same = [&](const Step& own, const Step& other) {
    return own.launch().program == other.launch().program &&
           std::ranges::equal(own.touches(), other.touches(), is_same_touch) &&
           (!compares_numbers || own.numbers() == other.numbers());
  };
  // Set-up mostly comes first, so the two are matched from their ends.
  std::vector<bool> is_extra(steps_.size(), true);
  auto wanted = second.steps_.rbegin();
  for (std::size_t index = steps_.size(); index-- > 0 && wanted != second.steps_.rend();) {
    if (!is_same(steps_[index], *wanted)) continue;
    is_extra[index] = false;
    ++wanted;
  }
  return wanted == second.steps_.rend() ? std::optional(is_extra) : std::nullopt;
}

void Recording::pass_on_set_up(const Recording& second, bool is_comparable) {
  std::optional<std::vector<bool>> is_extra;
  // The numbers may differ from call to call, as a seed does.
  for (const bool compares_numbers : {true, false}) {
    if (is_comparable && !is_extra) is_extra = steps_beyond(second, compares_numbers);
  }
  // Where the two do not match, set-up is what fills a new buffer that is kept, or writes only
  // what the second only reads.
  std::map<const Allocation*, bool> is_only_read;
  for (const Step& step : second.steps_) {
    for (const Touch& touch : step.touches()) {
      is_only_read.try_emplace(touch.allocation->get(), true).first->second &= !touch.is_written;
    }
  }
  const auto writes_input = [&](const Step& step) {
    bool writes = false;
    for (const Touch& touch : step.touches()) {
      if (!touch.is_written || is_new(touch)) continue;
      if (!is_only_read[touch.allocation->get()]) return false;
      writes = true;
    }
    return writes;
  };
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
    is_chosen[index] = is_extra
                           ? (*is_extra)[index]
                           : writes_input(steps_[index]) ||
                                 (is_harmless && std::ranges::any_of(touches, fills_kept_buffer));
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
