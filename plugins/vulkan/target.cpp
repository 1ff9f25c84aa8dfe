#include "target.hpp"

#include "shapes.hpp"

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/shapes.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::vulkan {
namespace {

using spirv::Trait;

/// Vulkan promises 2.5 ULP of a division, and no more of a root.
constexpr std::uint32_t all_gaps = CUBIST_GAP_SUBNORMALS | CUBIST_GAP_DIVISION | CUBIST_GAP_FMA;

void set_planes(spirv::Target& target, std::uint32_t plane_dim) {
  target.name = fmt::format("plane{}", plane_dim);
  target.limits.plane_dim = plane_dim;
  target.limits.plane_dims = plane_dim | 1;
}

bool has_fixed_subgroups(const Adapter& adapter) {
  return adapter.v13.minSubgroupSize == adapter.v13.maxSubgroupSize;
}

/// Planes are subgroups where those are of a known size, full, and meet again as the IR says. This
/// is what the device lacks for that, or empty.
std::string_view lack_for_planes(const Adapter& adapter) {
  constexpr VkSubgroupFeatureFlags needed =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if ((adapter.v11.subgroupSupportedOperations & needed) != needed) {
    return "ballots, votes or shuffles in subgroups";
  }
  if (adapter.used.v13.computeFullSubgroups == VK_FALSE || adapter.v13.minSubgroupSize > 64 ||
      !(has_fixed_subgroups(adapter) || adapter.can_pin_subgroups())) {
    return "full subgroups of a known size of up to 64";
  }
  const bool reconverges = adapter.used.reconvergence.shaderMaximalReconvergence != VK_FALSE;
  return reconverges ? "" : newer::ReconvergenceFeatures::extension;
}

/// The first release of the device's driver that has maximal reconvergence, where that is known.
std::string_view cure_for_planes(const Adapter& adapter) {
  switch (adapter.v12.driverID) {
    case VK_DRIVER_ID_MESA_RADV:
    case VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA:
    case VK_DRIVER_ID_MESA_NVK:
    case VK_DRIVER_ID_MESA_LLVMPIPE: return "Mesa 24.1 or later";
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY: return "NVIDIA's driver 560 or later";
    default: return "A driver that has it";
  }
}

void choose_planes(spirv::Target& target, const Adapter& adapter) {
  if (!lack_for_planes(adapter).empty()) return set_planes(target, 1);
  const VkPhysicalDeviceVulkan13Properties& sizes = adapter.v13;
  const VkSubgroupFeatureFlags operations = adapter.v11.subgroupSupportedOperations;
  const bool is_fixed = has_fixed_subgroups(adapter);
  const std::uint32_t plane_dim = std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  set_planes(target, plane_dim);
  std::uint32_t& cube_dim = target.limits.max_cube_dim;
  const std::uint32_t most_planes = is_fixed ? UINT32_MAX : sizes.maxComputeWorkgroupSubgroups;
  cube_dim = std::min(cube_dim / plane_dim, most_planes) * plane_dim;
  target.traits.set(Trait::plane_arithmetic,
                    (operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0);
}

void choose_floats(spirv::Target& target, const Adapter& adapter, const Behaviour& behaviour) {
  const VkPhysicalDeviceVulkan12Properties& has = adapter.v12;
  const bool fuses_f32 = adapter.has_exact_fma() || behaviour.fuses_f32;
  const bool fuses_f64 = adapter.has_exact_fma() || behaviour.fuses_f64;
  bool keeps_16 = has.shaderDenormPreserveFloat16 != VK_FALSE;
  bool keeps_32 = has.shaderDenormPreserveFloat32 != VK_FALSE && fuses_f32;
  bool keeps_64 = has.shaderDenormPreserveFloat64 != VK_FALSE && fuses_f64;
  if (has.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
    keeps_16 = keeps_64 = keeps_16 && keeps_64;
  }
  if (has.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) {
    keeps_16 = keeps_32 = keeps_64 = keeps_32 && keeps_64;
  }
  const auto gaps = [](bool keeps, bool fuses) -> std::uint32_t {
    if (keeps) return CUBIST_GAP_DIVISION;
    return fuses ? CUBIST_GAP_DIVISION | CUBIST_GAP_SUBNORMALS : all_gaps;
  };
  target.limits.f32_gaps = gaps(keeps_32, fuses_f32);
  target.limits.f64_gaps = gaps(keeps_64, fuses_f64);
  // Vulkan's own bounds are looser, but this driver uses the instructions whose errors PTX states.
  if (has.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY && !keeps_32) {
    target.limits.flags |= CUBIST_TARGET_CLOSE_ESTIMATES;
  }
  const VkBool32 has_half =
      adapter.used.v12.shaderFloat16 & adapter.used.core.features.shaderInt16 &
      has.shaderRoundingModeRTEFloat16 & has.shaderSignedZeroInfNanPreserveFloat16;
  target.traits.set(Trait::half, keeps_16 && has_half != VK_FALSE);
  target.traits.set(Trait::float_controls2,
                    adapter.used.float_controls2.shaderFloatControls2 != VK_FALSE);
  target.traits.set(Trait::exact_fma, adapter.has_exact_fma());
}

/// Only a device can show its layouts, so code with these is fit for validators alone.
std::vector<cubist_matrix_shape> assumed_shapes() {
  using enum sdk::Scalar;
  std::vector<cubist_matrix_shape> shapes;
  for (const auto& [factor, sum] :
       {std::pair{f16, f32}, {f16, f16}, {bf16, f32}, {i8, i32}, {u8, i32}}) {
    cubist_matrix_shape& shape = shapes.emplace_back(
        sdk::matrix_shape(factor, factor, sum, 16, 16, 32 / sdk::Type(factor).bytes()));
    for (const cubist_matrix_role role : sdk::operand_roles) {
      shape.layouts[role] = sdk::dealt_layout(sdk::elements_in(shape, role), 32, 4);
    }
  }
  return shapes;
}

}  // namespace

spirv::Target minimal_target() {
  return {.name = "minimal",
          .limits = {.plane_dim = 1,
                     .plane_dims = 1,
                     .preferred_cube_dim = 128,
                     .max_cube_dim = 128,
                     .max_cube_count = {UINT16_MAX, UINT16_MAX, UINT16_MAX},
                     .max_shared_bytes = 16 << 10,
                     .max_local_bytes = 16 << 10,
                     .max_argument_bytes = max_argument_bytes,
                     .f32_gaps = all_gaps,
                     .f64_gaps = all_gaps}};
}

spirv::Target target_of(const Adapter& adapter, const Behaviour& behaviour) {
  spirv::Target target = minimal_target();
  target.traits = adapter.traits;
  cubist_target& limits = target.limits;
  const VkPhysicalDeviceLimits& own = adapter.properties.limits;
  limits.max_cube_dim =
      std::min(own.maxComputeWorkGroupInvocations, own.maxComputeWorkGroupSize[0]);
  std::ranges::copy(own.maxComputeWorkGroupCount, limits.max_cube_count);
  limits.max_shared_bytes = own.maxComputeSharedMemorySize / 16 * 16;
  choose_planes(target, adapter);
  limits.preferred_cube_dim = std::min(256U, limits.max_cube_dim);
  choose_floats(target, adapter, behaviour);
  target.matrix_shapes = behaviour.matrix_shapes;
  target.traits.set(Trait::doubled_factors, behaviour.doubles_factors);
  target.traits.set(Trait::matrix_loads, behaviour.loads_matrices);
  if (behaviour.has_opaque_matrices) limits.flags |= CUBIST_TARGET_OPAQUE_MATRICES;
  // Of AMD's 256, about a quarter go to the loads that its compilers start early, and on RDNA3 to
  // the second copies of a matrix unit's factors.
  if (adapter.is_amd()) limits.max_registers = 192;

  const Features& used = adapter.used;
  const VkBool32 has_views = used.shared_layout.workgroupMemoryExplicitLayout;
  for (const auto& [feature, has] : std::initializer_list<std::pair<cubist_feature, VkBool32>>{
           {CUBIST_FEATURE_F64, used.core.features.shaderFloat64},
           {CUBIST_FEATURE_GLOBAL_ATOMIC64, used.v12.shaderBufferInt64Atomics},
           {CUBIST_FEATURE_SHARED_ATOMIC64, used.v12.shaderSharedInt64Atomics & has_views}}) {
    if (has != VK_FALSE) limits.features |= feature;
  }
  for (const auto& [trait, has] : std::initializer_list<std::pair<Trait, VkBool32>>{
           {Trait::large_push, adapter.push_bytes >= 256},
           {Trait::global_8bit, used.v12.storageBuffer8BitAccess},
           {Trait::global_16bit, used.v11.storageBuffer16BitAccess},
           {Trait::shared_views, has_views},
           {Trait::shared_8bit, used.shared_layout.workgroupMemoryExplicitLayout8BitAccess},
           {Trait::shared_16bit, used.shared_layout.workgroupMemoryExplicitLayout16BitAccess},
           {Trait::global_f32_add, used.float_atomics.shaderBufferFloat32AtomicAdd},
           {Trait::global_f64_add, used.float_atomics.shaderBufferFloat64AtomicAdd},
           {Trait::shared_f32_add, used.float_atomics.shaderSharedFloat32AtomicAdd & has_views},
           {Trait::shared_f64_add, used.float_atomics.shaderSharedFloat64AtomicAdd & has_views}}) {
    target.traits.set(trait, has != VK_FALSE);
  }
  return target;
}

std::string slow_mode_of(const Adapter& adapter, const Behaviour& behaviour) {
  std::vector<std::string> causes;
  if (const std::string_view lack = lack_for_planes(adapter); !lack.empty()) {
    causes.push_back(
        fmt::format("its planes have one unit and it uses no matrix unit, since its driver lacks "
                    "{}. {} cures that.",
                    lack,
                    lack == newer::ReconvergenceFeatures::extension ? cure_for_planes(adapter)
                                                                    : "A driver that has them"));
  } else if (behaviour.matrix_shapes.empty() &&
             !usable_shapes(adapter, target_of(adapter, behaviour).limits.plane_dim).empty()) {
    causes.emplace_back(
        "its matrix unit is idle, since its cooperative matrices fail a trial product. No driver "
        "is known to cure that.");
  }
  if (!adapter.has_exact_fma() && !behaviour.fuses_f32) {
    causes.emplace_back(
        "math functions are slow, since its driver's Fma rounds twice. A driver that has "
        "VK_KHR_shader_fma cures that.");
  }
  return fmt::to_string(fmt::join(causes, " Also, "));
}

spirv::Target named_target(std::string_view name) {
  spirv::Target target = minimal_target();
  if (name == target.name) return target;
  if (name != "full32" && name != "full64" && name != "matrices32") {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       "there is no such target; use minimal, full32, full64 or matrices32");
  }
  set_planes(target, name == "full64" ? 64 : 32);
  target.name = name;
  cubist_target& limits = target.limits;
  limits.features =
      CUBIST_FEATURE_F64 | CUBIST_FEATURE_GLOBAL_ATOMIC64 | CUBIST_FEATURE_SHARED_ATOMIC64;
  limits.preferred_cube_dim = 256;
  limits.max_cube_dim = 1024;
  limits.max_shared_bytes = 48 << 10;
  limits.f32_gaps = limits.f64_gaps = CUBIST_GAP_DIVISION;
  for (const Trait trait :
       {Trait::large_push, Trait::global_8bit, Trait::global_16bit, Trait::shared_views,
        Trait::shared_8bit, Trait::shared_16bit, Trait::half, Trait::global_f32_add,
        Trait::shared_f32_add, Trait::global_f64_add, Trait::shared_f64_add,
        Trait::plane_arithmetic, Trait::float_controls2, Trait::exact_fma}) {
    target.traits.set(trait);
  }
  if (name == "matrices32") {
    target.matrix_shapes = assumed_shapes();
    target.traits.set(Trait::matrix_loads);
  }
  return target;
}

}  // namespace cubist::vulkan
