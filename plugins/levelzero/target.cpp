#include "target.hpp"

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/shapes.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <span>

namespace cubist::levelzero {
namespace {

using spirv::Driver;
using spirv::Trait;

constexpr std::uint64_t atomics64 = CUBIST_FEATURE_GLOBAL_ATOMIC64 | CUBIST_FEATURE_SHARED_ATOMIC64;

/// What Level Zero asks of every device.
spirv::Target common_target(std::uint32_t plane_dim, std::uint32_t max_cube_dim,
                            std::uint32_t max_shared_bytes, std::uint32_t block_bytes) {
  const std::uint32_t whole_planes = max_cube_dim / plane_dim * plane_dim;
  spirv::Target target{
      .name = fmt::format("plane{}", plane_dim),
      .limits = {.plane_dim = plane_dim,
                 .plane_dims = plane_dim | 1,
                 .preferred_cube_dim = std::min(256U, whole_planes),
                 .max_cube_dim = whole_planes,
                 .max_cube_count = {INT32_MAX, INT32_MAX, INT32_MAX},
                 .max_shared_bytes = max_shared_bytes / 16 * 16,
                 .max_local_bytes = 16 << 10,
                 .max_argument_bytes = std::min(block_bytes, max_block_bytes) / 8 * 8 - 16,
                 // No build flag of the specification asks for better than 2.5 ULP.
                 .f32_gaps = CUBIST_GAP_DIVISION}};
  for (const Trait trait : {Trait::kernel, Trait::global_8bit, Trait::global_16bit,
                            Trait::shared_views, Trait::shared_8bit, Trait::shared_16bit}) {
    target.traits.set(trait);
  }
  target.traits.set(Trait::plane_arithmetic, plane_dim > 1);
  // A subgroup's barrier would wait for the units that are not active too.
  target.traits.set(Trait::lockstep);
  return target;
}

/// A lane holds one column of `b` and of `c`. Each row of `a` is 32 bytes, dealt out evenly.
std::vector<cubist_matrix_shape> dpas_shapes(std::uint32_t plane_dim) {
  using enum sdk::Scalar;
  std::vector<cubist_matrix_shape> shapes;
  for (const auto& [a, b, c] : {std::array{f16, f16, f32},
                                {bf16, bf16, f32},
                                {i8, i8, i32},
                                {i8, u8, i32},
                                {u8, i8, i32},
                                {u8, u8, i32}}) {
    const std::uint32_t depth = 32 / sdk::Type(a).bytes();
    cubist_matrix_shape& shape =
        shapes.emplace_back(sdk::matrix_shape(a, b, c, 8, plane_dim, depth));
    for (const cubist_matrix_role role : sdk::operand_roles) {
      shape.layouts[role] = sdk::dealt_layout(sdk::elements_in(shape, role), plane_dim,
                                              role == CUBIST_ROLE_A ? depth / plane_dim : 1);
    }
  }
  return shapes;
}

/// A GPU's smallest subgroups leave each unit the most registers, and its matrix unit works in no
/// others. A CPU's driver is fastest with 16.
std::uint32_t best_plane_dim(const Adapter& adapter) {
  const std::uint32_t wanted = adapter.properties.type == ZE_DEVICE_TYPE_GPU ? 8 : 16;
  std::uint32_t best = 1;
  for (const std::uint32_t size :
       std::span(adapter.compute.subGroupSizes, adapter.compute.numSubGroupSizes)) {
    const bool is_usable = adapter.has_subgroup_ops && std::has_single_bit(size) && size <= 64;
    const bool is_nearer = best < wanted ? size > best : size >= wanted && size < best;
    if (is_usable && is_nearer) best = size;
  }
  return best;
}

/// For an Intel GPU, whose planes are its smallest subgroups.
void describe_gpu(spirv::Target& target, bool has_dpas) {
  cubist_target& limits = target.limits;
  if (has_dpas) target.matrix_shapes = dpas_shapes(limits.plane_dim);
  // A cube has at most 64 of the GPU's threads, and each plane takes one.
  limits.max_cube_dim = std::min(limits.max_cube_dim, 64 * limits.plane_dim);
  // A thread has 128 registers, or with a matrix unit 256 if it asks. The compiler keeps about a
  // quarter for the payloads of its messages to memory.
  limits.max_registers = has_dpas ? 192 : 96;
  // Where there are no subgroups of 8, the compiler takes 32 even if it must then spill.
  target.traits.set(Trait::pins_subgroups, limits.plane_dim == 16);
}

}  // namespace

spirv::Target target_of(const Adapter& adapter) {
  const ze_device_compute_properties_t& compute = adapter.compute;
  const ze_device_module_properties_t& modules = adapter.modules;
  spirv::Target target = common_target(best_plane_dim(adapter),
                                       std::min(compute.maxTotalGroupSize, compute.maxGroupSizeX),
                                       compute.maxSharedLocalMemory, modules.maxArgumentsSize);
  cubist_target& limits = target.limits;
  if (adapter.properties.type == ZE_DEVICE_TYPE_GPU &&
      (limits.plane_dim == 8 || limits.plane_dim == 16)) {
    describe_gpu(target, adapter.has_dpas);
  }
  std::ranges::copy(
      std::array{compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ},
      limits.max_cube_count);
  if ((modules.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0) limits.features |= CUBIST_FEATURE_F64;
  if ((modules.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS) != 0) limits.features |= atomics64;
  if ((modules.fp32flags & ZE_DEVICE_FP_FLAG_DENORM) == 0) limits.f32_gaps |= CUBIST_GAP_SUBNORMALS;

  constexpr ze_device_fp_flags_t ieee =
      ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
  spirv::Traits& traits = target.traits;
  const bool is_cpu = adapter.properties.type == ZE_DEVICE_TYPE_CPU;
  traits.set(Trait::on_cpu, is_cpu);
  if (adapter.is_intel) {
    traits.set_driver(is_cpu ? Driver::intel_cpu : Driver::intel_gpu, {adapter.build, 0, 0});
  }
  traits.set(Trait::half, (modules.flags & ZE_DEVICE_MODULE_FLAG_FP16) != 0 &&
                              (modules.fp16flags & ieee) == ieee);
  const ze_float_atomic_ext_properties_t& atomics = adapter.float_atomics;
  traits.set(Trait::global_f32_add,
             (atomics.fp32Flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD) != 0);
  traits.set(Trait::shared_f32_add,
             (atomics.fp32Flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD) != 0);
  traits.set(Trait::global_f64_add,
             (atomics.fp64Flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD) != 0);
  traits.set(Trait::shared_f64_add,
             (atomics.fp64Flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD) != 0);
  return target;
}

spirv::Target named_target(std::string_view name) {
  const bool is_tgllp = name == "tgllp", is_pvc = name == "pvc";
  if (!is_tgllp && !is_pvc && name != "dg2") {
    throw sdk::Failure(CUBIST_UNSUPPORTED, "there is no such target; use tgllp, dg2 or pvc");
  }
  spirv::Target target =
      common_target(is_pvc ? 16 : 8, is_pvc ? 1024 : 512, (is_pvc ? 128U : 64U) << 10, 2048);
  target.name = name;
  target.traits.set_driver(Driver::intel_gpu);
  describe_gpu(target, !is_tgllp);
  target.limits.features = is_pvc ? atomics64 | CUBIST_FEATURE_F64 : atomics64;
  target.traits.set(Trait::half);
  target.traits.set(Trait::global_f32_add, !is_tgllp);
  target.traits.set(Trait::global_f64_add, is_pvc);
  return target;
}

}  // namespace cubist::levelzero
