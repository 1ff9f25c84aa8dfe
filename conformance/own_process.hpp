#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace cubist::conformance {

struct Ending {
  bool succeeded;
  std::string output;
};

/// Runs the suite's program again. The texts are a shell's words, and hold nothing of a user's.
inline Ending run_in_process(std::string_view arguments, std::string_view variables = "") {
  const std::string command =
      fmt::format("{} /proc/{}/exe {} 2>&1", variables, getpid(), arguments);
  FILE* child = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (child == nullptr) return {false, "no process could be started"};
  std::string output;
  for (int letter = 0; (letter = std::fgetc(child)) != EOF;) output += static_cast<char>(letter);
  return {pclose(child) == 0, output};
}

}  // namespace cubist::conformance
