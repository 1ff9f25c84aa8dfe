#pragma once

#include <fcntl.h>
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
  // Under an emulator, another process would find the emulator at /proc/PID/exe.
  static const int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  const std::string command =
      fmt::format("{} /proc/{}/fd/{} {} 2>&1", variables, getpid(), program, arguments);
  FILE* child = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (child == nullptr) return {false, "no process could be started"};
  std::string output;
  for (int letter = 0; (letter = std::fgetc(child)) != EOF;) output += static_cast<char>(letter);
  return {pclose(child) == 0, output};
}

}  // namespace cubist::conformance
