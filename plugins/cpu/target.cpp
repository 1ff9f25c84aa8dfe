#include "target.hpp"

#include "amx.hpp"

#include <cubist/sdk/forms.hpp>
#include <cubist/sdk/guard.hpp>

#include <fmt/ranges.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <set>

namespace cubist::cpu {
namespace {

using sdk::Opcode;

#ifdef __x86_64__
constexpr bool is_x86 = true;
#else
constexpr bool is_x86 = false;
#endif

/// What every processor of the host's architecture has.
#ifdef __aarch64__
constexpr Isa common_isa = Isa::neon;
#else
constexpr Isa common_isa = Isa::baseline;
#endif

struct IsaInfo {
  const char* name;
  std::uint32_t plane_dim;
  /// For LLVM, the least processor that has it.
  const char *processor, *features;
};

/// In the order of Isa. Unless it is told that gathers are fast, LLVM branches for each lane. For
/// the host's own instruction set, it goes by what it knows of that processor instead.
constexpr std::array<IsaInfo, 4> isas{{{"baseline", 4, is_x86 ? "x86-64" : "generic", ""},
                                       {"neon", 4, "generic", "+neon"},
                                       {"avx2", 8, "x86-64-v3", "+fast-gather"},
                                       {"avx512", 16, "x86-64-v4", ""}}};

const IsaInfo& info(Isa isa) { return isas.at(static_cast<std::size_t>(isa)); }

Isa isa_called(std::string_view name) {
  for (const Isa isa : {Isa::baseline, Isa::neon, Isa::avx2, Isa::avx512}) {
    if (name == info(isa).name && (is_x86 || isa < Isa::avx2)) return isa;
  }
  throw sdk::Failure(CUBIST_UNSUPPORTED,
                     fmt::format("there is no such instruction set; use native, {}",
                                 is_x86 ? "avx512, avx2, baseline or neon" : "baseline or neon"));
}

bool is_plain(cubist_type type) { return type.scalar >= CUBIST_BOOL && type.scalar <= CUBIST_F64; }

/// The processors convert f16, and do nothing else with it.
bool converts_f16(const cubist_op_query& op) {
  if (op.type.lanes != 1 || op.result_count != 1) return false;
  const auto [low, high] = std::minmax(op.type.scalar, op.results[0].scalar);
  return high == CUBIST_F16 && (op.code == CUBIST_OP_CONSTANT || op.code == CUBIST_OP_BITCAST ||
                                (op.code == CUBIST_OP_CONVERT && low == CUBIST_F32));
}

/// Arm's minimum and maximum give NaN for a signalling NaN. And LLVM 19's loop for an atomic sum of
/// floats ignores whether its store succeeded, so it loses updates.
bool is_wrong_on_arm(Opcode code) {
  return code == Opcode::min || code == Opcode::max || code == Opcode::plane_min ||
         code == Opcode::plane_max || code == Opcode::atomic_add;
}

}  // namespace

Target::Target(Details details, std::string_view processor, std::string_view features)
    : isa_(details.isa) {
  processor.copy(details.processor.data(), details.processor.size() - 1);
  details_ = sdk::to_details(details, features);
}

Target Target::named(std::string_view isa) {
  if (isa == "native") return on_host(isa);
  if (is_x86 && isa == "amx") {
    return {{.isa = Isa::avx512, .has_byte_dots = true, .has_bf16_dots = true, .has_amx = true},
            "sapphirerapids",
            "-avx512fp16"};
  }
  const Isa chosen = isa_called(isa);
  return {{.isa = chosen}, info(chosen).processor, info(chosen).features};
}

Target Target::on_host(std::string_view isa, Options options) {
  const llvm::StringMap<bool> has = llvm::sys::getHostCPUFeatures();
  const bool has_avx2 =
      has.lookup("avx2") && has.lookup("fma") && has.lookup("bmi2") && has.lookup("f16c");
  const bool has_avx512 =
      has_avx2 && has.lookup("avx512bw") && has.lookup("avx512dq") && has.lookup("avx512vl");
  const Isa best = has_avx512 ? Isa::avx512 : has_avx2 ? Isa::avx2 : common_isa;
  if ((isa == "avx512" && !has_avx512) || (isa == "avx2" && !has_avx2)) {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       fmt::format(R"(this processor lacks {}; set "isa" to "native" or "{}")", isa,
                                   info(best).name));
  }
  Details details{.isa = isa == "native" ? best : isa_called(isa), .options = options};
  // LLVM reads Arm's features from /proc/cpuinfo, which an emulator or a sandbox may not have.
  if (details.isa != best || (best == Isa::neon && !has.lookup("neon"))) {
    return {details, info(details.isa).processor, info(details.isa).features};
  }

