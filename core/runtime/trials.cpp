#include "runtime/trials.hpp"

#include "ir/fail.hpp"
#include "runtime/agreement.hpp"
#include "runtime/recording.hpp"

#include <algorithm>
#include <cmath>

namespace cubist::runtime {
namespace {

constexpr std::size_t most_rounds = 15, least_rounds = 3;
constexpr double budget_microseconds = 500'000;

struct Entrant {
  const Candidate& candidate;
  /// Null if it cannot run.
  std::unique_ptr<Recording> recording{};
  std::optional<Error> failure{};
  std::vector<double> times{};
  bool is_in_race = true;

  bool writes(const Recording::Output& output) const {
    return std::ranges::any_of(recording->outputs(), [&](const Recording::Output& own) {
      const detail::Bytes &a = own.bytes, &b = output.bytes;
      return a.allocation == b.allocation && a.offset < b.offset + b.size() &&
             b.offset < a.offset + a.size();
    });
  }

  double time() const {
    std::vector<double> sorted = times;
    std::ranges::sort(sorted);
    return sorted[(sorted.size() - 1) / 2];
  }
};

Entrant enter(const std::shared_ptr<OpenDevice>& device, const Candidate& candidate) {
  Entrant entrant{candidate, std::make_unique<Recording>(device, true)};
  try {
    entrant.recording->record(candidate.run);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    entrant.recording->fill_temporaries(*Scope::of(*device).queue);
    entrant.recording.reset();
    entrant.failure = error;
    entrant.is_in_race = false;
  }
  return entrant;
}

/// Copies of all that the entrants write.
class Backup {
 public:
  Backup(const std::vector<Entrant>& entrants, const Destination& destination)
      : destination_(destination) {
    std::map<std::tuple<Allocation*, u64, u64>, Recording::Output> distinct;
    for (const Entrant& entrant : entrants) {
      if (!entrant.recording) continue;
      for (const Recording::Output& output : entrant.recording->outputs()) {
        const detail::Bytes& bytes = output.bytes;
        auto& kept = distinct[{bytes.allocation.get(), bytes.offset, bytes.size()}];
        if (kept.scalar == ir::Scalar{}) kept = output;
      }
    }
    for (const auto& [place, output] : distinct) {
      outputs.push_back(output);
      copies_.push_back(new_bytes(output.bytes.allocation->device, output.bytes.size()));
      copy(destination_, copies_.back(), output.bytes);
    }
  }

  void restore() const {
    for (std::size_t i = 0; i < outputs.size(); ++i)
      copy(destination_, outputs[i].bytes, copies_[i]);
  }

  /// Runs the recording, calls `use`, and undoes the run. Gives the error of the first two. A
  /// failure to undo is thrown, since the buffers then hold what they should not.
  std::optional<Error> try_out(Recording& recording, detail::Action<> use) const {
    std::optional<Error> failure;
    try {
      recording.replay(destination_);
      use();
    } catch (const Error& error) {
      failure = error;
    }
    restore();
    destination_.queue->require_alive();
    return failure;
  }

  std::vector<Recording::Output> outputs;

