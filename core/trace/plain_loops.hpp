// Finds a Break() or a Continue() that stands in a plain loop inside its device loop.
#pragma once

#include <cubist/trace/site.hpp>

#include <optional>
#include <vector>

namespace cubist::detail::trace {

/// A plain loop makes no call of its own, but it shows in the calls of its body: the same stack
/// comes twice, or the places in the source run backwards.
class PlainLoops {
 public:
  /// The place of a call into the language.
  void note(Site where) {
    if (!open_.empty()) trail_.push_back(where);
  }
  /// What the last call made may keep its place, and pass it again from anywhere.
  void distrust_last();

  void open_device_loop(Site where);
  /// An exit from the innermost device loop.
  void note_exit(Site where);
  /// Gives one of the loop's exits that stands in a plain loop, if any does.
  std::optional<Site> close_device_loop();

 private:
  struct Exit {
    Site where;
    /// How long the trail was.
    std::size_t time = 0;
    std::vector<void*> stack;
  };
  struct DeviceLoop {
    Site where;
    std::size_t start = 0;
    std::vector<Exit> exits;
    std::optional<Site> repeated_exit;
    /// Its function has been called again inside it, so the order of the places says nothing.
    bool is_reentered = false;
  };

  bool is_jumped_over(const Exit& exit, const DeviceLoop& loop) const;

  std::vector<DeviceLoop> open_;
  std::vector<Site> trail_, distrusted_;
};

}  // namespace cubist::detail::trace
