// How much of this machine the process may use. In a container, that is less than there is, and the
// system kills a process that takes more memory.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace cubist::sdk {

/// The limits of the process's control groups, of version 1 or 2, and of all the groups around
/// them.
class HostLimits {
 public:
  /// `root` is the folder that holds `proc` and the mounts.
  explicit HostLimits(const std::string& root = "")
      : memory_groups_(groups_of(root, "memory")), cpu_groups_(groups_of(root, "cpu")) {
    for (Group& group : memory_groups_) group.limit = memory_limit(group);
    std::erase_if(memory_groups_,
                  [](const Group& group) { return group.limit >= physical_bytes(); });
  }

  std::uint64_t memory_bytes() const {
    std::uint64_t least = physical_bytes();
    for (const Group& group : memory_groups_) least = std::min(least, group.limit);
    return least;
  }

  /// Whether no limit is passed if the process touches so many more bytes.
  bool has_room_for(std::uint64_t bytes) const {
    return std::ranges::all_of(memory_groups_, [&](const Group& group) {
      const std::uint64_t used =
          group.number(group.is_unified ? "memory.current" : "memory.usage_in_bytes").value_or(0);
      if (used + bytes <= group.limit) return true;
      // The system drops cached files before it kills.
      const std::string prefix = group.is_unified ? "" : "total_";
      return used + bytes <= group.limit +
                                 group.number("memory.stat", prefix + "active_file").value_or(0) +
                                 group.number("memory.stat", prefix + "inactive_file").value_or(0);
    });
  }

  /// The cores that the process may run on, or fewer if that is all the time it gets.
  std::uint32_t core_count() const {
    return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(quota(), 1, allowed_cores()));
  }

  /// In cores, rounded up; the largest number where there is none.
  std::uint64_t quota() const {
    std::uint64_t least = UINT64_MAX;
    for (const Group& group : cpu_groups_) {
      const auto time = group.number(group.is_unified ? "cpu.max" : "cpu.cfs_quota_us");
      if (!time) continue;
      const auto period = group.is_unified ? group.number("cpu.max", std::to_string(*time))
                                           : group.number("cpu.cfs_period_us");
      if (period > 0U) least = std::min(least, (*time + *period - 1) / *period);
    }
    return least;
  }

  /// The number that starts a file, or that follows the word `key` in it.
  static std::optional<std::uint64_t> number_in(const std::string& path,
                                                std::string_view key = {}) {
    std::ifstream file = open(path);
    std::string word;
    while (!key.empty() && file >> word && word != key) {
    }
    std::uint64_t number = 0;
    if (!(file >> word)) return std::nullopt;
    const auto result = std::from_chars(word.data(), word.data() + word.size(), number);
    return result.ec == std::errc() ? std::optional(number) : std::nullopt;
  }

 private:
  struct Group {
    std::string folder;
    bool is_unified;
    std::uint64_t limit = UINT64_MAX;

    std::optional<std::uint64_t> number(const char* file, std::string_view key = {}) const {
      return number_in(folder + "/" + file, key);
    }
  };

  static std::ifstream open(const std::string& path) {
    std::ifstream file;
    file.imbue(std::locale::classic());
    file.open(path);
    return file;
  }

  static std::vector<std::string> split(const std::string& text, char separator) {
    std::istringstream stream(text);
    std::vector<std::string> parts;
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
  }

  static bool lists(const std::string& names, std::string_view name) {
    return std::ranges::count(split(names, ','), name) != 0;
  }

  /// mountinfo writes a blank as \040.
  static std::string unescaped(std::string path) {
    for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at) {
      unsigned code = 0;
      std::from_chars(&path[at + 1], &path[std::min(at + 4, path.size())], code, 8);
      path.replace(at, 4, 1, static_cast<char>(code));
    }
    return path;
  }

  static std::vector<Group> groups_of(const std::string& root, std::string_view controller) {
    // A line is `number:controllers:path`. Version 2 has what no line of version 1 names.
    std::string path;
    bool is_unified = true;
    std::ifstream memberships = open(root + "/proc/self/cgroup");
    for (std::string line; is_unified && std::getline(memberships, line);) {
      const std::size_t first = line.find(':') + 1, second = line.find(':', first);
      if (second == std::string::npos) continue;
      is_unified = !lists(line.substr(first, second - first), controller);
      if (!is_unified || first == second) path = line.substr(second + 1);
    }

    std::vector<Group> groups;
    std::ifstream mounts = open(root + "/proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
      if (line.find(is_unified ? " - cgroup2 " : " - cgroup ") == std::string::npos) continue;
      const std::vector<std::string> fields = split(line, ' ');
      if (fields.size() < 5 || (!is_unified && !lists(fields.back(), controller))) continue;
      // A container mounts only its own part of the tree.
      const std::string top = fields[3] == "/" ? "" : unescaped(fields[3]);
      if (!(path + "/").starts_with(top + "/") || path.starts_with("/..")) continue;
      const std::string mount = root + unescaped(fields[4]);
      for (std::string below = path.substr(top.size()); below.size() > 1;
           below.erase(below.rfind('/'))) {
        groups.push_back({mount + below, is_unified});
      }
      groups.push_back({mount, is_unified});
    }
    return groups;
  }

  static std::uint64_t memory_limit(const Group& group) {
    if (group.is_unified) return group.number("memory.max").value_or(UINT64_MAX);
    // The second also covers the groups that are out of sight.
    return std::min(group.number("memory.limit_in_bytes").value_or(UINT64_MAX),
                    group.number("memory.stat", "hierarchical_memory_limit").value_or(UINT64_MAX));
  }

  static std::uint64_t physical_bytes() {
    return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
  }

  static std::uint64_t allowed_cores() {
    cpu_set_t cores;
    const bool is_known = sched_getaffinity(getpid(), sizeof cores, &cores) == 0;
    return static_cast<std::uint64_t>(is_known ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN));
  }

  std::vector<Group> memory_groups_, cpu_groups_;
};

}  // namespace cubist::sdk
