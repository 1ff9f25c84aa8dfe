// What the flaky plugin shares with its test. It passes each call on to another plugin.
#pragma once

#include <cubist/abi/plugin.h>

#include <atomic>

struct Flakiness {
  /// The file of the other plugin.
  const char* sound_plugin = nullptr;
  /// Among the calls that can fail, the one of this number does, with this status.
  std::atomic<int> calls_to_go = 0;
  cubist_status status = CUBIST_OK;

  std::atomic<int> live_handles = 0;
  /// Those that did more than to release something.
  std::atomic<int> calls_after_loss = 0;
  std::atomic<bool> is_lost = false;
};

inline constexpr const char* flaky_message = "the flaky plugin was told to fail";
