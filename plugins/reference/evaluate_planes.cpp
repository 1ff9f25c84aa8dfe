#include "evaluate.hpp"

#include <optional>

namespace cubist::reference {
namespace {

/// Combines the active ones of `size` lanes from `first` on. With `scan`, each lane's result also
/// gains the subtrees that lie before it.
std::optional<u64> tree(const Instruction& op, const Operands& in, u32 first, u32 size, bool scan) {
  if (size == 1) return has(in.active, first) ? std::optional(in.a[first]) : std::nullopt;
  const auto combine = [&](u64 a, u64 b) {
    return apply(sdk::applied_by(op.code), op.operand_type, a, b);
  };
  const u32 half = size / 2;
  const auto low = tree(op, in, first, half, scan), high = tree(op, in, first + half, half, scan);
  if (!low || !high) return low ? low : high;
  if (scan) {
    for_each_unit(in.active & first_units(half) << (first + half),
                  [&](u32 lane) { in.result[lane] = combine(in.result[lane], *low); });
  }
  return combine(*low, *high);
}

void evaluate_in_plane(const Instruction& op, const Operands& in, u32 plane_dim) {
  const auto each = [&](const auto& compute) {
    for_each_unit(in.active, [&](u32 lane) { in.result[lane] = compute(lane); });
  };
  const auto to_all = [&](u64 value) { each([&](u32 /*lane*/) { return value; }); };
  switch (op.code) {
    case Opcode::ballot: return to_all(in.where(in.a));
    case Opcode::plane_any: return to_all(in.where(in.a) != 0 ? 1 : 0);
    case Opcode::plane_elect: return each([&](u32 lane) { return lane == first_of(in.active); });
    case Opcode::shuffle:
    case Opcode::shuffle_unchecked:
      return each([&](u32 lane) {
        const auto from = static_cast<u32>(in.b[lane]);
        if (from < plane_dim && has(in.active, from)) return in.a[from];
        return op.code == Opcode::shuffle ? in.a[lane] : junk & Type(op.result_type).mask();
      });
    case Opcode::plane_scan_sum:
    case Opcode::plane_scan_product: {
      const u64 neutral = bits_of(op.code == Opcode::plane_scan_sum ? 0 : 1, op.result_type);
      each([&](u32 lane) { return sdk::attribute(op, "exclusive") != 0 ? neutral : in.a[lane]; });
      tree(op, in, 0, plane_dim, true);
      return;
    }
    default: return to_all(*tree(op, in, 0, plane_dim, false));
  }
}

/// Small floats are combined in f32, and only the result is converted.
void evaluate_widened(Instruction op, const Operands& in, u32 plane_dim) {
  std::array<u64, max_batch> operands{}, results{};
  const auto convert = [&](Scalar from, const u64* source, Scalar to, u64* target) {
    evaluate({.code = Opcode::convert, .operand_type = from, .result_type = to},
             {target, source, source, source, in.active});
  };
  const Scalar type = op.operand_type;
  op.operand_type = op.result_type = Scalar::f32;
  convert(type, in.a, Scalar::f32, operands.data());
  evaluate_in_planes(op, {results.data(), operands.data(), in.b, in.c, in.active}, plane_dim);
  convert(Scalar::f32, results.data(), type, in.result);
}

}  // namespace

void evaluate_in_planes(const Instruction& op, const Operands& operands, u32 plane_dim) {
  if (sdk::applied_by(op.code) != op.code && Type(op.operand_type).is_small_float()) {
    return evaluate_widened(op, operands, plane_dim);
  }
  for (u32 first = 0; first < max_batch; first += plane_dim) {
    const Mask active = (operands.active >> first) & first_units(plane_dim);
    if (active == 0) continue;
    evaluate_in_plane(
        op, {operands.result + first, operands.a + first, operands.b + first, nullptr, active},
        plane_dim);
  }
}

}  // namespace cubist::reference
