// Finds a Break() or a Continue() that stands in a plain loop inside its device loop.
#pragma once

#include <cubist/lang/trace.hpp>

#include <optional>
#include <vector>

namespace cubist::lang::detail {

/// A plain loop makes no call of its own, but it shows in the calls of its body: the same stack
/// comes twice, or the places in the source run backwards.
class PlainLoops {
 public:
  /// The place of a call into the language.
  void note(Where where) {
    if (!open_.empty()) trail_.push_back(where);
  }
  /// What the last call made may keep its place, and pass it again from anywhere.
  void distrust_last();

  void open_device_loop(Where where);
  /// An exit from the innermost device loop.
  void note_exit(Where where);
  /// Gives one of the loop's exits that stands in a plain loop, if any does.
  std::optional<Where> close_device_loop();

 private:
  struct Exit {
    Where where;
    /// How long the trail was.
    std::size_t time = 0;
    std::vector<void*> stack;
  };
  struct DeviceLoop {
    Where where;
    std::size_t start = 0;
    std::vector<Exit> exits;
    std::optional<Where> repeated_exit;
    /// Its function has been called again inside it, so the order of the places says nothing.
    bool is_reentered = false;
  };

  bool is_jumped_over(const Exit& exit, const DeviceLoop& loop) const;

  std::vector<DeviceLoop> open_;
  std::vector<Where> trail_, distrusted_;
};

}  // namespace cubist::lang::detail
