#include "analysis/lane_offsets.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

namespace cubist::cpu {

using namespace sdk;

namespace {

/// A 32-bit value that is, in each lane, a known number plus an unknown one that all lanes share.
struct Pattern {
  std::vector<std::uint32_t> known;
  /// How many of the unknown number's low bits are zeros. With 32, it is 0.
  int zeros = 32;

  std::uint32_t low_mask() const { return zeros == 32 ? UINT32_MAX : (1U << zeros) - 1; }
  /// Whether the two numbers share no bit, so that a bitwise op can deal with each by itself.
  bool is_apart() const { return std::ranges::max(known) <= (low_mask() & INT32_MAX); }

  Pattern with(int new_zeros, const std::function<std::uint32_t(std::uint32_t)>& change) const {
    Pattern made{known, std::clamp(new_zeros, 0, 32)};
    std::ranges::transform(known, made.known.begin(), change);
    return made;
  }
};

std::optional<Pattern> with_constant(Opcode code, const Pattern& a, std::uint32_t k) {
  const auto bitwise = [&](auto op) {
    return a.with(a.zeros, [&](std::uint32_t x) { return op(x, k) & a.low_mask(); });
  };
  if (code == Opcode::shl_unchecked && k < 32) return with_constant(Opcode::mul, a, 1U << k);
  if (code == Opcode::mul)
    return a.with(a.zeros + std::countr_zero(k), [&](std::uint32_t x) { return x * k; });
  if (!a.is_apart()) return std::nullopt;
  switch (code) {
    case Opcode::and_: return bitwise(std::bit_and());
    case Opcode::or_: return bitwise(std::bit_or());
    case Opcode::xor_: return bitwise(std::bit_xor());
    case Opcode::shr_unchecked:
      if (k >= 32) return std::nullopt;
      return a.with(a.zeros == 32 ? 32 : a.zeros - static_cast<int>(k),
                    [&](std::uint32_t x) { return x >> k; });
    default: return std::nullopt;
  }
}

std::optional<Pattern> pattern_of(const Reader& kernel, Value value, int depth);

std::optional<Pattern> pattern_of_op(const Reader& kernel, const Op& op, int depth) {
  Pattern made{std::vector<std::uint32_t>(kernel->plane_dim)};
  if (code(op) == Opcode::lane_id || code(op) == Opcode::unit_id) {
    std::iota(made.known.begin(), made.known.end(), 0U);
    if (code(op) == Opcode::unit_id) made.zeros = std::countr_zero(kernel->plane_dim);
    return made;
  }
  if (code(op) == Opcode::constant) {
    std::ranges::fill(made.known, static_cast<std::uint32_t>(attribute(op, "bits")));
    return made;
  }
  if (op.operand_count == 0 || op.region_count != 0) return std::nullopt;
  auto a = pattern_of(kernel, op.operands[0], depth - 1);
  if (!a || code(op) == Opcode::convert || code(op) == Opcode::bitcast) return a;
  if (op.operand_count != 2) return std::nullopt;
  if (code(op) != Opcode::add && code(op) != Opcode::sub) {
    const auto k = kernel.constant(op.operands[1]);
    return k ? with_constant(code(op), *a, static_cast<std::uint32_t>(*k)) : std::nullopt;
  }
  const auto b = pattern_of(kernel, op.operands[1], depth - 1);
  if (!b) return std::nullopt;
  made.zeros = std::min(a->zeros, b->zeros);
  std::ranges::transform(a->known, b->known, made.known.begin(),
                         [&](auto x, auto y) { return code(op) == Opcode::add ? x + y : x - y; });
  return made;
}

std::optional<Pattern> pattern_of(const Reader& kernel, Value value, int depth) {
  const Type type = kernel.type(value);
  if (type != Type(Scalar::u32) && type != Type(Scalar::i32)) return std::nullopt;
  const Op* op = kernel.maker(value);
  auto found = op != nullptr && depth > 0 ? pattern_of_op(kernel, *op, depth) : std::nullopt;
  if (found || !kernel.is_plane_uniform(value)) return found;
  return Pattern{std::vector<std::uint32_t>(kernel->plane_dim), 0};
}

}  // namespace

std::optional<std::vector<std::int32_t>> lane_offsets(const Reader& kernel, Value value) {
  const auto pattern = pattern_of(kernel, value, 8);
  if (!pattern) return std::nullopt;
  std::vector<std::int32_t> offsets;
  for (const std::uint32_t known : pattern->known)
    offsets.push_back(static_cast<std::int32_t>(known - pattern->known[0]));
  return offsets;
}

}  // namespace cubist::cpu
