#include "runtime/tuner.hpp"

#include "ir/fail.hpp"
#include "runtime/kernels.hpp"
#include "runtime/trials.hpp"

#include <algorithm>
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

}  // namespace

std::optional<std::size_t> Tuner::known(const std::string& question) {
  const std::scoped_lock lock(mutex_);
  const auto found = winners_.find(question);
  return found != winners_.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t Tuner::run(const std::shared_ptr<OpenDevice>& device, std::string_view name,
                       std::span<const u64> key, std::span<const Candidate> candidates) {
  if (Scope::of(*device).precompiler != nullptr) {
    compile_all(*device, candidates);
    return 0;
  }
  // Stored results are found by this text, so it must stay as it is.
  std::string question = fmt::format("{}\n{}", name, fmt::join(key, " "));
  for (const Candidate& candidate : candidates) question.append("\n").append(candidate.name);
  std::optional<std::size_t> winner = known(question);
  if (!winner) winner = choose(device, question, name, key, candidates);
  candidates[*winner].run();
  return *winner;
}

std::size_t Tuner::choose(const std::shared_ptr<OpenDevice>& device, const std::string& question,
                          std::string_view name, std::span<const u64> key,
                          std::span<const Candidate> candidates) {
  const std::scoped_lock one_at_a_time(trials_mutex_);
  if (const auto winner = known(question)) return *winner;
  const auto remember = [&](std::size_t winner) {
    const std::scoped_lock lock(mutex_);
    return winners_[question] = winner;
  };
  const DeviceInfo& info = device->info;
  CacheEntry entry{
      .key = digest_of(fmt::format("tuning\n{}\n{}\n{}\n{}\n{}", info.plugin, info.name,
                                   info.target, info.compute_units, question)),
      .kind = "tuning",
      .name = fmt::format("{} [{}]", name, fmt::join(key, ", ")),
      .device = info.name};
  require_names(entry.name, candidates);
  if (candidates.size() == 1) return remember(0);

  DiskCache* const disk = device->is_checker() ? nullptr : device->disk_cache();
  if (const auto stored =
          disk != nullptr && !checks_results_ ? disk->find(entry.key) : std::nullopt) {
    const auto found = std::ranges::find(candidates, stored->value, &Candidate::name);
    // It may have been tuned with other limits, or by another version.
    if (found != candidates.end() && can_run(device, *found)) {
      return remember(static_cast<std::size_t>(found - candidates.begin()));
    }
  }

  const Verdict verdict = hold_trials(device, entry.name, candidates, checks_results_);
  entry.value = candidates[verdict.winner].name;
  entry.extra = verdict.report;
  trace::note(trace::Topic::tuning,
              fmt::format("{} on {}: {} wins{}", entry.name, info.id, entry.value, entry.extra));
  if (disk != nullptr && !verdict.was_short_of_memory) disk->keep(entry);
  return remember(verdict.winner);
}

}  // namespace cubist::runtime
