// What `print` and `Assert` write on the device, and how the host reads it.
#pragma once

#include <cubist/types.hpp>

#include <span>
#include <string>
#include <variant>

namespace cubist::ir {

/// A record is its message's number, and then its values, all as u32.
inline constexpr u32 max_record_words = 1022;

/// The page that a queue's kernels print to, in words.
namespace print_layout {

/// How many words the prints have asked for.
inline constexpr u32 used = 0;
inline constexpr u32 records = 1;
inline constexpr u32 size = 1U << 21;
/// Among the records. Any that starts by then fits.
inline constexpr u32 last_start = size - records - max_record_words;

}  // namespace print_layout

/// The slot for the first assertion that fails in one launch, in words.
namespace failure_layout {

inline constexpr u32 has_failed = 0;
inline constexpr u32 record = 1;

}  // namespace failure_layout

struct Message {
  struct DeviceValue {
    sdk::Type type;
    bool is_vector;

    bool operator==(const DeviceValue&) const = default;
  };
  using Argument = std::variant<DeviceValue, i64, u64, float, double, bool, std::string>;

  std::string format;
  std::vector<Argument> arguments;
  /// For an assertion, where it stands. Its record starts with the unit and the cube.
  std::string assertion;

  bool operator==(const Message&) const = default;
  /// Of its record, after the message's number.
  u32 word_count() const;
  /// What is wrong with it; empty if nothing is.
  std::string fault() const;
  std::string to_text(std::span<const u32> words) const;
};

}  // namespace cubist::ir
