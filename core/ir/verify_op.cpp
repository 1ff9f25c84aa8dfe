// The rules of one op's types and attributes.
#include "ir/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::ir {
namespace {

bool fits(char letter, Type type, Type op_type) {
  const bool same_lanes = type.lanes == op_type.lanes;
  switch (letter) {
    case 'T': return type == op_type;
    case 'E': return type == op_type.element();
    case 'N': return same_lanes && !type.is_bool();
    case 'I': return same_lanes && type.is_integer();
    case 'B': return same_lanes && type.is_bool();
    case 'b': return type == Type(Scalar::bool_);
    case 'u': return type == Type(Scalar::u32);
    default: return type == Type(Scalar::u32) || type == Type(Scalar::u64);
  }
}

bool fits_signature(const Kernel& kernel, const Op& op) {
  const std::string_view signature = info(op.code).signature;
  const std::string_view operands = signature.substr(0, signature.find('>'));
  const std::string_view results = signature.substr(operands.size() + 1);
  if (operands.size() != op.operands.size() || results.size() != op.results.size()) return false;

  const Type type = type_of(kernel, op).value_or(Type());
  const auto fit = [&](char letter, Value value) {
    return fits(letter, kernel.types[value], type);
  };
  return (info(type.scalar).type_class & info(op.code).types) != 0 &&
         std::ranges::equal(operands, op.operands, fit) &&
         std::ranges::equal(results, op.results, fit);
}

std::string type_list(const Kernel& kernel, const Values& values) {
  std::vector<std::string> names;
  for (Value value : values) names.push_back(to_string(kernel.types[value]));
  return fmt::format("({})", fmt::join(names, ", "));
}

const char* construct_fault(const Kernel& kernel, const Op& op) {
  if (op.results.size() != 1) return "it has one result";
  const Type type = kernel.types[op.result()];
  const auto is_lane = [&](Value value) { return kernel.types[value] == type.element(); };
  const bool is_whole = type.is_vector() && op.operands.size() == type.lanes;
  return is_whole && std::ranges::all_of(op.operands, is_lane)
             ? ""
             : "it takes one scalar for each lane of a vector";
}

const char* access_fault(const Kernel& kernel, const Op& op, Type type) {
  if (op.root() >= kernel.roots.size()) return "there is no such root";
  const Root& root = kernel.roots[op.root()];
  if (!std::has_single_bit(op.align()) || op.align() < type.element().bytes()) {
    return "its alignment must be a power of two, and at least the size of a lane";
  }
  if (op.stride() > INT32_MAX || op.offset() > INT32_MAX)
    return "its stride or offset is too large";
  const bool only_reads = op.effect() == CUBIST_EFFECT_READ || op.code == Opcode::atomic_load;
  if (!only_reads && (root.is_read_only || root.space == Space::constant)) {
    return "its root is read-only";
  }
  if (!is_atomic(op.code)) return "";
  if (type.is_vector() || type.is_narrow()) return "atomics take 32- and 64-bit scalars";
  const bool is_shareable = root.space == Space::global || root.space == Space::shared;
  return is_shareable ? "" : "atomics work on global and shared memory";
}

const char* attribute_fault(const Kernel& kernel, const Op& op, Type type) {
  const auto unless = [](bool holds, const char* fault) { return holds ? "" : fault; };
  const u64 first = op.attributes[0];
  switch (op.code) {
    case Opcode::get:
    case Opcode::set:
      return unless(first < kernel.variables.size() && kernel.variables[first] == type,
                    "there is no such variable of this type");
    case Opcode::constant:
      return unless(!type.is_vector() && first <= type.mask(), "it is a scalar that fits its type");
    case Opcode::argument:
      return unless(!type.is_vector() && !type.is_narrow() && first % type.bytes() == 0 &&
                        first < kernel.argument_bytes &&
                        first + type.bytes() <= kernel.argument_bytes,
                    "it is an aligned 32- or 64-bit scalar inside the argument block");
    case Opcode::cube_id:
    case Opcode::unit_pos: return unless(first < 3, "the axis is 0, 1 or 2");
    case Opcode::convert:
      return unless(type.is_integer() || kernel.types[op.result()].is_float(),
                    "a float becomes an integer through to_int");
    case Opcode::bitcast:
      return unless(type.bits() == kernel.types[op.result()].bits(), "the sizes must be equal");
    case Opcode::extract:
      return unless(type.is_vector() && first < type.lanes, "there is no such lane");
    case Opcode::sync_cube: return unless(first <= CUBIST_ARRIVAL_UNITS, "unknown arrival");
    case Opcode::ballot:
      return unless(kernel.plane_dim != 0 && type.bits() == std::max(kernel.plane_dim, 32U),
                    "it gives u32 in planes of up to 32 units, and u64 in wider ones");
    default: return is_access(op.code) ? access_fault(kernel, op, type) : "";
  }
}

}  // namespace

std::string find_op_fault(const Kernel& kernel, const Op& op) {
  if (op.code == Opcode::construct) return construct_fault(kernel, op);
  if (!fits_signature(kernel, op)) {
    return fmt::format("it cannot take {} and give {}", type_list(kernel, op.operands),
                       type_list(kernel, op.results));
  }
  return attribute_fault(kernel, op, type_of(kernel, op).value_or(Type()));
}

}  // namespace cubist::ir
