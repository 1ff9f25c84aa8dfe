#include "peer.hpp"

#include <boost/process/child.hpp>
#include <boost/process/io.hpp>
#include <boost/process/pipe.hpp>

#include <iostream>

namespace cubist::bench {

namespace process = boost::process;

struct Peer::Process {
  process::opstream requests;
  process::ipstream answers;
  process::child child;
};

Peer::Peer(std::vector<std::string> command) : process_(std::make_unique<Process>()) {
  command[0] = beside_program(command[0]);
  if (command[0].ends_with(".py")) command.insert(command.begin(), {"/usr/bin/env", "python3"});
  process_->child = process::child(command, (process::std_in < process_->requests),
                                   (process::std_out > process_->answers));
  std::getline(process_->answers, name_);
}

Peer::~Peer() = default;

Timer Peer::timer_for(const std::string& request) {
  const auto ask = [=, this] {
    std::pair<double, std::string> answer;
    process_->requests << request << '\n' << std::flush;
    process_->answers >> answer.first;
    if (!std::getline(process_->answers.ignore(), answer.second)) {
      throw std::runtime_error(name_ + " failed at " + request);
    }
    return answer;
  };
  return {[=] { return ask().first; }, ask().second};
}

}  // namespace cubist::bench