  std::set<std::string> features;
  for (const auto& entry : has) {
    // With AVX512-FP16, LLVM 19 gets a kernel wrong: random program 2626. F16C does all we ask for.
    // Planes on Arm have NEON's fixed width, and no kernel has run with SVE.
    const bool is_used =
        entry.second && entry.first() != "avx512fp16" && !entry.first().starts_with("sve");
    features.insert((is_used ? "+" : "-") + entry.first().str());
  }
  details.has_byte_dots = has_avx512 && has.lookup("avx512vnni");
  details.has_bf16_dots = has_avx512 && has.lookup("avx512bf16");
  details.has_amx =
      isa == "native" && has.lookup("amx-bf16") && has.lookup("amx-int8") && amx::is_available();
  return {details, llvm::sys::getHostCPUName(), fmt::to_string(fmt::join(features, ","))};
}

cubist_target Target::describe() const {
  return {.size = sizeof(cubist_target),
          .plane_dim = info(isa_).plane_dim,
          .name = info(isa_).name,
          .details = details_.c_str(),
          .features = CUBIST_FEATURE_F64 | CUBIST_FEATURE_CUBE_PROGRESS |
                      CUBIST_FEATURE_GLOBAL_ATOMIC64 | CUBIST_FEATURE_SHARED_ATOMIC64,
          // Planes of two registers overlap their waits, and halve the scalar work. No plane may
          // have more than 32 lanes, since masks are kept in words.
          .plane_dims = (isa_ >= Isa::avx2 ? 4 : 2) * info(isa_).plane_dim - 1,
          .preferred_cube_dim = 256,
          .max_cube_dim = 1024,
          // Their product must fit 64 bits.
          .max_cube_count = {UINT32_MAX, UINT16_MAX, UINT16_MAX},
          .max_shared_bytes = 2 << 20,
          .max_local_bytes = 64 << 10,
          .max_argument_bytes = 4096,
          .flags = CUBIST_TARGET_UNBANKED_SHARED | CUBIST_TARGET_FEW_REGISTERS |
                   CUBIST_TARGET_SERIAL_PLANES};
}

bool supports(const cubist_target& target, const cubist_op_query& op) {
  const auto code = static_cast<Opcode>(op.code);
  if (code == Opcode::sync_cube) return sdk::attribute(op, "arrival") <= CUBIST_ARRIVAL_SURVIVORS;
  const Details details = details_of(target);
  if (sdk::is_tile_op(code))
    return code == Opcode::tile_mma && details.has_amx && amx::supports(op);

  const bool is_modern = details.isa != Isa::baseline;
  if (!is_plain(op.type) || !std::all_of(op.results, op.results + op.result_count, is_plain)) {
    return is_modern && converts_f16(op);
  }

  const sdk::Type type = op.type;
  switch (code) {
    case Opcode::construct:
    case Opcode::extract: return true;
    case Opcode::load:
    case Opcode::store:
    case Opcode::load_if:
    case Opcode::store_if:
      // Local memory interleaves the scalars of a plane's units.
      return type.lanes <= (op.space == CUBIST_SPACE_LOCAL ? 1 : max_access_lanes);
    default: break;
  }
  if (type.is_vector()) return false;
  if (op.space != 0 && sdk::attribute(op, "order") != CUBIST_ORDER_RELAXED) return false;
  const bool is_arm = !is_x86 || details.isa == Isa::neon;
  if (is_arm && type.is_float() && is_wrong_on_arm(code)) return false;
  switch (code) {
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::round:
    case Opcode::trunc: return is_modern;
    case Opcode::rsqrt: return target.plane_dim >= (type.scalar == sdk::Scalar::f32 ? 8U : 16U);
    case Opcode::dot2: return target.plane_dim == 16 && details.has_bf16_dots;
    case Opcode::atomic_min:
    case Opcode::atomic_max: return type.is_integer();
    case Opcode::unit_id:
    case Opcode::abs:
    case Opcode::min:
    case Opcode::max:
    case Opcode::dot4:
    case Opcode::saturating_add:
    case Opcode::saturating_sub:
    case Opcode::trailing_zeros:
    case Opcode::leading_zeros:
    case Opcode::count_ones:
    case Opcode::reverse_bits:
    case Opcode::rotate_left:
    case Opcode::atomic_store:
    case Opcode::atomic_exchange:
    case Opcode::atomic_add:
    case Opcode::atomic_and:
    case Opcode::atomic_or:
    case Opcode::atomic_xor:
    case Opcode::shuffle_unchecked:
    case Opcode::plane_sum:
    case Opcode::plane_product:
    case Opcode::plane_min:
    case Opcode::plane_max: return true;
    default: return sdk::is_known(code) && sdk::info(code).set == CUBIST_SET_BASE;
  }
}

}  // namespace cubist::cpu
