// CUBIST_PROFILE=FILE: a trace for Chrome or Perfetto, and a table, when the process exits.
#pragma once

#include <cubist/types.hpp>

#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace cubist::runtime {

class Profile {
 public:
  struct Span {
    std::string name;
    /// "kernel", "copy", "compile" or "load".
    std::string_view category;
    /// A queue or a thread.
    std::string track;
    double start, microseconds;
    u64 bytes = 0;
  };

  /// The process's own, or null. Throws `invalid_config` if its file cannot be written.
  static Profile* find();
  /// In microseconds.
  static double now();

  void add(Span span);
  /// For what this thread has done since then.
  void add_on_host(std::string name, std::string_view category, double start);

 private:
  struct Total {
    u64 count = 0;
    double microseconds = 0, least = 0, most = 0;
  };

  explicit Profile(std::string path);
  void write_trace();
  void print_table() const;

  const std::string path_;
  std::ofstream file_;
  std::mutex mutex_;
  std::vector<Span> spans_;
  u64 dropped_ = 0;
  /// By category and name.
  std::map<std::pair<std::string_view, std::string>, Total> totals_;
};

}  // namespace cubist::runtime
