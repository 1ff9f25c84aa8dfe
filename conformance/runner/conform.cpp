#include "runner/conform.hpp"

#include "ir/fail.hpp"
#include "ir/kernel.hpp"
#include "runner/plan.hpp"
#include "runner/report.hpp"

#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <future>

namespace cubist::runner {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::size_t core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&cores));
}

/// Only a feature that the device does not declare, in that mode, excuses a case.
bool is_excuse(const std::string& reason, const Json& reply) {
  const std::set<std::string> declared = reply.at("features");
  return std::ranges::any_of(ir::feature_names, [&](const auto& feature) {
    return !declared.contains(std::string(feature.first)) &&
           reason.find(feature.first) != std::string::npos;
  });
}

void judge(const Json& reply, Result& result) {
  for (const Json& error : reply.at("errors")) result.errors[{error[0], error[1]}] = error[2];
  const std::vector<std::string> skips = reply.at("skips");
  const auto unexcused =
      std::ranges::find_if(skips, [&](const auto& reason) { return !is_excuse(reason, reply); });
  if (reply.at("failed") != 0) {
    result.reason = fmt::format("{} of its checks failed", reply.at("failed").dump());
  } else if (unexcused != skips.end()) {
    result.reason = "it skipped, but not for a feature that the device lacks: " + *unexcused;
  } else if (!skips.empty()) {
    result.outcome = Outcome::skipped;
    result.reason = skips.front();
  } else if (reply.at("passed") == 0) {
    result.reason = "it checked nothing";
  } else {
    result.outcome = Outcome::passed;
  }
}

void apply_known_failure(const std::string& reason, Result& result) {
  if (result.outcome == Outcome::failed) {
    result.outcome = Outcome::known_failure;
    result.reason = "known to fail: " + reason;
  } else if (result.outcome == Outcome::passed) {
    result.outcome = Outcome::failed;
    result.reason = "it passed, but is listed as a known failure; remove the entry: " + reason;
  }
}

/// Hands out the jobs, gathers the results, and shows both.
class Progress {
 public:
  explicit Progress(const Plan& plan) : jobs_(plan.jobs), results_(jobs_.size()) {}

  /// Null once there are no more.
  const Job* next() {
    const std::scoped_lock lock(mutex_);
    return started_ < jobs_.size() ? &jobs_[started_++] : nullptr;
  }

  /// `job` is null for a failure between cases.
  void add(const Job* job, const Result& result) {
    const std::scoped_lock lock(mutex_);
    (job != nullptr ? results_[static_cast<std::size_t>(job - jobs_.data())]
                    : results_.emplace_back()) = result;
    finished_ += job != nullptr ? 1 : 0;
    show(result);
  }

  std::vector<Result> finish() {
    fmt::print("{}", clear_line_);
    return std::move(results_);
  }

 private:
  void show(const Result& result) {
    constexpr double log_interval = 5;
    const std::string name = fmt::format("{} ({})", result.name, to_string(result.mode));
    std::string text;
    if (result.outcome == Outcome::failed) {
      text = fmt::format("FAILED {}: {}\n{}To repeat: {}\n\n", name, result.reason, result.output,
                         result.command);
    } else if (result.outcome != Outcome::passed) {
      text = fmt::format("{}{}: {}\n", result.outcome == Outcome::skipped ? "skipped " : "", name,
                         result.reason);
    }
    // A terminal keeps one line up to date, and a log gains one now and then.
    if (is_terminal_ || seconds_since(last_shown_) >= log_interval) {
      text +=
          fmt::format("[{}/{}] {:.64}{}", finished_, jobs_.size(), name, is_terminal_ ? "" : "\n");
      last_shown_ = Clock::now();
    }
    fmt::print("{}{}", clear_line_, printable(text));
    std::fflush(stdout);
  }

  const std::vector<Job>& jobs_;
  const bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  const std::string_view clear_line_ = is_terminal_ ? "\r\x1b[K" : "";
  std::mutex mutex_;
  std::vector<Result> results_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  Clock::time_point last_shown_ = Clock::now();
};

/// Runs jobs in one process for as long as they pass and have the same mode.
class Worker {
 public:
  Worker(const Plan& plan, Progress& progress) : plan_(plan), progress_(progress) {}

