#include "runtime/launch/plain_values.hpp"

#include "runtime/launch/arguments.hpp"
#include "runtime/os/process.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace cubist::runtime {

void PlainValues::spell(const void* bytes, u64 size) {
  const auto* const first = static_cast<const char*>(bytes);
  spelling_.insert(spelling_.end(), first, first + size);
}

void PlainValues::note_opaque(const void* bytes, u64 size) {
  for (u64 at = 0; at + sizeof(void*) <= size; at += sizeof(void*)) {
    std::memcpy(&opaque_words_.emplace_back(), static_cast<const char*>(bytes) + at, sizeof(void*));
  }
}

std::array<u64, 2> PlainValues::end_value() {
  const XXH128_hash_t hash = XXH3_128bits(spelling_.data(), spelling_.size());
  spelling_.clear();
  return {hash.low64, hash.high64};
}

bool PlainValues::hides_pointer() const { return std::ranges::any_of(opaque_words_, is_mapped); }

}  // namespace cubist::runtime

namespace cubist::detail {

u64 new_identity() {
  static std::atomic<u64> last = 0;
  return ++last;
}

void spell_bytes(runtime::Arguments& to, const void* bytes, u64 size) {
  to.plain.spell(bytes, size);
}

// Once a shared library has been unloaded, another function may come to lie at the same address.
void spell_function(runtime::Arguments& to, void (*function)()) {
  const std::array<u64, 2> words{reinterpret_cast<std::uintptr_t>(function),
                                 function != nullptr ? runtime::library_unload_count() : 0};
  to.plain.spell(words.data(), sizeof words);
}

void spell_negative_zeros(runtime::Arguments& to, const void* bytes, u64 size) {
  for (u64 at = 0; at + sizeof(u32) <= size; at += sizeof(u32)) {
    u32 word = 0;
    std::memcpy(&word, static_cast<const char*>(bytes) + at, sizeof word);
    if (word == 1U << 31) to.plain.spell(&at, sizeof at);  // an f32, or the upper half of an f64
  }
}

void spell_pointer(runtime::Arguments& to) { to.plain.note_pointer(); }

void note_opaque(runtime::Arguments& to, const void* bytes, u64 size) {
  to.plain.note_opaque(bytes, size);
}

void end_plain_value(runtime::Arguments& to) { to.add_plain(to.plain.end_value()); }

}  // namespace cubist::detail
