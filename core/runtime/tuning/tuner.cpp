#include "runtime/tuning/tuner.hpp"

#include "ir/fail.hpp"
#include "runtime/launch/precompiler.hpp"
#include "runtime/os/shelter.hpp"
#include "runtime/tuning/trials.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace cubist::runtime {
namespace {

void require_names(std::string_view title, std::span<const Candidate> candidates) {
  std::set<std::string_view> names;
  for (const Candidate& candidate : candidates) {
    if (candidate.run && names.insert(candidate.name).second) continue;
    fail(ErrorCode::invalid_argument,
         "tuning {}: the candidate \"{}\" {}; give each a name of its own and a function", title,
         candidate.name, candidate.run ? "is there twice" : "has no function");
  }
  if (names.empty())
    fail(ErrorCode::invalid_argument, "tuning {}: give at least one candidate", title);
}

/// Which of them is run is not known yet, and some may not compile.
void compile_all(OpenDevice& device, std::span<const Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    try {
      Scope::of(device).precompiler->add_optional(candidate.run);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost) throw;
    }
  }
}

std::string title_of(std::string_view name, std::span<const u64> key) {
  return fmt::format("{} [{}]", name, fmt::join(key, ", "));
}

std::vector<std::size_t> as_listed(std::span<const Candidate> candidates) {
  std::vector<std::size_t> ranking(candidates.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  return ranking;
}

/// The winner, and then the others as its report lists them.
std::vector<std::size_t> ranking_in(const CacheEntry& stored,
                                    std::span<const Candidate> candidates) {
  std::vector<std::size_t> ranking = as_listed(candidates);
  std::ranges::sort(ranking, {}, [&](std::size_t index) {
    const std::string& name = candidates[index].name;
    return std::tuple(name != stored.value, stored.extra.find(fmt::format("\n  {}: ", name)),
                      index);
  });
  return ranking;
}

/// One key stands for many sizes, so the winner may not be able to run this one.
std::size_t run_first_able(const std::shared_ptr<OpenDevice>& device, std::string_view name,
                           std::span<const u64> key, std::span<const Candidate> candidates,
                           const std::vector<std::size_t>& ranking) {
  std::optional<ErrorCode> code;
  std::string report;
  for (const std::size_t index : ranking) {
    const std::optional<Error> failure = try_to_run(device, candidates[index]);
    if (!failure) return index;
    const std::string line =
        fmt::format("\n  {}: dropped: {}", candidates[index].name, failure->what());
    trace::note(trace::Topic::tuning, fmt::format("{} on {}, for this call:{}", title_of(name, key),
                                                  device->info.id, line));
    code = code.value_or(failure->code());
    report += line;
  }
  fail(*code, "tuning {} on {}: no candidate can run{}", title_of(name, key), device->info.id,
       report);
}

}  // namespace

std::size_t Tuner::run(const std::shared_ptr<OpenDevice>& device, std::string_view name,
                       std::span<const u64> key, std::span<const Candidate> candidates) {
  if (Scope::of(*device).precompiler != nullptr) {
    compile_all(*device, candidates);
    return 0;
  }
  if (candidates.size() == 1 && candidates[0].run) {
    candidates[0].run();
    return 0;
  }
  // Stored results are found by this text, so it must stay as it is.
  std::string question = fmt::format("{}\n{}", name, fmt::join(key, " "));
  for (const Candidate& candidate : candidates) question.append("\n").append(candidate.name);

  std::unique_lock lock(mutex_);
  const auto [known, is_new] = rankings_.try_emplace(question);
  const Ranking ranking = known->second;
  lock.unlock();
  if (!ranking.empty()) return run_first_able(device, name, key, candidates, ranking);
  try {
    require_names(title_of(name, key), candidates);
    // Rather than wait for another thread's trials, this call takes the candidates as they come.
    if (!is_new) return run_first_able(device, name, key, candidates, as_listed(candidates));
    return settle(device, question, name, key, candidates);
  } catch (...) {
    lock.lock();
    if (is_new && rankings_.at(question).empty()) rankings_.erase(question);
    throw;
  }
}

void Tuner::remember(const std::string& question, const Ranking& ranking) {
  const std::scoped_lock lock(mutex_);
  rankings_[question] = ranking;
}

std::size_t Tuner::settle(const std::shared_ptr<OpenDevice>& device, const std::string& question,
                          std::string_view name, std::span<const u64> key,
                          std::span<const Candidate> candidates) {
  const DeviceInfo& info = device->info;
  CacheEntry entry{
      .key = digest_of(fmt::format("tuning\n{}\n{}\n{}\n{}\n{}", info.plugin, info.name,
                                   info.target, info.compute_units, question)),
      .kind = "tuning",
      .name = title_of(name, key),
      .device = info.name};
  DiskCache* const disk = device->is_checker() ? nullptr : device->disk_cache();
  const auto find = [&] { return disk->find(entry.key); };
  if (const auto stored =
          disk != nullptr && !checks_results_ ? sheltered("tuning", find) : std::nullopt) {
    const Ranking ranking = ranking_in(*stored, candidates);
    // It may have been tuned with other limits, or by another version.
    if (candidates[ranking[0]].name == stored->value &&
        !try_to_run(device, candidates[ranking[0]])) {
      remember(question, ranking);
      return ranking[0];
    }
  }

  const Ranking ranking = sheltered("tuning", [&] {
    const Verdict verdict = hold_trials(device, entry.name, candidates, checks_results_);
    entry.value = candidates[verdict.ranking[0]].name;
    entry.extra = verdict.report;
    trace::note(trace::Topic::tuning,
                fmt::format("{} on {}: {} wins{}", entry.name, info.id, entry.value, entry.extra));
    if (disk != nullptr && !verdict.was_short_of_memory) disk->keep(entry);
    return verdict.ranking;
  });
  remember(question, ranking);
  return run_first_able(device, name, key, candidates, ranking);
}

}  // namespace cubist::runtime
