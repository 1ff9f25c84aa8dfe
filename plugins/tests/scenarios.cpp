// scenarios GROUP [DEVICE...]: runs the group's scenarios on those devices, or on all.
// scenarios --here NAME DEVICE: runs one in this process.
#include "scenario.hpp"

#include <cubist/sdk/host_limits.hpp>

#include <fmt/format.h>
#include <sys/wait.h>

#include <map>

namespace cubist::scenarios {
namespace {

constexpr int skipped = 77;

bool passes(const Scenario& scenario, const std::string& device) {
  const std::string command =
      fmt::format("exec /proc/{}/exe --here {} {} 2>&1", getpid(), scenario.name, device);
  FILE* child = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor)
  require(child != nullptr);
  std::string output;
  for (int letter = 0; (letter = std::fgetc(child)) != EOF;) output += static_cast<char>(letter);
  const int status = pclose(child);
  const bool is_skipped = WIFEXITED(status) && WEXITSTATUS(status) == skipped;
  const bool has_passed = status == 0 && output.find(scenario.output) != std::string::npos;
  fmt::print("{} on {}: {}\n", scenario.name, device,
             has_passed   ? "passed"
             : is_skipped ? "skipped, as " + output
                          : fmt::format("FAILED with the status {:#x}\n{}", status, output));
  std::fflush(stdout);
  return has_passed || is_skipped;
}

int run(const std::vector<std::string>& words) {
  const std::map<std::string, std::span<const Scenario>> groups{
      {"exits", exits()}, {"limits", limits()}, {"leaks", leaks()}, {"settings", settings()}};
  if (words.at(0) == "--here") {
    for (const auto& [name, group] : groups) {
      const auto found = std::ranges::find(group, words.at(1), &Scenario::name);
      if (found == group.end()) continue;
      found->run(words.at(2));
      return 0;
    }
    return 2;
  }
  std::vector<std::string> devices(words.begin() + 1, words.end());
  if (devices.empty()) {
    for (const DeviceInfo& device : Device::list()) devices.push_back(device.id);
  }
  bool have_passed = !devices.empty();
  for (const std::string& device : devices) {
    for (const Scenario& scenario : groups.at(words[0])) {
      if (scenario.plugin != nullptr && !device.starts_with(scenario.plugin)) continue;
      have_passed &= passes(scenario, device);
    }
  }
  return have_passed ? 0 : 1;
}

}  // namespace

void require(bool holds, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u does not hold\n", where.file_name(), where.line());
  std::_Exit(1);
}

void skip(const char* reason) {
  std::fputs(reason, stderr);
  std::_Exit(skipped);
}

u64 process_status(const char* key) {
  return sdk::HostLimits::number_in("/proc/self/status", key).value();
}

}  // namespace cubist::scenarios

int main(int count, char** words) try {
  return cubist::scenarios::run({words + 1, words + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
