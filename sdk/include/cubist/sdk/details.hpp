// Carries a struct of the plugin's own from where it describes a target to `supports` and
// `compile`. It travels as the target's `details`, so every field is part of the disk cache's key.
#pragma once

#include <cubist/abi/plugin.h>

#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <type_traits>

namespace cubist::sdk {

/// It has no padding, which would give equal values different keys. It must hold no pointer either.
template <class Struct>
concept PlainDetails = std::has_unique_object_representations_v<Struct>;

/// For a target's `details`. `tail` is for text of any length, such as a compiler's flags.
template <PlainDetails Struct>
std::string to_details(const Struct& fields, std::string_view tail = {}) {
  std::string details;
  for (const unsigned byte : std::bit_cast<std::array<unsigned char, sizeof fields>>(fields)) {
    details += {static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
  }
  return details.append(tail);
}

/// The target's `details` must have come from `to_details` of the same type.
template <PlainDetails Struct>
Struct details_of(const cubist_target& target) {
  std::array<unsigned char, sizeof(Struct)> bytes{};
  const char* letters = target.details;
  for (unsigned char& byte : bytes) {
    byte = static_cast<unsigned char>((letters[0] - 'a') * 16 + (letters[1] - 'a'));
    letters += 2;
  }
  return std::bit_cast<Struct>(bytes);
}

template <PlainDetails Struct>
const char* tail_of_details(const cubist_target& target) {
  return target.details + 2 * sizeof(Struct);
}

}  // namespace cubist::sdk
