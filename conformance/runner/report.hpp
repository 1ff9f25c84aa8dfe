// The outcome of a run, and the files that tell of it.
#pragma once

#include "runner/cases.hpp"

namespace cubist::runner {

enum class Outcome { passed, failed, skipped, known_failure };

struct Result {
  std::string name;
  Mode mode = Mode::native;
  Outcome outcome = Outcome::failed;
  double seconds = 0;
  /// Why it did not pass, in a sentence.
  std::string reason;
  /// What a failure printed, and the command that repeats it.
  std::string output;
  std::string command;
  /// In ULP, by function and type.
  std::map<std::pair<std::string, std::string>, double> errors;
};

struct Report {
  /// As the suite describes it.
  Json device;
  std::vector<Result> results;
  double seconds = 0;

  std::size_t count(Outcome outcome) const;
  /// "3 passed, 1 failed, 0 skipped"
  std::string summary() const;
};

/// Valid UTF-8, with no control character but tabs and line ends.
std::string printable(const std::string& text);

std::string as_json(const Report& report);
std::string as_junit(const Report& report);
std::string as_html(const Report& report);

}  // namespace cubist::runner
