// The rules of blocks.
#include "ir/fail.hpp"
#include "ir/verify.hpp"

#include <algorithm>

namespace cubist::ir {
namespace {

const char* unless(bool holds, const char* fault) { return holds ? "" : fault; }

std::vector<Type> types_of(const Kernel& kernel, const Values& values) {
  std::vector<Type> types;
  for (const Value value : values) types.push_back(kernel.types[value]);
  return types;
}

bool holds_numbers(Type type) { return type.is_block() && (type.is_integer() || type.is_float()); }

const char* map_fault(const Kernel& kernel, const Op& op) {
  const u64 rows = op.attribute("rows"), columns = op.attribute("columns");
  if (!is_block_size(rows, columns)) return "it is empty or too large";
  if (op.regions.size() != 1 || !op.operands.empty() ||
      types_of(kernel, op.regions[0].parameters) != std::vector<Type>(2, Scalar::u32)) {
    return "it has no operand, and one region that takes a row and a column as u32";
  }
  const std::vector<Type> yields = types_of(kernel, op.regions[0].yields);
  if (yields.empty() && op.results.empty()) return "";
  return unless(
      yields.size() == 1 && yields[0] == yields[0].element() && !yields[0].is_packed() &&
          types_of(kernel, op.results) == std::vector{Type::block(yields[0].scalar, rows, columns)},
      "its result is a block of the scalar that it yields");
}

const char* dot_fault(const Op& op, std::vector<Type> operands, Type result) {
  if (operands.size() - 2 > 1 || !std::ranges::all_of(operands, holds_numbers))
    return "it takes two or three blocks of numbers";
  for (u32 side = 0; side < 2; ++side) {
    if ((op.attribute("transposed") >> side & 1) != 0)
      std::swap(operands[side].rows, operands[side].columns);
  }
  const Type a = operands[0], b = operands[1];
  return unless(a.columns == b.rows && a.is_float() == b.is_float() &&
                    result == Type::block(product_type(a, b), a.rows, b.columns) &&
                    (operands.size() == 2 || operands[2] == result),
                "its sizes or its types do not match");
}

const char* reduce_fault(const Op& op, const std::vector<Type>& operands, Type result) {
  const u64 code = op.attribute("op");
  if (operands.size() != 1 || !holds_numbers(operands[0]) || operands[0].is_narrow())
    return "it takes a block of numbers that have 32 bits or more";
  const Type whole = operands[0];
  return unless((code == CUBIST_OP_ADD || code == CUBIST_OP_MIN || code == CUBIST_OP_MAX) &&
                    result != whole &&
                    (result == Type::block(whole.scalar, 1, whole.columns) ||
                     result == Type::block(whole.scalar, whole.rows, 1)),
                "its op or its result is wrong");
}

/// Whether the op means nothing in a kernel that runs once for each cube.
bool is_for_units(const Op& op) { return sdk::is_tile_op(op.code) || op.family() == Family::plane; }

[[noreturn]] void refuse(const Op& op, std::string_view message) {
  fail(ErrorCode::invalid_kernel, "{}{}", message_prefix(op.location), message);
}

void verify_effects(const Kernel& kernel, const Op& map) {
  walk(map.regions[0], [&](const Op& op) {
    if (op.code == Opcode::sync_cube)
      refuse(op, "the code for a block's elements cannot wait for the cube; do that outside it");
    if (map.results.empty() || !is_access(op.code) || op.effect() != CUBIST_EFFECT_WRITE) return;
    const Root& root = kernel.roots[op.root()];
    if (root.space == Space::local || (root.address && root.address->is_of_log())) return;
    refuse(op,
           "this writes memory while it computes an element of a block, and that may be done "
           "any number of times; write in a for_each or a store");
  });
}

}  // namespace

Scalar product_type(Type a, Type b) {
  const bool is_wide = std::max(a.bits(), b.bits()) == 64;
  if (a.is_float()) return is_wide ? Scalar::f64 : Scalar::f32;
  return is_wide ? Scalar::i64 : Scalar::i32;
}

const char* find_block_op_fault(const Kernel& kernel, const Op& op,
                                std::span<const Op* const> parents) {
  const std::vector<Type> operands = types_of(kernel, op.operands);
  const auto is_map = [](const Op* parent) { return parent->code == CoreOp::block_map; };
  if (op.code != CoreOp::block_at && std::ranges::any_of(parents, is_map))
    return "it cannot stand in a block_map";
  if (op.code == CoreOp::block_map) return map_fault(kernel, op);
  if (!op.regions.empty()) return "it has no regions";
  if (op.code == CoreOp::block_hint || op.code == CoreOp::any_order)
    return unless(operands.empty() && op.results.empty(), "it has no operand and no result");
  if (op.results.size() != 1) return "it has one result";
  const Type result = kernel.types[op.result()];
  if (op.code == CoreOp::block_dot) return dot_fault(op, operands, result);
  if (op.code == CoreOp::block_reduce) return reduce_fault(op, operands, result);
  return unless(operands.size() == 3 && operands[0].is_block() && operands[1] == Scalar::u32 &&
                    operands[2] == Scalar::u32 && result == operands[0].element(),
                "it takes a block and two u32, and gives an element");
}

void verify_block_kernel(const Kernel& kernel) {
  if (!has_blocks(kernel)) {
    if (std::ranges::none_of(kernel.types, &Type::is_block) &&
        std::ranges::none_of(kernel.variables, &Type::is_block)) {
      return;
    }
    fail(ErrorCode::invalid_kernel, "kernel {}: it has a block that no op makes", kernel.name);
  }
  const bool is_one_program = kernel.interface && !kernel.interface->counts_units &&
                              kernel.unit_count() == 1 && kernel.cluster_dim == Dim3();
  walk(kernel.body, [&](const Op& op) {
    if (op.family() == Family::block && !is_one_program) {
      refuse(op,
             "a kernel with blocks runs once for each cube, and Cubist picks the units; launch it "
             "with a Grid that has only a cube_count");
    }
    if (is_for_units(op)) {
      refuse(op, fmt::format("{} is for the units of a cube, and a kernel with blocks runs once "
                             "for each cube; use blocks for this too, or a kernel of its own",
                             info(op.code).name));
    }
    if (op.code == CoreOp::block_map) verify_effects(kernel, op);
  });
}

}  // namespace cubist::ir
