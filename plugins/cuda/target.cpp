#include "target.hpp"

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/ops.hpp>

#include <fmt/format.h>

#include <charconv>

namespace cubist::cuda {
namespace {

using sdk::Opcode;
using sdk::Scalar;
using sdk::Type;

struct Architecture {
  std::uint32_t number;
  /// The lowest that knows it, since a driver refuses versions newer than itself.
  const char* ptx_version;
  std::uint32_t max_shared_kib;
};

constexpr std::array<Architecture, 8> architectures{{{75, "6.3", 64},
                                                     {80, "7.0", 163},
                                                     {86, "7.1", 99},
                                                     {87, "7.4", 163},
                                                     {89, "7.8", 99},
                                                     {90, "7.8", 227},
                                                     {100, "8.6", 227},
                                                     {120, "8.7", 99}}};

/// PTX runs on every later architecture too.
Architecture nearest(std::uint32_t number) {
  Architecture found = architectures.front();
  for (const Architecture& known : architectures) {
    if (known.number <= number) found = known;
  }
  return found;
}

/// Of a name such as "sm_90"; 0 if it is none.
std::uint32_t architecture_of(std::string_view name) {
  std::uint32_t number = 0;
  const char* end = name.data() + name.size();
  const bool is_valid =
      name.starts_with("sm_") && std::from_chars(name.data() + 3, end, number).ptr == end;
  return is_valid ? number : 0;
}

/// Narrow integers live in 32-bit registers, extended by their sign.
bool converts_narrow(Type from, Type to) {
  return from.is_integer() && to.is_integer() && std::max(from.bits(), to.bits()) == 32;
}

bool supports_small(std::uint32_t architecture, Opcode code, Type type, Type result) {
  const Type small = result.is_small_float() ? result : type;
  const Scalar other = result.is_small_float() ? type.scalar : result.scalar;
  const bool is_f16 = small.scalar == Scalar::f16;
  const bool is_bf16 = small.scalar == Scalar::bf16 && architecture >= 80;
  const bool is_later = small.scalar >= Scalar::tf32 && small.scalar <= Scalar::e5m2;
  if (type.lanes > 2 || !(is_f16 || is_bf16 || (is_later && architecture >= 90))) return false;
  switch (code) {
    case Opcode::constant:
    case Opcode::construct:
    case Opcode::extract: return true;
    case Opcode::bitcast: return !type.is_vector();
    case Opcode::convert:
      if (type.is_vector() && small.bits() != 8) {
        return type.scalar == Scalar::f32 && small.bits() == 16 && architecture >= 80;
      }
      // From bf16 and tf32, a shift or a mask is all that it takes.
      return other == Scalar::f32 && (small == result || is_f16 || small.bits() == 8);
    case Opcode::fma: return is_f16 || is_bf16;
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul: return is_f16 || (is_bf16 && architecture >= 90);
    default: return false;
  }
}

bool approximates(std::uint32_t architecture, Opcode code) {
  return code == Opcode::exp2 || code == Opcode::log2 || code == Opcode::sin ||
         code == Opcode::cos || code == Opcode::rsqrt ||
         (code == Opcode::tanh && architecture >= 80);
}

}  // namespace

Target::Target(std::uint32_t architecture, std::uint32_t max_shared_bytes)
    : name_(fmt::format("sm_{}", architecture)),
      details_(fmt::format(".version {}\n.target sm_{}\n", nearest(architecture).ptx_version,
                           nearest(architecture).number)),
      max_shared_bytes_(max_shared_bytes) {}

Target Target::named(std::string_view name) {
  const std::uint32_t number = architecture_of(name);
  if (number < min_architecture) {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       "there is no such target; use sm_75 or a later one, such as sm_90");
  }
  return {number, nearest(number).max_shared_kib << 10};
}

cubist_target Target::describe() const {
  return {.size = sizeof(cubist_target),
          .plane_dim = 32,
          .name = name_.c_str(),
          .details = details_.c_str(),
          .features = CUBIST_FEATURE_F64 | CUBIST_FEATURE_CUBE_PROGRESS |
                      CUBIST_FEATURE_GLOBAL_ATOMIC64 | CUBIST_FEATURE_SHARED_ATOMIC64 |
                      CUBIST_FEATURE_PTX,
          .plane_dims = 32,
          .preferred_cube_dim = 256,
          .max_cube_dim = 1024,
          .max_cube_count = {INT32_MAX, UINT16_MAX, UINT16_MAX},
          .max_shared_bytes = max_shared_bytes_,
          .max_local_bytes = 64 << 10,
          .max_argument_bytes = 4096};
}

bool supports(const cubist_target& target, const cubist_op_query& op) {
  const auto code = static_cast<Opcode>(op.code);
  // Units of one plane that part ways before a barrier could wait for each other for ever.
  if (code == Opcode::sync_cube) return op.attributes[0] <= CUBIST_ARRIVAL_PLANES;
  const cubist_type made = op.result_count != 0 ? op.results[0] : op.type;
  if (op.type.scalar < CUBIST_BOOL || std::max(op.type.scalar, made.scalar) > CUBIST_E5M2) {
    return false;
  }

  const Type type = op.type, result = made;
  const std::uint32_t architecture = architecture_of(target.name);
  if (type.is_small_float() || result.is_small_float()) {
    return supports_small(architecture, code, type, result);
  }
  switch (code) {
    case Opcode::constant:
    case Opcode::construct:
    case Opcode::extract: return true;
    case Opcode::load:
    case Opcode::store:
    case Opcode::load_if:
    case Opcode::store_if:
      return type.lanes <= 4 && type.bytes() <= 16 &&
             op.attributes[CUBIST_ACCESS_ALIGN] >= type.bytes();
    case Opcode::convert: return !type.is_vector() && converts_narrow(type, result);
    default: break;
  }
  if (type.is_vector() || type.is_narrow()) return false;
  switch (code) {
    case Opcode::unit_id:
    case Opcode::min:
    case Opcode::max:
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::round:
    case Opcode::trunc:
    case Opcode::mul_hi:
    case Opcode::dot4:
    case Opcode::trailing_zeros:
    case Opcode::leading_zeros:
    case Opcode::count_ones:
    case Opcode::reverse_bits:
    case Opcode::plane_any:
    case Opcode::atomic_load:
    case Opcode::atomic_store:
    case Opcode::atomic_compare_exchange:
    case Opcode::atomic_exchange:
    case Opcode::atomic_add:
    case Opcode::atomic_and:
    case Opcode::atomic_or:
    case Opcode::atomic_xor: return true;
    case Opcode::atomic_min:
    case Opcode::atomic_max: return type.is_integer();
    case Opcode::abs: return type.is_float() || type.is_signed();
    case Opcode::minimum:
    case Opcode::maximum: return type.bits() == 32 && architecture >= 80;
    case Opcode::saturating_add:
    case Opcode::saturating_sub: return type.scalar == Scalar::i32;
    case Opcode::plane_sum:
    case Opcode::plane_min:
    case Opcode::plane_max: return type.is_integer() && type.bits() == 32 && architecture >= 80;
    case Opcode::rotate_left:
    case Opcode::shuffle_unchecked: return type.bits() == 32;
    // In every other form, a NaN gives the top bit.
    case Opcode::to_int: return type.bits() == 32 && result.bits() == 32;
    default:
      return (op.flags & CUBIST_OP_FLAG_FAST) != 0 && type.scalar == Scalar::f32 &&
             approximates(architecture, code);
  }
}

}  // namespace cubist::cuda
