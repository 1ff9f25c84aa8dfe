// ops.def as a C++ table, and an op's attributes by name.
#pragma once

#include <cubist/sdk/op_table.hpp>

namespace cubist::sdk {

inline constexpr std::array all_ops{
#define CUBIST_OP(number, NAME, name, signature, types, attributes, effect, set, meaning)       \
  OpInfo{Opcode::name,           text_name(#name), signature, CUBIST_CLASS_##types, attributes, \
         CUBIST_EFFECT_##effect, CUBIST_SET_##set, meaning,   op_facts[number]},
#include <cubist/abi/ops.def>
};

/// The op must be known. This is a template so that an overload for a larger table is preferred.
template <class = void>
constexpr const OpInfo& info(Opcode code) {
  assert(is_known(code));
  return all_ops[op_rows<all_ops, opcode_limit>[static_cast<std::size_t>(code)]];
}

using AttributeName = BasicAttributeName<all_ops, opcode_limit>;

/// As in `attribute(op, "stride")`, for a cubist_op, a cubist_op_query, or anything else that has a
/// `code` and `attributes`. The op must have that attribute. A name that no op has does not
/// compile.
constexpr auto& attribute(auto& op, AttributeName name) {
  return op.attributes[name.place_in(static_cast<Opcode>(op.code))];
}

/// The same for attributes that are kept apart from their op.
constexpr auto& attribute(Opcode code, auto& attributes, AttributeName name) {
  return attributes[name.place_in(code)];
}

/// The op that an atomic update, or a plane's reduction or scan, applies to two values.
constexpr Opcode applied_by(Opcode code) {
  switch (code) {
    case Opcode::atomic_add:
    case Opcode::plane_sum:
    case Opcode::plane_scan_sum: return Opcode::add;
    case Opcode::plane_product:
    case Opcode::plane_scan_product: return Opcode::mul;
    case Opcode::atomic_min:
    case Opcode::plane_min: return Opcode::min;
    case Opcode::atomic_max:
    case Opcode::plane_max: return Opcode::max;
    case Opcode::atomic_and: return Opcode::and_;
    case Opcode::atomic_or: return Opcode::or_;
    case Opcode::atomic_xor: return Opcode::xor_;
    default: return code;
  }
}

}  // namespace cubist::sdk
