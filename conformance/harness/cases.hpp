// The cases of this program, behind an interface that is the same for both versions of Catch2.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cubist::testing {

struct CaseInfo {
  std::string name;
  /// In lower case, without brackets.
  std::vector<std::string> tags;
  bool is_hidden = false;
};

/// What cases have said besides their checks.
struct Notes {
  std::vector<std::string> skips;
  /// The largest, in ULP, by function and type.
  std::map<std::pair<std::string, std::string>, double> errors;
};

/// All since the last call.
Notes take_notes();

struct Checks {
  std::size_t passed = 0;
  std::size_t failed = 0;
};

// These need a Catch2 session.
std::vector<CaseInfo> list_cases();
/// The name of the case that is running.
const std::string& current_case();
/// Failures are described on standard output.
Checks run_case(const std::string& name);

/// Answers the requests of `cubist conform` until it has no more. See runner/protocol.hpp.
void serve();

}  // namespace cubist::testing
