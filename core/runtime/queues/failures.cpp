#include "runtime/queues/failures.hpp"

#include "runtime/queues/work.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace cubist::runtime {

/// Where a piece of memory holds the results of failed work.
struct Stains {
  struct Stain {
    std::shared_ptr<Failure> failure;
    Footprint footprint;
    /// The part of it that has not been written since.
    u64 first, end;

    bool meets(const Footprint& other) const {
      return first < other.end() && other.first() < end && footprint.overlaps(other);
    }
  };

  std::vector<Stain> all;
};

namespace {

using Stain = Stains::Stain;

constexpr std::size_t longest_journal = 1 << 14;
/// Of one thread's failures on one queue: in one error, and kept apart where they have the same
/// results.
constexpr std::size_t most_shown = 10, most_kept_apart = 16;
/// Failures that some thread has heard of, and that others are still owed. They may have exited.
constexpr std::size_t most_still_owed = 1024;

bool is_from(const Failure& failure, const Debt& origin) {
  const Debt& own = failure.debts.front();
  return own.thread == origin.thread && own.mark.queue == origin.mark.queue;
}

/// Adds what is left of the stain once the footprint has been written anew.
void add_remains(std::vector<Stain>& remains, const Stain& stain, const Footprint& written) {
  if (written.has_gaps()) {
    if (written != stain.footprint) remains.push_back(stain);
    return;
  }
  if (stain.first < written.first()) {
    remains.push_back(stain);
    remains.back().end = std::min(stain.end, written.first());
  }
  if (stain.end > written.end()) {
    remains.push_back(stain);
    remains.back().first = std::max(stain.first, written.end());
  }
}

bool is_due(const Failure& failure, Mark mark, Waiting waiting) {
  const u64 caller = this_thread();
  const auto is_for_caller = [&](const Debt& debt) {
    if (debt.mark.queue != mark.queue || debt.mark.ticket > mark.ticket) return false;
    if (debt.thread == caller) return true;
    if (waiting == Waiting::for_work) return failure.told.empty();
    return waiting == Waiting::for_download && debt.is_download && debt.mark.ticket == mark.ticket;
  };
  return !failure.told.contains(caller) && std::ranges::any_of(failure.debts, is_for_caller);
}

}  // namespace

std::shared_ptr<Stains> no_stains() { return std::make_shared<Stains>(); }

u64 this_thread() {
  thread_local const u64 number = detail::new_identity();
  return number;
}

Failures::Entry Failures::entry_for(std::span<const Touch> touches, Mark mark) {
  Entry entry{{this_thread(), mark}, {}};
  for (const Touch& touch : touches) {
    std::shared_ptr<Stains>& stains = (*touch.allocation)->usage().stains;
    if (!stains) stains = no_stains();
    entry.accesses.push_back({stains, Footprint(touch.address(), touch.bytes, touch.spacing),
                              touch.is_read, touch.is_written, touch.is_replaced});
  }
  return entry;
}

void Failures::note(std::span<const Touch> touches, Mark mark, bool is_download) {
  const std::scoped_lock lock(mutex_);
  const auto is_stained = [](const Touch& touch) {
    const std::shared_ptr<Stains>& stains = (*touch.allocation)->usage().stains;
    return stains && !stains->all.empty();
  };
  if (journal_.empty() && std::ranges::none_of(touches, is_stained)) return;
  Entry entry = entry_for(touches, mark);
  entry.debt.is_download = is_download;
  pass(entry, 0);
  if (journal_.empty()) return;
  journal_.push_back(std::move(entry));
  is_journal_long_ = journal_.size() > longest_journal;
}

u64 Failures::note_suspect(std::span<const Touch> touches, Mark mark) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = journal_.emplace_back(entry_for(touches, mark));
  entry.is_suspect = true;
  is_watching_ = true;
  is_journal_long_ = journal_.size() > longest_journal;
  pass(entry, 0);
  return first_entry_ + journal_.size() - 1;
}

void Failures::pass(const Entry& entry, u64 least_serial) {
  const auto knows_of = [&](const Stain& stain) {
    return stain.failure->told.contains(entry.debt.thread);
  };
  std::set<std::shared_ptr<Failure>> consumed;
  for (const Access& access : entry.accesses) {
    for (const Stain& stain : access.stains->all) {
      if (access.is_read && stain.failure->serial >= least_serial && !knows_of(stain) &&
          stain.meets(access.footprint)) {
        consumed.insert(stain.failure);
      }
    }
  }
  for (const Access& access : entry.accesses) {
    if (!access.is_written || access.stains->all.empty()) continue;
    std::vector<Stain> remains;
    for (const Stain& stain : access.stains->all) {
      // A kernel may write only a part. But a program that has heard of the failure, and then
      // writes there, has moved on.
      const bool is_mended = access.is_replaced || knows_of(stain) ||
                             (!access.is_read && !stain.failure->told.empty());
      if (is_mended && stain.failure->serial >= least_serial) {
        add_remains(remains, stain, access.footprint);
      } else {
        remains.push_back(stain);
      }
    }
    access.stains->all = std::move(remains);
  }
  for (const std::shared_ptr<Failure>& failure : consumed) stain(entry, failure);
}

