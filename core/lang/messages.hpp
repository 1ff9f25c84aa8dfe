// What `print` and `Assert` write on the device, and how the host reads it.
#pragma once

#include "ir/kernel.hpp"

#include <span>
#include <variant>

namespace cubist::lang {

/// A device's log is an array of u32. A record is its message's number, and then its values.
namespace log_layout {

/// How many words the prints have asked for.
inline constexpr u32 used = 0;
inline constexpr u32 has_failed = 1;
/// The first assertion that fails has room of its own, so that prints cannot crowd it out.
inline constexpr u32 failure = 2;
inline constexpr u32 max_record = 1022;
inline constexpr u32 prints = failure + max_record;
inline constexpr u32 size = 1U << 21;
/// Among the prints. Any record that starts by then fits.
inline constexpr u32 last_start = size - prints - max_record;

}  // namespace log_layout

/// Follows the other arguments of a kernel that has messages, aligned to 8 bytes.
struct LogArgument {
  u64 address;
  /// The number, in this log, of the kernel's first message.
  u64 first_message;
};

struct Message {
  struct DeviceValue {
    ir::Type type;
    bool is_vector;
  };
  using Argument = std::variant<DeviceValue, i64, u64, float, double, bool, std::string>;

  std::string format;
  std::vector<Argument> arguments;
  /// For an assertion, where it stands. Its record starts with the unit and the cube.
  std::string assertion;
  /// Of its values.
  u32 word_count = 0;

  std::string to_text(std::span<const u32> words) const;
};

}  // namespace cubist::lang