  void work() {
    for (const Job* job = nullptr; (job = progress_.next()) != nullptr; last_ = job) {
      if (child_ && last_->mode != job->mode) retire();
      if (!child_) child_.emplace(plan_.commands.at(job->mode));
      progress_.add(job, run(*job));
    }
    if (child_) retire();
  }

 private:
  Result run(const Job& job) {
    Result result{.name = job.what.name, .mode = job.mode};
    const bool ends_process = job.what.tags.contains("exit");
    const auto start = Clock::now();
    try {
      const Json request{{"ask", "run"}, {"name", job.what.name}};
      judge(child_->ask(request, job.timeout_seconds), result);
      if (ends_process) child_->finish(job.timeout_seconds);
    } catch (const std::exception& error) {
      result.outcome = Outcome::failed;
      result.reason = error.what();
    }
    result.seconds = seconds_since(start);
    const std::string output = child_->take_output();
    if (result.outcome == Outcome::failed) result.output = output;
    // After a failure it may have lost its device, or been corrupted.
    if (result.outcome == Outcome::failed || ends_process) child_.reset();
    if (job.known_failure) apply_known_failure(*job.known_failure, result);
    if (result.outcome == Outcome::failed) result.command = command_for(job);
    return result;
  }

  void retire() {
    try {
      child_->finish(last_->timeout_seconds);
    } catch (const Error& error) {
      progress_.add(nullptr, {.name = "the exit after " + last_->what.name,
                              .mode = last_->mode,
                              .reason = error.what(),
                              .output = child_->take_output(),
                              .command = command_for(*last_)});
    }
    child_.reset();
  }

  std::string command_for(const Job& job) const {
    return fmt::format("{} --mode {} {}{}", plan_.invocation, to_string(job.mode),
                       job.what.name.starts_with('-') ? "-- " : "", shell_word(job.what.name));
  }

  const Plan& plan_;
  Progress& progress_;
  std::optional<Child> child_;
  const Job* last_ = nullptr;
};

Report run(const Plan& plan, std::size_t worker_count) {
  const auto start = Clock::now();
  Progress progress(plan);
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(worker_count, plan.jobs.size())) {
    workers.push_back(std::async(std::launch::async, [&] { Worker(plan, progress).work(); }));
  }
  for (std::future<void>& worker : workers) worker.get();
  return {plan.device, progress.finish(), seconds_since(start)};
}

void write_file(const std::string& path, const std::string& text) {
  if (path.empty() || std::ofstream(path, std::ios::binary) << text << std::flush) return;
  fail(ErrorCode::invalid_argument, "{}: it cannot be written ({}); name a writable file", path,
       std::generic_category().message(errno));
}

void list(const Options& options) {
  const std::vector<Case> cases = list_cases(options);
  const bool is_all = options.filters.empty() && options.stage.empty();
  for (const Case& one : is_all ? cases : chosen_cases(cases, options)) {
    std::string tags;
    for (const std::string& tag : one.tags) tags += fmt::format("[{}]", tag);
    fmt::print("{}  {}{}\n", one.name, tags, one.is_hidden ? "  hidden" : "");
  }
}

}  // namespace

void conform(const Options& options) {
  if (options.only_lists) return list(options);
  // Now, so that a bad path costs no run, and an old report is never taken for this one's.
  for (const auto& path : {options.json_file, options.junit_file, options.html_file}) {
    write_file(path, "");
  }
  const Plan plan = make_plan(options);
  const std::string id = printable(plan.device.at("id"));
  fmt::print("{} ({}): {} to run\n", id, printable(plan.device.at("name")), plan.jobs.size());
  std::fflush(stdout);

  const Report report = run(plan, options.jobs != 0 ? options.jobs : core_count());
  fmt::print("{} in {:.1f} s\n", report.summary(), report.seconds);
  write_file(options.json_file, as_json(report));
  write_file(options.junit_file, as_junit(report));
  write_file(options.html_file, as_html(report));
  if (report.count(Outcome::failed) != 0) fail(ErrorCode::plugin_failure, "{} failed", id);
  if (report.count(Outcome::skipped) == report.results.size()) {
    fail(ErrorCode::invalid_argument, "nothing ran; choose other filters or modes");
  }
}

}  // namespace cubist::runner
