#include "runtime/tuning/trials.hpp"

#include "ir/fail.hpp"
#include "runtime/tuning/agreement.hpp"
#include "runtime/tuning/sandbox.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubist::runtime {
namespace {

constexpr std::size_t most_rounds = 15, least_rounds = 3;
constexpr double budget_microseconds = 500'000;

struct Entrant {
  const Candidate& candidate;
  std::unique_ptr<Recording> recording{};
  std::optional<Error> failure{};
  std::vector<double> times{};
  bool is_in_race = true;

  double time() const {
    std::vector<double> sorted = times;
    std::ranges::sort(sorted);
    return sorted[(sorted.size() - 1) / 2];
  }
};

std::optional<Error> try_to_record(Recording& recording, const Candidate& candidate) {
  try {
    recording.record(candidate.run, true);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    return error;
  }
}

/// Records it a second time. What only the first call did was its set-up, which is run for real.
Entrant enter_after(Recording& first, const std::optional<Error>& first_failure,
                    const Candidate& candidate) {
  Entrant entrant{candidate, std::make_unique<Recording>(first.device)};
  first.set_temporaries_aside();
  entrant.failure = try_to_record(*entrant.recording, candidate);
  entrant.is_in_race = !entrant.failure;
  first.pass_on_set_up(*entrant.recording, first_failure || !entrant.failure);
  // A kernel that has gone stale is refused only once, and that must not be lost.
  if (first_failure && first_failure->code() == ErrorCode::invalid_kernel && !entrant.failure) {
    throw Error(*first_failure);
  }
  if (entrant.failure) entrant.recording.reset();
  return entrant;
}

Entrant enter(const std::shared_ptr<OpenDevice>& device, const Candidate& candidate) {
  Recording first(device);
  const std::optional<Error> failure = try_to_record(first, candidate);
  return enter_after(first, failure, candidate);
}

void finish(Queue& queue) {
  queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
  queue.require_alive();
}

struct Result {
  Sandbox::Output output;
  std::string values;
};

std::vector<Result> results_of(const Entrant& entrant, const Sandbox& sandbox) {
  std::vector<Result> results;
  for (const Sandbox::Output& output : sandbox.outputs_of(*entrant.recording)) {
    Result& result = results.emplace_back(Result{output, std::string(output.bytes.size(), '\0')});
    start_read(sandbox.destination, output.bytes, result.values.data());
    finish(*sandbox.destination.queue);
  }
  return results;
}

/// Over the bytes that both write. What only one of them writes is its workspace.
std::string disagreement(const Result& first, const Result& second) {
  const detail::Bytes &a = first.output.bytes, &b = second.output.bytes;
  const u64 start = std::max(a.offset, b.offset);
  const u64 end = std::min(a.offset + a.size(), b.offset + b.size());
  if (a.allocation != b.allocation || start >= end) return "";
  const ir::Scalar scalar =
      first.output.scalar != ir::Scalar{} ? first.output.scalar : second.output.scalar;
  return runtime::disagreement(scalar, first.values.substr(start - a.offset, end - start),
                               second.values.substr(start - b.offset, end - start));
}

/// A first run, which warms the device up, and shows what cannot be launched.
void warm_up(std::vector<Entrant>& entrants, const Sandbox& sandbox, std::string_view title,
             bool compares) {
  const Entrant* first = nullptr;
  std::vector<Result> expected;
  for (Entrant& entrant : entrants) {
    if (!entrant.is_in_race) continue;
    sandbox.reset();
    try {
      sandbox.run(*entrant.recording);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost) throw;
      entrant.failure = error;
      entrant.is_in_race = false;
    }
    if (!entrant.is_in_race || !compares) continue;
    const std::vector<Result> results = results_of(entrant, sandbox);
    for (const Result& result : results) {
      for (const Result& other : expected) {
        const std::string fault = disagreement(other, result);
        if (fault.empty()) continue;
        fail(ErrorCode::kernel_fault,
             "tuning {}: the candidates \"{}\" and \"{}\" disagree: {}; correct one of them", title,
             first->candidate.name, entrant.candidate.name, fault);
      }
    }
    if (first != nullptr) continue;
    first = &entrant;
    expected = results;
  }
}

double time_once(const Entrant& entrant, const Sandbox& sandbox, OpenDevice& device) {
  Queue& queue = *sandbox.destination.queue;
  DeviceClock::Stamp start, end;
  try {
    const std::scoped_lock alone(device.tuner().timing_mutex);
    sandbox.reset();
    start = device.clock().stamp(queue);
    sandbox.run(*entrant.recording);
    end = device.clock().stamp(queue);
  } catch (const Error&) {
    finish(queue);  // before the stamp is used again
    throw;
  }
  finish(queue);
  return device.clock().microseconds(start, end);
}

/// In turns, so that a change in the device's clock rate falls on all alike.
void race(std::vector<Entrant>& entrants, const Sandbox& sandbox, OpenDevice& device) {
  double spent = 0;
  for (std::size_t round = 1; round <= most_rounds; ++round) {
    double best = INFINITY;
    for (Entrant& entrant : entrants) {
      if (!entrant.is_in_race) continue;
      spent += entrant.times.emplace_back(time_once(entrant, sandbox, device));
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

std::optional<Error> try_to_run(const std::shared_ptr<OpenDevice>& device,
                                const Candidate& candidate) {
  Recording recording(device);
  const std::optional<Error> failure = try_to_record(recording, candidate);
  if (!failure) {
    recording.pass_on();
    return std::nullopt;
  }
  const Entrant again = enter_after(recording, failure, candidate);
  if (again.recording) again.recording->pass_on();
  return again.failure;
}

Verdict hold_trials(const std::shared_ptr<OpenDevice>& device, std::string_view title,
                    std::span<const Candidate> candidates, bool compares) {
  std::vector<Entrant> entrants;
  for (const Candidate& candidate : candidates) entrants.push_back(enter(device, candidate));

  std::vector<const Recording*> recordings;
  for (const Entrant& entrant : entrants) {
    if (entrant.recording) recordings.push_back(entrant.recording.get());
  }
  Verdict verdict;
  std::optional<Sandbox> sandbox;
  try {
    if (!recordings.empty()) sandbox.emplace(recordings, compares);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    verdict.was_short_of_memory = true;
    verdict.report = fmt::format("\n  there is no room to copy the buffers: {}", error.what());
  }
  if (sandbox) {
    warm_up(entrants, *sandbox, title, compares);
    // A checker's times say nothing.
    if (!device->is_checker()) race(entrants, *sandbox, *device);
  }

  verdict.ranking.resize(entrants.size());
  std::iota(verdict.ranking.begin(), verdict.ranking.end(), 0);
  std::ranges::sort(verdict.ranking, {}, [&](std::size_t index) {
    const Entrant& entrant = entrants[index];
    return std::tuple(entrant.failure.has_value(), !entrant.is_in_race,
                      entrant.times.empty() ? 0 : entrant.time(), index);
  });
  for (const std::size_t index : verdict.ranking) {
    const std::optional<Error>& failure = entrants[index].failure;
    verdict.report += line_of(entrants[index]);
    verdict.was_short_of_memory |= failure && failure->code() == ErrorCode::out_of_memory;
  }
  if (const std::optional<Error>& failure = entrants[verdict.ranking[0]].failure) {
    fail(failure->code(), "tuning {} on {}: no candidate can run{}", title, device->info.id,
         verdict.report);
  }
  return verdict;
}

}  // namespace cubist::runtime