 private:
  Destination destination_;
  std::vector<detail::Bytes> copies_;
};

void finish(Queue& queue) {
  queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
  queue.require_alive();
}

/// A first run, which warms the device up, and shows what cannot be launched.
void warm_up(std::vector<Entrant>& entrants, const Backup& backup, Queue& queue,
             std::string_view title, bool compares) {
  const Entrant* first = nullptr;
  std::vector<std::string> expected;
  for (Entrant& entrant : entrants) {
    std::vector<std::string> results;
    const auto fetch = [&] {
      for (std::size_t i = 0; compares && i < backup.outputs.size(); ++i) {
        const detail::Bytes& bytes = backup.outputs[i].bytes;
        start_read(queue, bytes, results.emplace_back(bytes.size(), '\0').data());
        finish(queue);
      }
    };
    if (entrant.is_in_race) entrant.failure = backup.try_out(*entrant.recording, fetch);
    if (entrant.failure) entrant.is_in_race = false;
    if (!entrant.is_in_race) continue;
    if (first == nullptr) {
      first = &entrant;
      expected = std::move(results);
      continue;
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      // What only one of them writes is its workspace.
      if (!first->writes(backup.outputs[i]) || !entrant.writes(backup.outputs[i])) continue;
      const std::string fault = disagreement(backup.outputs[i].scalar, expected[i], results[i]);
      if (fault.empty()) continue;
      fail(ErrorCode::kernel_fault,
           "tuning {}: the candidates \"{}\" and \"{}\" disagree: {}; correct one of them", title,
           first->candidate.name, entrant.candidate.name, fault);
    }
  }
}

/// In turns, so that a change in the device's clock rate falls on all alike.
void race(std::vector<Entrant>& entrants, const Backup& backup, OpenDevice& device, Queue& queue) {
  double spent = 0;
  for (std::size_t round = 1; round <= most_rounds; ++round) {
    double best = INFINITY;
    for (Entrant& entrant : entrants) {
      if (!entrant.is_in_race) continue;
      const DeviceClock::Stamp start = device.clock().stamp(queue);
      DeviceClock::Stamp end;
      const auto note_end = [&] { end = device.clock().stamp(queue); };
      if (const auto failure = backup.try_out(*entrant.recording, note_end)) throw Error(*failure);
      finish(queue);
      spent += entrant.times.emplace_back(device.clock().microseconds(start, end));
      best = std::min(best, entrant.time());
    }
    // The more has been measured, the less a candidate may trail. Very short times are mostly
    // noise.
    const double allowed = best * (round == 1  ? 4
                                   : round < 5 ? 1.5
                                               : 1.1) +
                           (round < 5 ? 200.0 / static_cast<double>(round) : 1);
    for (Entrant& entrant : entrants)
      entrant.is_in_race = entrant.is_in_race && entrant.time() <= allowed;
    const bool is_decided = std::ranges::count(entrants, true, &Entrant::is_in_race) <= 1;
    if (is_decided || (round >= least_rounds && spent > budget_microseconds)) return;
  }
}

std::string line_of(const Entrant& entrant) {
  const std::string outcome =
      entrant.failure ? fmt::format("dropped: {}", entrant.failure->what())
      : entrant.times.empty()
          ? "not timed"
          : fmt::format("{:.1f} us in {} runs", entrant.time(), entrant.times.size());
  return fmt::format("\n  {}: {}", entrant.candidate.name, outcome);
}

}  // namespace

bool can_run(const std::shared_ptr<OpenDevice>& device, const Candidate& candidate) {
  const Entrant entrant = enter(device, candidate);
  if (entrant.recording) entrant.recording->fill_temporaries(*Scope::of(*device).queue);
  return entrant.is_in_race;
}

Verdict hold_trials(const std::shared_ptr<OpenDevice>& device, std::string_view title,
                    std::span<const Candidate> candidates, bool compares) {
  std::vector<Entrant> entrants;
  for (const Candidate& candidate : candidates) entrants.push_back(enter(device, candidate));

  Verdict verdict;
  // Trials run at once, even while a graph is recorded.
  const Destination destination{Scope::of(*device).queue};
  std::optional<Backup> backup;
  try {
    backup.emplace(entrants, destination);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    verdict.was_short_of_memory = true;
    verdict.report = fmt::format("\n  there is no room to save the buffers: {}", error.what());
    for (const Entrant& entrant : entrants) {
      if (entrant.recording) entrant.recording->fill_temporaries(*destination.queue);
    }
  }
  if (backup) {
    warm_up(entrants, *backup, *destination.queue, title, compares);
    // A checker's times say nothing.
    if (!device->is_checker()) race(entrants, *backup, *device, *destination.queue);
  }

  for (const Entrant& entrant : entrants) {
    verdict.report += line_of(entrant);
    verdict.was_short_of_memory |=
        entrant.failure && entrant.failure->code() == ErrorCode::out_of_memory;
  }
  const auto winner = std::ranges::min_element(entrants, {}, [](const Entrant& entrant) {
    return std::pair(!entrant.is_in_race, entrant.times.empty() ? 0 : entrant.time());
  });
  if (winner->failure) {
    fail(winner->failure->code(), "tuning {} on {}: no candidate can run{}", title, device->info.id,
         verdict.report);
  }
  verdict.winner = static_cast<std::size_t>(winner - entrants.begin());
  return verdict;
}

}  // namespace cubist::runtime
