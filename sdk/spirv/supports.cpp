#include <cubist/sdk/forms.hpp>
#include <cubist/spirv/writer.hpp>

namespace cubist::spirv {
namespace {

using sdk::Opcode;
using sdk::Scalar;
using sdk::Type;

bool supports_half(Opcode code, Type type, Type result) {
  if (std::max(type.lanes, result.lanes) > 2) return false;
  switch (code) {
    case Opcode::constant:
    case Opcode::bitcast: return !type.is_vector();
    case Opcode::construct:
    case Opcode::extract:
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul: return true;
    case Opcode::convert: return type.scalar == Scalar::f32 || result.scalar == Scalar::f32;
    default: return false;
  }
}

bool supports_access(const Traits& traits, const cubist_op_query& op) {
  const Type type = op.type;
  const bool is_shared = op.space == CUBIST_SPACE_SHARED;
  if (op.space == CUBIST_SPACE_LOCAL || sdk::attribute(op, "align") < type.bytes()) {
    return false;
  }
  if (type.is_vector()) {
    return !type.is_narrow() && type.bytes() <= 16 &&
           (!is_shared || traits.has(Trait::shared_views));
  }
  return type.bits() == 8 ? traits.has(is_shared ? Trait::shared_8bit : Trait::global_8bit)
                          : traits.has(is_shared ? Trait::shared_16bit : Trait::global_16bit);
}

/// The host makes the other orders with fences.
bool supports_atomic(const Traits& traits, const cubist_op_query& op) {
  const Type type = op.type;
  const bool is_shared = op.space == CUBIST_SPACE_SHARED;
  if (sdk::attribute(op, "order") != CUBIST_ORDER_RELAXED) return false;
  if (type.is_integer()) return true;
  if (op.code != CUBIST_OP_ATOMIC_ADD) return false;
  return type.bits() == 32 ? traits.has(is_shared ? Trait::shared_f32_add : Trait::global_f32_add)
                           : traits.has(is_shared ? Trait::shared_f64_add : Trait::global_f64_add);
}

/// The driver's loads start at multiples of 16 bytes.
bool supports_tile_product(const cubist_target& target, const cubist_op_query& op) {
  const std::uint64_t number = sdk::attribute(op, "shape");
  if (!Traits(target).has(Trait::matrix_loads) || number >= target.matrix_shape_count) return false;
  const auto is_readable = [](std::uint64_t attribute) {
    const auto tile = sdk::form_in<cubist_tile_form>(attribute);
    return attribute == 0 || (tile.swizzle == 0 && tile.pitch % 16 == 0 && tile.align_bits >= 4);
  };
  return has_wide_rows(target.matrix_shapes[number]) && is_readable(sdk::attribute(op, "a_tile")) &&
         is_readable(sdk::attribute(op, "b_tile"));
}

bool claims(const cubist_target& target, const cubist_op_query& op) {
  const auto code = static_cast<Opcode>(op.code);
  if (code == Opcode::matrix_tile_mma) return supports_tile_product(target, op);
  if (code == Opcode::matrix_tile_store) return (target.flags & CUBIST_TARGET_OPAQUE_MATRICES) != 0;
  const cubist_type made = op.result_count != 0 ? op.results[0] : op.type;
  if (!sdk::is_known(code) || sdk::is_tile_op(code) || op.type.scalar < CUBIST_BOOL ||
      std::max(op.type.scalar, made.scalar) > CUBIST_F16) {
    return false;
  }

  const Traits traits(target);
  const Type type = op.type, result = made;
  if (type.is_small_float() || result.is_small_float()) {
    return traits.has(Trait::half) && supports_half(code, type, result);
  }
  switch (code) {
    case Opcode::constant:
    case Opcode::construct:
    case Opcode::extract: return true;
    case Opcode::load:
    case Opcode::store: return supports_access(traits, op);
    case Opcode::convert:
      return !type.is_vector() && type.is_integer() && result.is_integer() &&
             std::max(type.bits(), result.bits()) == 32;
    default: break;
  }
  if (!type.is_base() || !result.is_base()) return false;
  if (sdk::is_atomic(code)) return supports_atomic(traits, op);

  const bool is_kernel = traits.has(Trait::kernel);
  const bool is_strict = is_kernel || traits.has(Trait::float_controls2) || !type.is_float();
  switch (code) {
    case Opcode::unit_id:
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::plane_any:
    case Opcode::plane_elect: return true;
    case Opcode::min:
    case Opcode::max: return is_strict;
    case Opcode::abs: return type.is_float() && is_strict;
    // In a shader, these two may flush a subnormal whatever the mode.
    case Opcode::floor:
    case Opcode::ceil:
      if (!is_kernel && (target.f32_gaps & CUBIST_GAP_SUBNORMALS) == 0) return false;
      [[fallthrough]];
    // A shader has these in 32 bits alone, or need not get them right in 64.
    case Opcode::round:
    case Opcode::trunc:
    case Opcode::mul_hi:
    case Opcode::count_ones:
    case Opcode::leading_zeros:
    case Opcode::trailing_zeros: return is_kernel || (type.bits() == 32 && is_strict);
    case Opcode::reverse_bits:
    case Opcode::dot4: return !is_kernel && type.bits() == 32;
    case Opcode::shuffle_unchecked: return type.bits() == 32;
    // The order in which floats are combined is the driver's choice.
    case Opcode::plane_sum:
    case Opcode::plane_product:
    case Opcode::plane_min:
    case Opcode::plane_max:
    case Opcode::plane_scan_sum:
    case Opcode::plane_scan_product:
      return traits.has(Trait::plane_arithmetic) && !traits.has(Quirk::plane_reductions) &&
             type.is_integer() && type.bits() == 32;
    // A kernel's quick forms promise no accuracy, and a shader's sine only some near zero.
    case Opcode::exp2:
    case Opcode::log2:
    case Opcode::rsqrt:
      return !is_kernel && type.scalar == Scalar::f32 && (op.flags & CUBIST_OP_FLAG_FAST) != 0;
    default: return false;
  }
}

}  // namespace

bool has_wide_rows(const cubist_matrix_shape& shape) {
  const std::uint32_t size = Type(static_cast<Scalar>(shape.scalars[CUBIST_ROLE_A])).bytes();
  return std::min({shape.rows, shape.columns, shape.depth}) * size >= 16;
}

std::uint32_t supports(const cubist_target* target, const cubist_op_query* op) {
  return claims(*target, *op) ? 1 : 0;
}

}  // namespace cubist::spirv
