#include "shapes.hpp"

#include "layouts.hpp"
#include "sketch.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

namespace cubist::vulkan {
namespace {

using sdk::Scalar;
using Shapes = std::vector<cubist_matrix_shape>;

#ifdef VK_KHR_cooperative_matrix

std::optional<Scalar> scalar_of(const Features& used, VkComponentTypeKHR type) {
  const auto where = [](VkBool32 has, Scalar scalar) {
    return has != VK_FALSE ? std::optional(scalar) : std::nullopt;
  };
  switch (type) {
    case VK_COMPONENT_TYPE_FLOAT16_KHR: return where(used.v12.shaderFloat16, Scalar::f16);
    case VK_COMPONENT_TYPE_FLOAT32_KHR: return Scalar::f32;
    case VK_COMPONENT_TYPE_SINT8_KHR: return where(used.v12.shaderInt8, Scalar::i8);
    case VK_COMPONENT_TYPE_UINT8_KHR: return where(used.v12.shaderInt8, Scalar::u8);
    case VK_COMPONENT_TYPE_SINT32_KHR:
    case VK_COMPONENT_TYPE_UINT32_KHR: return Scalar::i32;
#ifdef VK_KHR_shader_bfloat16
    case VK_COMPONENT_TYPE_BFLOAT16_KHR:
      return where(used.bf16.shaderBFloat16CooperativeMatrix, Scalar::bf16);
#endif
    default: return std::nullopt;
  }
}

std::optional<cubist_matrix_shape> shape_of(const Features& used,
                                            const VkCooperativeMatrixPropertiesKHR& listed) {
  const auto a = scalar_of(used, listed.AType), b = scalar_of(used, listed.BType),
             c = scalar_of(used, listed.CType);
  const bool has_no_sign = a == Scalar::u8 && b == Scalar::u8;
  // Wider factors may be rounded first, and a bf16 sum cannot count far enough to be measured.
  if (!a || !b || !c || sdk::Type(*a).bits() > 16 || sdk::Type(*b).bits() > 16 ||
      c == Scalar::bf16 || listed.CType != listed.ResultType ||
      has_no_sign != (listed.CType == VK_COMPONENT_TYPE_UINT32_KHR) ||
      listed.scope != VK_SCOPE_SUBGROUP_KHR || listed.saturatingAccumulation != VK_FALSE) {
    return std::nullopt;
  }
  return sdk::matrix_shape(*a, *b, *c, listed.MSize, listed.NSize, listed.KSize);
}

Shapes listed_shapes(const Adapter& adapter) {
  if (adapter.used.matrices.cooperativeMatrix == VK_FALSE) return {};
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vkGetInstanceProcAddr(instance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  Shapes shapes;
  for (const auto& listed : enumerate<VkCooperativeMatrixPropertiesKHR>(
           [&](auto* count, auto all) {
             check(list(adapter.handle, count, all), "listing shapes");
           },
           {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR})) {
    if (const auto shape = shape_of(adapter.used, listed)) shapes.push_back(*shape);
  }
  return shapes;
}

#else

Shapes listed_shapes(const Adapter& /*adapter*/) { return {}; }

#endif

bool fills_words(const cubist_matrix_shape& shape, std::uint32_t plane_dim) {
  return std::ranges::all_of(sdk::operand_roles, [&](cubist_matrix_role role) {
    const std::uint32_t elements = sdk::elements_in(shape, role);
    return std::has_single_bit(elements) && elements <= Trials::most_elements &&
           sdk::words_in(shape, role, plane_dim) != 0;
  });
}

/// Each unit has a record, with the operands of each shape in turn. The sums replace the addends.
std::string write_shader(const spirv::Target& target, std::uint32_t record_bytes) {
  Sketch sketch;
  const std::uint32_t plane_dim = target.limits.plane_dim;
  const cubist_value first =
      sketch.compute(CUBIST_OP_MUL, CUBIST_U32,
                     {sketch.compute(CUBIST_OP_CUBE_ID, CUBIST_U32, {}, {0}),
                      sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {plane_dim})});
  const cubist_value unit = sketch.compute(
      CUBIST_OP_ADD, CUBIST_U32, {first, sketch.compute(CUBIST_OP_LANE_ID, CUBIST_U32, {})});
  std::uint64_t offset = 0, number = 0;
  for (const cubist_matrix_shape& shape : target.matrix_shapes) {
    const std::uint64_t sums_at = offset;
    Sketch::Values operands, sums;
    for (const cubist_matrix_role role : sdk::operand_roles) {
      const auto type = sdk::type_in(shape, role).is_base()
                            ? static_cast<cubist_scalar>(shape.scalars[role])
                            : CUBIST_U32;
      for (std::uint32_t i = 0; i < sdk::words_in(shape, role, plane_dim); ++i, offset += 4) {
        operands.push_back(
            sketch.compute(CUBIST_OP_LOAD, type, {unit}, {0, record_bytes, offset, 4}));
        if (role == CUBIST_ROLE_C) sums.push_back(sketch.new_value(type));
      }
    }
    sketch.add(CUBIST_OP_MATRIX_MMA, operands, sums, {number++});
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sketch.add(CUBIST_OP_STORE, {unit, sums[i]}, {}, {0, record_bytes, sums_at + 4 * i, 4});
    }
  }
  return sketch.write(target, sizeof(std::uint64_t));
}

}  // namespace

Shapes measure_shapes(const Device& device, spirv::Target target) {
  const std::uint32_t plane_dim = target.limits.plane_dim;
  // lavapipe lists the same shapes at every width, and crashes on them at any other.
  const bool is_lavapipe = device.adapter.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  if (plane_dim == 1 || (is_lavapipe && plane_dim != 8)) return {};
  Shapes& shapes = target.matrix_shapes = listed_shapes(device.adapter);
  std::erase_if(shapes, [&](const auto& shape) { return !fills_words(shape, plane_dim); });
  if (shapes.empty()) return {};
  // The largest first, and equals in the driver's order.
  std::multimap<std::pair<std::uint32_t, std::uint32_t>, cubist_matrix_shape, std::greater<>>
      by_size;
  for (const cubist_matrix_shape& shape : shapes) {
    by_size.emplace(std::pair(shape.rows * shape.columns * shape.depth,
                              sdk::type_in(shape, CUBIST_ROLE_C).bits()),
                    shape);
  }
  std::ranges::transform(by_size, shapes.begin(), [](const auto& entry) { return entry.second; });

  Trials trials(shapes, plane_dim);
  std::array<std::byte, sizeof(std::uint64_t)> address{};
  run_once(device, write_shader(target, trials.record_bytes()), Trials::count, address,
           trials.bytes());
  return trials.explain();
}

}  // namespace cubist::vulkan
