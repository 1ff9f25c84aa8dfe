#include "lower/expand.hpp"
#include "lower/stages.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace cubist::lower {
namespace {

using namespace ir;

// Past these, the roundings would add up to the bound.
constexpr int lowest_exponent = -1, highest_exponent = 4;

/// The values that are such an exponent in every lane.
std::unordered_map<Value, int> find_exponents(const Kernel& kernel) {
  std::unordered_map<Value, int> found;
  walk(kernel.body, [&](const Op& op) {
    if (op.code == Opcode::constant) {
      const Type type = kernel.types[op.result()];
      const u64 bits = op.attribute("bits");
      const double n = type.is_float() ? float_value(type, bits) : static_cast<i32>(bits);
      if (n >= lowest_exponent && n <= highest_exponent && n == std::floor(n)) {
        found.emplace(op.result(), static_cast<int>(n));
      }
    } else if (op.code == Opcode::construct) {
      const Value first = op.operands[0];
      const bool is_broadcast =
          std::ranges::all_of(op.operands, [&](Value v) { return v == first; });
      if (is_broadcast && found.contains(first)) found.emplace(op.result(), found.at(first));
    }
  });
  return found;
}

Value raise(Builder& out, Value x, int n) {
  if (n == 1) return x;
  if (n == 0) return out.real(out.type(x), 1);
  if (n == -1) return out.apply(Opcode::fdiv, {raise(out, x, 0), x});
  const Value lower = raise(out, x, n / 2);
  return out.apply(Opcode::mul, {lower, raise(out, x, n - n / 2)});
}

}  // namespace

void lower_small_powers(Kernel& kernel, const Target& target) {
  const auto exponents = find_exponents(kernel);
  const auto selects = [&](const Op& op) {
    return (op.code == Opcode::pow || op.code == Opcode::powi) &&
           exponents.contains(op.operands[1]);
  };
  expand_ops(kernel, target, selects, [&](Builder& out, const Op& op) -> Values {
    if (op.precision == Precision::fast) out.precision = Precision::fast;
    const Type type = out.type(op.result());
    const Value x = out.convert(op.operands[0], type.is_small_float() ? Scalar::f32 : type.scalar);
    return {out.convert(raise(out, x, exponents.at(op.operands[1])), type.scalar)};
  });
}

}  // namespace cubist::lower
