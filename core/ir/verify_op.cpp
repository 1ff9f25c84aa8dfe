// The rules of one op's types and attributes.
#include "ir/verify.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace cubist::ir {
namespace {

bool fits(char letter, Type type, Type op_type) {
  const bool same_lanes = type.lanes == op_type.lanes;
  switch (letter) {
    case 'T': return type == op_type;
    case 'E': return type == op_type.element();
    case 'N': return same_lanes && (type.is_integer() || type.is_float());
    case 'D': return same_lanes && !type.is_bool();
    case 'P': return same_lanes && type.is_packed();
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

const char* assembly_fault(const Kernel& kernel, const Op& op) {
  const auto is_base = [&](Value value) { return kernel.types[value].is_base(); };
  if (!std::ranges::all_of(op.operands, is_base) || !std::ranges::all_of(op.results, is_base)) {
    return "it takes bool, 32- and 64-bit integers, f32 and f64; reinterpret other types as those";
  }
  for (const char* at = op.text; (at = std::strchr(at, '%')) != nullptr;
       at += at[1] == '%' ? 2 : 1) {
    const bool is_number = at[1] >= '0' && at[1] <= '9';
    if (is_number && std::strtoull(at + 1, nullptr, 10) >= op.results.size() + op.operands.size()) {
      return "its text names an operand that it lacks; the results count from %0, then the "
             "operands";
    }
  }
  return "";
}

const char* order_fault(const Op& op) {
  const u64 barred = op.code == Opcode::atomic_load    ? CUBIST_ORDER_RELEASE
                     : op.code == Opcode::atomic_store ? CUBIST_ORDER_ACQUIRE
                                                       : 0;
  if (op.order() > CUBIST_ORDER_ACQUIRE_RELEASE) return "unknown order";
  return (op.order() & barred) == 0 ? "" : "a load can only acquire, and a store only release";
}

const char* access_fault(const Kernel& kernel, const Op& op, Type type) {
  if (op.root() >= kernel.roots.size()) return "there is no such root";
  const Root& root = kernel.roots[op.root()];
  if (const char* fault = place_fault(type, op.stride(), op.offset(), op.align()); *fault != '\0')
    return fault;
  const bool only_reads = op.effect() == CUBIST_EFFECT_READ || op.code == Opcode::atomic_load;
  if (!only_reads && (root.is_read_only || root.space == Space::constant)) {
    return "its root is read-only";
  }
  if (!is_atomic(op.code)) return "";
  if (!type.is_base()) return "atomics take 32- and 64-bit integers, f32 and f64";
  const bool is_shareable = root.space == Space::global || root.space == Space::shared;
  return is_shareable ? order_fault(op) : "atomics work on global and shared memory";
}

const char* attribute_fault(const Kernel& kernel, const Op& op, Type type) {
  const auto unless = [](bool holds, const char* fault) { return holds ? "" : fault; };
  const auto flag_fault = [&](AttributeName name) {
    return unless(op.attribute(name) <= 1, "its attribute is 0 or 1");
  };
  switch (op.code) {
    case Opcode::get:
    case Opcode::set: {
      const u64 variable = op.attribute("variable");
      return unless(variable < kernel.variables.size() && kernel.variables[variable] == type,
                    "there is no such variable of this type");
    }
    case Opcode::constant:
      return unless(!type.is_vector() && op.attribute("bits") <= type.mask(),
                    "it is a scalar that fits its type");
    case Opcode::argument: {
      const u64 offset = op.attribute("offset");
      return unless(type.is_base() && offset % type.bytes() == 0 &&
                        offset < kernel.argument_bytes &&
                        offset + type.bytes() <= kernel.argument_bytes,
                    "it is an aligned 32- or 64-bit scalar inside the argument block");
    }
    case Opcode::cube_id:
    case Opcode::unit_pos: return unless(op.attribute("axis") < 3, "the axis is 0, 1 or 2");
    case Opcode::convert:
      return unless(type.is_integer() || kernel.types[op.result()].is_float(),
                    "a float becomes an integer through to_int");
    case Opcode::bitcast:
      return unless(type.bits() == kernel.types[op.result()].bits(), "the sizes must be equal");
    case Opcode::unpack: return flag_fault("half");
    case Opcode::note_bounds: return flag_fault("checked");
    case Opcode::plane_scan_sum:
    case Opcode::plane_scan_product: return flag_fault("exclusive");
    case Opcode::dot4:
      return unless(type.bytes() == 4 && !type.is_vector() && op.attribute("signs") <= 3,
                    "it adds to a 32-bit scalar, and has two signs");
    case Opcode::dot2: return unless(type == Type(Scalar::f32), "it adds to an f32 scalar");
    case Opcode::powi:
      return unless(kernel.types[op.operands[1]].scalar == Scalar::i32, "its exponent is an i32");
    case Opcode::fence:
      return unless(op.attribute("order") != CUBIST_ORDER_RELAXED &&
                        op.attribute("order") <= CUBIST_ORDER_ACQUIRE_RELEASE &&
                        op.attribute("scope") <= CUBIST_SCOPE_CUBE,
                    "it acquires or releases, in the device or in the cube");
    case Opcode::extract:
      return unless(type.is_vector() && op.attribute("lane") < type.lanes, "there is no such lane");
    case Opcode::sync_cube:
      return unless(op.attribute("arrival") <= CUBIST_ARRIVAL_UNITS, "unknown arrival");
    case Opcode::ballot:
      return unless(kernel.plane_dim != 0 && type.bits() == std::max(kernel.plane_dim, 32U),
                    "it gives u32 in planes of up to 32 units, and u64 in wider ones");
    default: return is_access(op.code) ? access_fault(kernel, op, type) : "";
  }
}

}  // namespace

const char* place_fault(Type type, u64 stride, u64 offset, u64 align) {
  if (!std::has_single_bit(align) || align < type.element().bytes()) {
    return "its alignment must be a power of two, and at least the size of a lane";
  }
  // The lanes may be split into accesses of their own.
  const u64 last_lane = type.bytes() - type.element().bytes();
  return stride > INT32_MAX || offset > INT32_MAX - last_lane ? "its stride or offset is too large"
                                                              : "";
}

std::string find_op_fault(const Kernel& kernel, const Op& op) {
  if (op.code == Opcode::construct) return construct_fault(kernel, op);
  if (op.code == Opcode::ptx) return assembly_fault(kernel, op);
  if (info(op.code).signature != "*" && !fits_signature(kernel, op)) {
    return fmt::format("it cannot take {} and give {}", type_list(kernel, op.operands),
                       type_list(kernel, op.results));
  }
  const Type type = type_of(kernel, op).value_or(Type());
  if (!can_have(op.precision, op.code, type)) return "it cannot be strict or fast";
  switch (op.family()) {
    case Family::retired: return "the op is retired";
    case Family::barrier:
    case Family::copy:
    case Family::tensor_copy:
    case Family::cluster:
    case Family::matrix:
    case Family::matrix_unit: return find_tile_op_fault(kernel, op);
    default: return attribute_fault(kernel, op, type);
  }
}

}  // namespace cubist::ir
