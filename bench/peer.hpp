#pragma once

#include "workload.hpp"

namespace cubist::bench {

/// A peer, in a process of its own so that its libraries and threads are not Cubist's: see `serve`.
class Peer {
 public:
  /// Runs a program or a Python script in the benchmark's folder, with its arguments.
  explicit Peer(std::vector<std::string> command);
  ~Peer();

  /// Empty if it could not start.
  const std::string& name() const { return name_; }
  Timer timer_for(const std::string& request);

 private:
  struct Process;
  std::unique_ptr<Process> process_;
  std::string name_;
};

}  // namespace cubist::bench
