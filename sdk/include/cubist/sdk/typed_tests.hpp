// NVIDIA's assembler takes two branches for one if they compare the same registers in the same way,
// whatever their types. So a plugin for it must disguise the comparisons that are found here.
#pragma once

#include <cubist/sdk/reader.hpp>

#include <set>
#include <vector>

namespace cubist::sdk {

/// Whether the op compares scalars, and could give another answer for the same bits as unsigned.
inline bool is_typed_test(const Reader& kernel, const Op& op) {
  const bool orders = code(op) == Opcode::lt || code(op) == Opcode::le;
  if (!orders && code(op) != Opcode::eq && code(op) != Opcode::ne) return false;
  const Type type = kernel.type(op.operands[0]);
  return !type.is_vector() && (type.is_float() || (orders && type.is_signed()));
}

/// The typed tests that may decide a branch, an exit or a guard, also by way of an integer.
inline std::set<const Op*> find_typed_tests(const Reader& kernel) {
  std::vector<Value> open;
  const auto follow = [&](std::span<const Value> values, bool integers_too) {
    for (const Value value : values) {
      const Type type = kernel.type(value);
      if (type.is_bool() || (integers_too && type.is_integer())) open.push_back(value);
    }
  };
  const auto is_pure = [](const Op& op) { return info(code(op)).effect <= CUBIST_EFFECT_PARTIAL; };
  walk(kernel.body(), [&](const Op& op) {
    if (!is_pure(op)) follow(operands(op), false);
    for (const Region& region : regions(op)) follow(yields(region), false);
  });

  std::set<const Op*> seen;
  while (!open.empty()) {
    const Op* op = kernel.maker(open.back());
    open.pop_back();
    if (op != nullptr && is_pure(*op) && seen.insert(op).second) follow(operands(*op), true);
  }
  std::erase_if(seen, [&](const Op* op) { return !is_typed_test(kernel, *op); });
  return seen;
}

}  // namespace cubist::sdk
