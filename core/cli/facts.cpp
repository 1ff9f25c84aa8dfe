#include "facts.hpp"

#include "ir/fail.hpp"
#include "runner/child.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <regex>
#include <sstream>

namespace cubist::cli {
namespace {

namespace fs = std::filesystem;

/// What a program prints on one stream.
class Capture {
 public:
  int descriptor() const { return memory_; }
  std::string text() const {
    return runtime::read_file(fmt::format("/proc/self/fd/{}", descriptor()), ErrorCode::internal,
                              UINT64_MAX);
  }

 private:
  runner::Descriptor memory_{memfd_create("output", MFD_CLOEXEC)};
};

/// Runs the first of the programs that there is, and gives its status as waitpid does.
int run(const std::vector<std::string>& programs, std::vector<std::string> arguments,
        const Capture& output, const Capture& errors) {
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, there would be no status
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  std::vector<char*> pointers{nullptr};
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  pid_t child = 0;
  int fault = 0;
  for (std::string program : programs) {
    pointers[0] = program.data();
    fault = posix_spawnp(&child, program.c_str(), &actions, nullptr, pointers.data(), environ);
    if (fault == 0) break;
  }
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) {
    fail(ErrorCode::unsupported,
         "{} cannot be started: {}. Install clang-query 19 or later (Debian has it in "
         "clang-tools-19), or set CUBIST_CLANG_QUERY to its path",
         programs[0], std::strerror(fault));
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::vector<std::string> names_of_clang_query() {
  if (const auto chosen = runtime::environment("CUBIST_CLANG_QUERY")) return {*chosen};
  return {"clang-query-19", "clang-query-20", "clang-query-21", "clang-query-22", "clang-query"};
}

std::vector<Fact> parse(const std::string& output) {
  const std::regex binding(R"re((.*?):(\d+):(\d+):(\{.*\}:)? note: "(.*)" binds here)re");
  std::vector<Fact> facts;
  std::istringstream lines(output);
  std::smatch parts;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("Match #")) facts.emplace_back();
    if (facts.empty() || !line.ends_with("binds here")) continue;
    if (!std::regex_match(line, parts, binding)) continue;
    facts.back().nodes[parts[5]] = {fs::path(parts.str(1)).lexically_normal(),
                                    static_cast<u32>(std::stoul(parts[2])),
                                    static_cast<u32>(std::stoul(parts[3])), parts[4]};
  }
  return facts;
}

}  // namespace

std::vector<Fact> facts_of(const std::string& file, const std::vector<std::string>& flags) {
  runtime::read_file(file, ErrorCode::invalid_argument, runtime::max_ir_bytes);
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path data = bin / CUBIST_DATA_FROM_BIN;
  // The matchers pass over system headers, and Cubist's own count as such.
  std::vector<std::string> arguments{"-f",
                                     data / "check.query",
                                     fs::absolute(file),
                                     "--",
                                     "-xc++",
                                     "-std=c++20",
                                     "--system-header-prefix=cubist/"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  // A build tree has no include folder, but a list of those in the sources.
  const fs::path includes = data / "includes.txt";
  std::istringstream folders(fs::exists(includes)
                                 ? runtime::read_file(includes, ErrorCode::internal, UINT64_MAX)
                                 : (bin / CUBIST_INCLUDE_FROM_BIN).string());
  for (std::string folder; std::getline(folders, folder);) arguments.push_back("-I" + folder);
  arguments.insert(arguments.end(), {"-w", "-fno-caret-diagnostics", "-fno-color-diagnostics",
                                     "-fdiagnostics-print-source-range-info"});

  const Capture output, errors;
  const int status = run(names_of_clang_query(), arguments, output, errors);
  const std::string text = output.text(), complaints = errors.text();
  // It goes on with what it could parse, and would then miss mistakes.
  if (complaints.find("error: ") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{}{} does not compile with Clang; give its flags after --",
         complaints, file);
  }
  if (status != 0) {
    constexpr std::size_t most_shown = 1000;
    fail(ErrorCode::unsupported, "{}{}clang-query failed on {}: {}. It must be version 19 or later",
         text.substr(0, most_shown), complaints, file, runner::ending_of(status));
  }
  return parse(text);
}

}  // namespace cubist::cli