void Failures::stain(const Entry& entry, const std::shared_ptr<Failure>& failure) {
  for (const Access& access : entry.accesses) {
    if (!access.is_written) continue;
    const Footprint& written = access.footprint;
    std::erase_if(access.stains->all, [&](const Stain& other) {
      return other.failure == failure && other.footprint == written;
    });
    access.stains->all.push_back({failure, written, written.first(), written.end()});
  }
  const auto is_earlier_debt = [&](const Debt& debt) {
    return debt.thread == entry.debt.thread && debt.mark.queue == entry.debt.mark.queue;
  };
  if (entry.debt.is_download || std::ranges::none_of(failure->debts, is_earlier_debt)) {
    failure->debts.push_back(entry.debt);
  }
}

void Failures::settle(const std::map<u64, std::optional<Error>>& verdicts) {
  const std::scoped_lock lock(mutex_);
  const u64 least_serial = next_serial_;
  // By their thread, and the places of their results.
  std::map<std::vector<u64>, std::vector<std::shared_ptr<Failure>>> alike;
  for (u64 number = verdicts.begin()->first; number - first_entry_ < journal_.size(); ++number) {
    Entry& entry = journal_[number - first_entry_];
    if (!alike.empty()) pass(entry, least_serial);
    const auto verdict = verdicts.find(number);
    if (verdict == verdicts.end()) continue;
    entry.is_suspect = false;
    if (!verdict->second) continue;
    std::vector<u64> kind{entry.debt.thread};
    for (const Access& access : entry.accesses) {
      if (access.is_written)
        kind.insert(kind.end(), {access.footprint.first(), access.footprint.end()});
    }
    std::vector<std::shared_ptr<Failure>>& own = alike[kind];
    if (own.size() < most_kept_apart) {
      own.push_back(std::make_shared<Failure>(Failure{*verdict->second, next_serial_++, {}}));
      failures_.push_back(own.back());
    }
    stain(entry, own.back());
  }
  for (; !journal_.empty() && !journal_.front().is_suspect; ++first_entry_) journal_.pop_front();
  is_journal_long_ = journal_.size() > longest_journal;
  forget_the_past();
}

void Failures::blame(const Error& error, std::vector<Debt> debts) {
  const std::scoped_lock lock(mutex_);
  failures_.push_back(std::make_shared<Failure>(Failure{error, next_serial_++, std::move(debts)}));
  forget_the_past();
}

void Failures::forget_the_past() {
  std::size_t count = failures_.size();
  std::erase_if(failures_, [&](const std::shared_ptr<Failure>& failure) {
    const auto is_paid = [&](const Debt& debt) { return failure->told.contains(debt.thread); };
    const bool has_stains = failure.use_count() > 1;
    const bool is_past = !has_stains && !failure->told.empty() &&
                         (count > most_still_owed || std::ranges::all_of(failure->debts, is_paid));
    count -= is_past ? 1 : 0;
    return is_past;
  });
  is_watching_ = !journal_.empty() || !failures_.empty();
}

std::set<Queue*> Failures::suspected_queues(Mark mark) {
  const std::scoped_lock lock(mutex_);
  std::set<Queue*> queues;
  std::set<const Stains*> needed;
  const auto is_needed = [&](const Access& access) {
    return access.is_written && needed.contains(access.stains.get());
  };
  for (const Entry& entry : journal_ | std::views::reverse) {
    const auto [queue, ticket] = entry.debt.mark;
    const bool is_awaited = queue == mark.queue && ticket <= mark.ticket;
    if (!is_awaited && std::ranges::none_of(entry.accesses, is_needed)) continue;
    if (entry.is_suspect) queues.insert(queue);
    for (const Access& access : entry.accesses) {
      if (access.is_read) needed.insert(access.stains.get());
    }
  }
  return queues;
}

void Failures::deliver(Mark mark, Waiting waiting) {
  if (!is_watching()) return;
  std::unique_lock lock(mutex_);
  std::shared_ptr<Failure> first;
  std::vector<std::string> texts;
  for (const std::shared_ptr<Failure>& failure : failures_) {
    if (!is_due(*failure, mark, waiting)) continue;
    if (!first) first = failure;
    if (!is_from(*failure, first->debts.front())) continue;
    failure->told.insert(this_thread());
    const std::string text = failure->error.what();
    if (texts.size() < most_shown && std::ranges::count(texts, text) == 0) texts.push_back(text);
  }
  const ErrorCode code = first ? first->error.code() : ErrorCode::internal;
  first.reset();
  forget_the_past();
  if (!texts.empty()) throw Error(code, fmt::format("{}", fmt::join(texts, "\n")));
}

}  // namespace cubist::runtime
