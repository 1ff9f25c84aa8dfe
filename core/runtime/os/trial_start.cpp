#include "runtime/os/trial_start.hpp"

#include "ir/fail.hpp"
#include "runtime/os/shared_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace cubist::runtime {
namespace {

constexpr std::chrono::seconds patience(60);

/// A sanitized plugin loads only in a sanitized program.
bool is_sanitized() { return dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr; }

/// If the program has loaded the file before Cubist did, the plugin may count on its set-up.
bool is_loaded_by_program(const std::string& file) {
  static std::mutex mutex;
  static auto* const known = new std::map<std::string, bool>;
  const std::scoped_lock lock(mutex);
  const auto [answer, is_new] = known->emplace(file, false);
  if (void* library = is_new ? dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr) {
    answer->second = true;
    dlclose(library);
  }
  return answer->second;
}

/// Gives 0 if it cannot.
pid_t spawn(std::vector<std::string> words, int output) {
  words.insert(words.begin(), installed_plugin_folder() / "cubist-start");
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? child : 0;
}

/// Nothing if the time ran out. The exit status would not do, as the program may ignore SIGCHLD.
std::optional<std::string> read_report(int input) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::string report;
  while (!report.ends_with(')')) {
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
    if (pollfd ready{input, POLLIN, 0}; poll(&ready, 1, 100) != 1) continue;
    char byte = 0;
    if (read(input, &byte, 1) != 1) break;
    report += byte;
  }
  return report;
}

void try_in_child(std::vector<std::string> words) {
  std::array<int, 2> ends{};
  if (is_sanitized() || is_loaded_by_program(words[0]) || pipe2(ends.data(), O_CLOEXEC) != 0)
    return;
  const pid_t child = spawn(std::move(words), ends[1]);
  close(ends[1]);
  const std::optional<std::string> report = read_report(ends[0]);
  close(ends[0]);
  if (child == 0) return;
  int status = 0;
  if (!report) kill(child, SIGKILL);
  // A stuck driver can hold even a killed process.
  while (waitpid(child, &status, report ? 0 : WNOHANG) < 0 && errno == EINTR) {
  }
  if (report && !report->ends_with('(')) return;
  fail(ErrorCode::plugin_failure,
       "as it started, it {}. Remove or replace the file; CUBIST_TRACE=abi shows its last call",
       !report               ? fmt::format("gave no answer in {} s", patience.count())
       : WIFSIGNALED(status) ? fmt::format("crashed ({})", strsignal(WTERMSIG(status)))
                             : "ended the process");
}

}  // namespace

void try_loading(const std::filesystem::path& file) {
  require_loadable(file);  // this gives better reasons
  try_in_child({absolute(file)});
}

void try_listing(const std::filesystem::path& file, std::span<const char* const> settings) {
  std::vector<std::string> words{file, "list"};
  for (const char* text : settings) {
    words.push_back(text != nullptr ? std::string("=") + text : "-");
  }
  try_in_child(std::move(words));
}

}  // namespace cubist::runtime
