#include "target.hpp"

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/ops.hpp>

#include <fmt/format.h>

#include <charconv>

namespace cubist::cuda {
namespace {

using sdk::Opcode;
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

/// Narrow values live in 32-bit registers, extended by their sign.
bool converts_narrow(Type from, Type to) {
  return from.is_integer() && to.is_integer() && std::max(from.bits(), to.bits()) == 32;
}

}  // namespace

Target::Target(std::uint32_t architecture, std::uint32_t max_shared_bytes)
    : name_(fmt::format("sm_{}", architecture)),
      details_(fmt::format(".version {}\n.target sm_{}\n", nearest(architecture).ptx_version,
                           nearest(architecture).number)),
      max_shared_bytes_(max_shared_bytes) {}

Target Target::named(std::string_view name) {
  std::uint32_t number = 0;
  const char* end = name.data() + name.size();
  if (!name.starts_with("sm_") || std::from_chars(name.data() + 3, end, number).ptr != end ||
      number < min_architecture) {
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
          .features = CUBIST_FEATURE_F64,
          .plane_dims = 32,
          .preferred_cube_dim = 256,
          .max_cube_dim = 1024,
          .max_cube_count = {INT32_MAX, UINT16_MAX, UINT16_MAX},
          .max_shared_bytes = max_shared_bytes_,
          .max_local_bytes = 64 << 10,
          .max_argument_bytes = 4096};
}

bool supports(const cubist_op_query& op) {
  const auto code = static_cast<Opcode>(op.code);
  // Units of one plane that part ways before a barrier could wait for each other for ever.
  if (code == Opcode::sync_cube) return op.attributes[0] <= CUBIST_ARRIVAL_PLANES;
  if (op.type.scalar < CUBIST_BOOL || op.type.scalar > CUBIST_F64) return false;

  const Type type = op.type;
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
    case Opcode::convert: return !type.is_vector() && converts_narrow(type, op.results[0]);
    default: break;
  }
  if (type.is_vector() || type.is_narrow()) return false;
  switch (code) {
    case Opcode::unit_id:
    case Opcode::min:
    case Opcode::max:
    case Opcode::atomic_exchange:
    case Opcode::atomic_add:
    case Opcode::atomic_and:
    case Opcode::atomic_or:
    case Opcode::atomic_xor: return true;
    case Opcode::atomic_min:
    case Opcode::atomic_max: return type.is_integer();
    case Opcode::abs: return type.is_float() || type.is_signed();
    case Opcode::trailing_zeros:
    case Opcode::shuffle_unchecked: return type.bits() == 32;
    // In every other form, a NaN gives the top bit.
    case Opcode::to_int: return type.bits() == 32 && Type(op.results[0]).bits() == 32;
    default: return false;
  }
}

}  // namespace cubist::cuda
