#include "lower/target.hpp"

#include "ir/export.hpp"

#include <algorithm>

namespace cubist::lower {

using namespace ir;

namespace {

bool is_required(const Kernel& kernel, const Op& op) {
  const auto is_base = [&](Value value) { return kernel.types[value].is_base(); };
  switch (info(op.code).set) {
    case CUBIST_SET_BASE:
      if (op.effect() == CUBIST_EFFECT_CONTROL) return true;
      if (is_atomic(op.code) && op.order() != CUBIST_ORDER_RELAXED) return false;
      if (op.code == Opcode::sync_cube) return op.attribute("arrival") == CUBIST_ARRIVAL_ALL;
      return std::ranges::all_of(op.operands, is_base) && std::ranges::all_of(op.results, is_base);
    case CUBIST_SET_PLANES:
      return kernel.plane_dim > 1 && (op.code != Opcode::shuffle_unchecked ||
                                      kernel.types[op.result()] == Type(Scalar::u32));
    case CUBIST_SET_FEATURE: return op.code != Opcode::tensor_multicast;  // that has limits
    default: return false;
  }
}

std::vector<cubist_type> types_of(const Kernel& kernel, const Values& values) {
  std::vector<cubist_type> types;
  for (Value value : values) types.push_back(to_abi(kernel.types[value]));
  return types;
}

}  // namespace

bool Target::lacks(cubist_float_gap gap, Type type) const {
  return (type.scalar == Scalar::f32 && (f32_gaps & gap) != 0) ||
         (type.scalar == Scalar::f64 && (f64_gaps & gap) != 0);
}

bool Target::takes(const Kernel& kernel, const Op& op) const {
  if (op.code == Opcode::fma && lacks(CUBIST_GAP_FMA, kernel.types[op.result()])) return false;
  if (op.code == Opcode::fdiv || op.code == Opcode::sqrt) {
    const Type type = kernel.types[op.result()];
    const bool may_be_rough = op.precision == Precision::fast && type.scalar == Scalar::f32;
    if (lacks(CUBIST_GAP_DIVISION, type) && !may_be_rough) return false;
  }
  if (is_required(kernel, op)) return true;
  const bool has_no_planes = kernel.plane_dim == 1 && (op.effect() == CUBIST_EFFECT_PLANE ||
                                                       info(op.code).set == CUBIST_SET_PLANES);
  if (info(op.code).set == CUBIST_SET_HOST || has_no_planes) return false;

  const auto operands = types_of(kernel, op.operands), results = types_of(kernel, op.results);
  const auto type = type_of(kernel, op);
  return claims({.size = sizeof(cubist_op_query),
                 .code = static_cast<u32>(op.code),
                 .type = type ? to_abi(*type) : cubist_type{},
                 .space = is_access(op.code) ? static_cast<u32>(kernel.roots[op.root()].space) : 0,
                 .operand_count = static_cast<u32>(operands.size()),
                 .result_count = static_cast<u32>(results.size()),
                 .attribute_count = static_cast<u32>(attribute_names(op.code).size()),
                 .operands = operands.data(),
                 .results = results.data(),
                 .attributes = op.attributes.data(),
                 .flags = flags_of(op)});
}

bool Target::takes(Scalar type) const {
  Kernel sample;
  const Value value = sample.add_value(type);
  return takes(sample, {.code = Opcode::constant, .results = {value}});
}

bool Target::takes_barrier_objects() const {
  return std::ranges::all_of(sdk::all_ops, [&](const sdk::OpInfo& op) {
    return !sdk::is_barrier_op(op.code) || op.set != CUBIST_SET_OPTIONAL ||
           takes({}, {.code = op.code});
  });
}

// A launch may ask this, so it builds no kernel.
bool Target::widens_accesses() const {
  const auto takes_access = [&](Opcode code, Type type) {
    const bool is_load = code == Opcode::load;
    const std::array operands{to_abi(Type(Scalar::u32)), to_abi(type)};
    const Attributes attributes{0, type.bytes(), 0, type.bytes()};
    return claims({.size = sizeof(cubist_op_query),
                   .code = static_cast<u32>(code),
                   .type = operands[1],
                   .space = CUBIST_SPACE_GLOBAL,
                   .operand_count = is_load ? 1U : 2U,
                   .result_count = is_load ? 1U : 0U,
                   .attribute_count = static_cast<u32>(attribute_names(code).size()),
                   .operands = operands.data(),
                   .results = &operands[1],
                   .attributes = attributes.data()});
  };
  constexpr std::array narrow{Scalar::u8, Scalar::i8, Scalar::u16, Scalar::i16};
  return !takes_traced_ir && !std::ranges::all_of(narrow, [&](Scalar type) {
    return takes_access(Opcode::load, type) && takes_access(Opcode::store, type);
  });
}

}  // namespace cubist::lower
