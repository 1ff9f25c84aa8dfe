// CUBIST_TRACE: lines on the standard error. With `abi`, as each call into a plugin starts and
// ends.
#pragma once

#include <cubist/abi/plugin.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cubist::runtime::trace {

enum class Topic : std::uint8_t { abi, cache, tuning, schedule };

/// Throws `invalid_config` if the variable names something unknown.
bool is_on(Topic topic);
/// Prints a line if that topic is on.
void note(Topic topic, const std::string& text);

/// Hears of each call as it starts, and gets "" as it ends. It is set before any plugin is loaded.
extern void (*watcher)(std::string_view signature);

class Watched {
 public:
  explicit Watched(std::string_view signature) {
    if (watcher != nullptr) watcher(signature);
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() {
    if (watcher != nullptr) watcher("");
  }
};

struct Argument {
  /// Empty for one that the plugin fills.
  std::string before;
  std::function<std::string()> after;
};

Argument show(std::uint64_t number);
Argument show(const void* pointer);
Argument show(const char* text);
Argument show(cubist_settings settings);
Argument show(const cubist_target* target);
Argument show(const cubist_op_query* op);
Argument show(const cubist_kernel* kernel);
Argument show(const cubist_launch* launch);
Argument show(const cubist_sink* sink);
Argument show(std::uint64_t* result);
inline Argument show(const cubist_range* ranges) { return show(static_cast<const void*>(ranges)); }

template <class Item>
Argument show(Item* const* list) {
  return show(static_cast<const void*>(list));
}

template <class Handle>
Argument show(Handle** result) {
  return {.after = [result] { return show(*result).before; }};
}

/// Of one call.
class Lines {
 public:
  /// `signature` is as in "cpu.free(device, memory)".
  Lines(const std::string& signature, std::vector<Argument> arguments);

  void end(std::optional<std::uint32_t> result = {}) const;
  void end(const void* result) const { print_end(show(result).before); }

 private:
  void print_end(const std::string& result) const;

  std::string call_;
  std::vector<std::string> names_;
  std::vector<Argument> arguments_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace cubist::runtime::trace
