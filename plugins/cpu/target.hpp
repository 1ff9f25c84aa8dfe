#pragma once

#include <cubist/sdk/details.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace cubist::cpu {

enum class Isa : std::uint8_t { baseline, neon, avx2, avx512 };

/// When LLVM's slow passes run.
enum class Optimize : std::uint8_t { unless_huge, always, never };

/// What the user's config asks of the code.
struct Options {
  Optimize optimize = Optimize::unless_huge;
  bool has_debug_info = false;
};

/// What code depends on, beyond a cubist_target's own fields.
struct Details {
  Isa isa = Isa::baseline;
  /// LLVM's name for it, with a zero at the end.
  std::array<char, 32> processor{};
  /// AVX-512's VNNI and BF16.
  bool has_byte_dots = false, has_bf16_dots = false;
  bool has_amx = false;
  Options options;
};

inline Details details_of(const cubist_target& target) { return sdk::details_of<Details>(target); }

/// In LLVM's own form, such as "+avx2,-sse4a".
inline const char* features_of(const cubist_target& target) {
  return sdk::tail_of_details<Details>(target);
}

/// The widest vector that one unit loads or stores at once.
inline constexpr std::uint32_t max_access_lanes = 16;

/// An instruction set to compile for. A vector register holds a default plane of 32-bit values.
class Target {
 public:
  /// For this machine, which must have the instructions: "native" picks its best.
  static Target on_host(std::string_view isa, Options options = {});
  /// For any machine that has them. "amx" is AVX-512 with all that Sapphire Rapids adds.
  static Target named(std::string_view isa);

  /// It points into this object.
  cubist_target describe() const;

 private:
  Target(Details details, std::string_view processor, std::string_view features);

  Isa isa_;
  std::string details_;
};

bool supports(const cubist_target& target, const cubist_op_query& op);

}  // namespace cubist::cpu
