// Changes to bytes seldom get past the verifier. These change whole words and lines, and mostly try
// until they do.
#include "ir/text.hpp"
#include "target.hpp"

#include <cubist/error.hpp>

#include <algorithm>
#include <random>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed);
// NOLINTEND(readability-identifier-naming)

namespace cubist::fuzz {
namespace {

using Random = std::minstd_rand;

std::string_view any_piece(std::string_view text, const char* gaps, Random& random) {
  const std::size_t start = text.find_last_of(gaps, random() % text.size()) + 1;
  return text.substr(start, text.find_first_of(gaps, start) - start);
}

std::string_view any_word(std::string_view text, Random& random) {
  return any_piece(text, " \n(),:=", random);
}

std::string like(std::string_view word, std::string_view text, Random& random) {
  if (word.starts_with('%')) {
    std::string_view other;
    while (!other.starts_with('%')) other = any_word(text, random);
    return std::string(other);
  }
  if (word.find_first_not_of("0123456789") == word.npos) {
    const u64 power = u64{1} << random() % (random() % 2 == 0 ? 8 : 64);
    return std::to_string(random() % 2 == 0 ? power - random() % 2 : random() % 8);
  }
  if (std::ranges::count(sdk::all_ops, word, &sdk::OpInfo::name) != 0) {
    return std::string(sdk::all_ops[random() % sdk::all_ops.size()].name);
  }
  const sdk::Scalar scalar = sdk::all_scalars[random() % sdk::all_scalars.size()].scalar;
  return ir::to_string({scalar, random() % 2 == 0 ? 1 : 1U << random() % 7});
}

std::string changed(std::string text, Random& random) {
  const auto position = [&](std::string_view part) {
    return static_cast<std::size_t>(part.data() - text.data());
  };
  const auto kind = random() % 8;
  if (kind < 2) {  // a line moves, or goes
    const std::string_view line = any_piece(text, "\n", random);
    const std::string kept = kind == 0 ? std::string(line) + '\n' : "";
    text.erase(position(line), line.size());
    return text.empty() ? text : text.insert(position(any_piece(text, "\n", random)), kept);
  }
  const std::string_view word = any_word(text, random);
  const std::string old(word), next = like(word, text, random);
  if (kind > 3 || old.empty()) return text.replace(position(word), word.size(), next);
  for (std::size_t at = 0; (at = text.find(old, at)) != text.npos; at += next.size()) {
    text.replace(at, old.size(), next);
  }
  return text;
}

bool is_verified(const std::string& text) try {
  ir::parse(text);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace
}  // namespace cubist::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  using namespace cubist::fuzz;
  constexpr int most_tries = 20;
  Random random(seed);
  const std::string text(text_of(data, size));
  for (int tries = size == 0 || random() % 2 == 0 ? 0 : most_tries; tries > 0; --tries) {
    const std::string next = changed(text, random);
    if (next != text && next.size() <= room && is_verified(next)) {
      return static_cast<std::size_t>(std::ranges::copy(next, data).out - data);
    }
  }
  return LLVMFuzzerMutate(data, size, room);
}
