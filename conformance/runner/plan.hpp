// What a run will do.
#pragma once

#include "runner/cases.hpp"
#include "runner/conform.hpp"

namespace cubist::runner {

struct Job {
  Case what;
  Mode mode = Mode::native;
  double timeout_seconds = 0;
  /// The reason, if it is known to fail.
  std::optional<std::string> known_failure;
};

struct Plan {
  /// As the suite describes it.
  Json device;
  std::map<Mode, Command> commands;
  /// Those of one mode stand together, since a process has one mode.
  std::vector<Job> jobs;
  /// The shell command for the same device and settings, without a mode or a filter.
  std::string invocation;
};

/// All of the suite's. This needs no device.
std::vector<Case> list_cases(const Options& options);
/// By the stage and the filters.
std::vector<Case> chosen_cases(const std::vector<Case>& cases, const Options& options);

/// The plugin is loaded by a process of the suite alone, so it cannot take the runner down.
Plan make_plan(const Options& options);

/// As one word for a shell.
std::string shell_word(const std::string& text);

}  // namespace cubist::runner
