#include "runtime/config/words.hpp"

#include <fmt/ranges.h>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>
#include <numeric>
#include <vector>

namespace cubist::runtime {
namespace {

constexpr std::string_view size_prefixes = "kmgtp";

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < b.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == b[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, row[i + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string normalized(std::string_view name) {
  const std::locale& plain = std::locale::classic();
  return boost::to_lower_copy(boost::trim_copy(std::string(name), plain), plain);
}

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  if (known.empty()) return "there are none, so remove it";
  const std::string wanted = normalized(name);
  // Of two that are as near, one with the same letters is the likelier slip.
  const auto nearest = std::ranges::min_element(known, {}, [&](const std::string& other) {
    return std::pair(edit_distance(wanted, other), !std::ranges::is_permutation(wanted, other));
  });
  if (2 * edit_distance(wanted, *nearest) > std::max(wanted.size(), nearest->size())) {
    return fmt::format("use one of these: {}", fmt::join(known, ", "));
  }
  return fmt::format("did you mean \"{}\"? (known: {})", *nearest, fmt::join(known, ", "));
}

std::optional<u64> parse_size(std::string_view text) {
  const std::string all = normalized(text);
  double number = 0;
  const auto [end, error] = std::from_chars(all.data(), all.data() + all.size(), number);
  if (error != std::errc()) return std::nullopt;

  const std::string unit = normalized(std::string_view(end, all.data() + all.size()));
  if (!unit.empty() && unit != "b") {
    const std::size_t power = size_prefixes.find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) {
      return std::nullopt;
    }
    number *= std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
  }
  return number >= 0 && number < 0x1p64 ? std::optional(static_cast<u64>(number)) : std::nullopt;
}

std::string size_text(u64 bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto number = static_cast<double>(bytes);
  std::size_t power = 0;
  for (; number >= 1024; ++power) number /= 1024;
  return fmt::format("{:.4g} {}", number, units.at(power));
}

}  // namespace cubist::runtime
