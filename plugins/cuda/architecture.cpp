#include "architecture.hpp"

#include <array>
#include <charconv>

namespace cubist::cuda {

constexpr std::array<Architecture, 8> architectures{{{75, 65, 64},
                                                     {80, 70, 163},
                                                     {86, 71, 99},
                                                     {87, 74, 163},
                                                     {89, 78, 99},
                                                     {90, 80, 227},
                                                     {100, 86, 227},
                                                     {120, 87, 99}}};

// CUDA 11.0 has PTX 7.0, and the two then move in step, until CUDA 12.6 keeps 8.5.
std::uint32_t ptx_version_of(int cuda) {
  if (cuda >= 12080) return latest_ptx_version;
  if (cuda >= 12060) return cuda >= 12070 ? 86 : 85;
  return cuda >= 11000 ? static_cast<std::uint32_t>(cuda / 1000 * 10 + cuda % 1000 / 10 - 40) : 0;
}

Architecture nearest(std::uint32_t number) {
  Architecture found = architectures.front();
  for (const Architecture& known : architectures) {
    if (known.number <= number) found = known;
  }
  return found;
}

std::uint32_t architecture_of(std::string_view name) {
  std::uint32_t number = 0;
  const char* end = name.data() + name.size();
  const bool is_valid =
      name.starts_with("sm_") && std::from_chars(name.data() + 3, end, number).ptr == end;
  return is_valid ? number : 0;
}

}  // namespace cubist::cuda
