// Transfers through a buffer that both the host and the device can reach. While the device copies
// through one half of it, the host works on the other.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace cubist::sdk {

inline constexpr std::uint64_t staging_bytes = 8 << 20;

/// What one copy on the device moves.
struct StagedPart {
  std::size_t half;
  /// In the staging buffer.
  std::uint64_t place;
  /// In the whole transfer.
  std::uint64_t offset;
  /// 0 past the end.
  std::uint64_t bytes;

  StagedPart(std::uint64_t number, std::uint64_t total)
      : half(number % 2),
        place(half * (staging_bytes / 2)),
        offset(std::min(number * (staging_bytes / 2), total)),
        bytes(std::min(staging_bytes / 2, total - offset)) {}
};

// `start(part)` starts a copy on the device, and `finish(half)` waits for the last through that
// half.

template <class Start, class Finish>
void stage_to_device(std::byte* staging, const std::byte* from, std::uint64_t bytes,
                     const Start& start, const Finish& finish) {
  for (std::uint64_t number = 0;; ++number) {
    const StagedPart part(number, bytes);
    if (part.bytes == 0) return;
    finish(part.half);
    std::memcpy(staging + part.place, from + part.offset, part.bytes);
    start(part);
  }
}

template <class Start, class Finish>
void stage_to_host(const std::byte* staging, std::byte* to, std::uint64_t bytes, const Start& start,
                   const Finish& finish) {
  const auto fetch = [&](const StagedPart& part) {
    if (part.bytes == 0) return;
    finish(part.half);
    start(part);
  };
  fetch({0, bytes});
  for (std::uint64_t number = 0;; ++number) {
    const StagedPart part(number, bytes);
    if (part.bytes == 0) return;
    fetch({number + 1, bytes});
    finish(part.half);
    std::memcpy(to + part.offset, staging + part.place, part.bytes);
  }
}

}  // namespace cubist::sdk
