// A process of the suite.
#pragma once

#include "runtime/config/document.hpp"

#include <sys/types.h>

#include <utility>

namespace cubist::runner {

using runtime::Json;

struct Command {
  std::string suite_file;
  /// Added to the environment.
  std::map<std::string, std::string> variables;
  /// What CUBIST_CONFIG leads to.
  Json config;
};

class Descriptor {
 public:
  /// Throws the system's error if `number` is negative.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  operator int() const { return number_; }

 private:
  int number_;
};

/// For a status as waitpid gives it.
std::string ending_of(int status);

/// It dies with the thread that made it. A timeout may be infinite.
class Child {
 public:
  explicit Child(const Command& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Throws if it crashes, hangs or answers with an error, and is of no use after that.
  Json ask(const Json& request, double timeout_seconds);

  /// Throws unless it exits cleanly.
  void finish(double timeout_seconds);

  /// What it has printed since the last call; of a flood, the start and the end.
  std::string take_output();

 private:
  using Ends = std::pair<Descriptor, Descriptor>;
  Child(const Command& command, Ends socket, Ends output);

  /// The next line, or nothing once the process has ended. Throws when the time is up.
  std::optional<std::string> read_line(double timeout_seconds);
  void read_output();
  /// As " in cpu.launch"; empty if no thread is in a plugin.
  std::string open_calls() const;

  Descriptor socket_;
  Descriptor output_;
  Descriptor calls_;
  pid_t id_ = 0;
  /// As waitpid gives it.
  std::optional<int> status_;
  std::string printed_;
};

}  // namespace cubist::runner
