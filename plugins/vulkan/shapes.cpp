#include "shapes.hpp"

#include "layouts.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

namespace cubist::vulkan {
namespace {

using newer::Component;
using sdk::Scalar;
using Shapes = std::vector<cubist_matrix_shape>;

std::optional<Scalar> scalar_of(const Features& used, Component type) {
  const auto where = [](VkBool32 has, Scalar scalar) {
    return has != VK_FALSE ? std::optional(scalar) : std::nullopt;
  };
  switch (type) {
    case Component::f16: return where(used.v12.shaderFloat16, Scalar::f16);
    case Component::f32: return Scalar::f32;
    case Component::i8: return where(used.v12.shaderInt8, Scalar::i8);
    case Component::u8: return where(used.v12.shaderInt8, Scalar::u8);
    case Component::i32:
    case Component::u32: return Scalar::i32;
    case Component::bf16: return where(used.bf16.shaderBFloat16CooperativeMatrix, Scalar::bf16);
    default: return std::nullopt;
  }
}

std::optional<cubist_matrix_shape> shape_of(const Features& used,
                                            const newer::MatrixProperties& listed) {
  const auto a = scalar_of(used, listed.AType), b = scalar_of(used, listed.BType),
             c = scalar_of(used, listed.CType);
  const bool has_no_sign = a == Scalar::u8 && b == Scalar::u8;
  // Wider factors may be rounded first, and a bf16 sum cannot count far enough to be measured.
  if (!a || !b || !c || sdk::Type(*a).bits() > 16 || sdk::Type(*b).bits() > 16 ||
      c == Scalar::bf16 || listed.CType != listed.ResultType ||
      has_no_sign != (listed.CType == Component::u32) || listed.scope != newer::subgroup_scope ||
      listed.saturatingAccumulation != VK_FALSE) {
    return std::nullopt;
  }
  return sdk::matrix_shape(*a, *b, *c, listed.MSize, listed.NSize, listed.KSize);
}

Shapes listed_shapes(const Adapter& adapter) {
  if (adapter.used.matrices.cooperativeMatrix == VK_FALSE) return {};
  const auto list = reinterpret_cast<newer::ListMatrices>(
      vkGetInstanceProcAddr(instance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  Shapes shapes;
  for (const auto& listed : enumerate<newer::MatrixProperties>([&](auto* count, auto all) {
         check(list(adapter.handle, count, all), "listing shapes");
       })) {
    if (const auto shape = shape_of(adapter.used, listed)) shapes.push_back(*shape);
  }
  return shapes;
}

bool fills_words(const cubist_matrix_shape& shape, std::uint32_t plane_dim) {
  return std::ranges::all_of(sdk::operand_roles, [&](cubist_matrix_role role) {
    const std::uint32_t elements = sdk::elements_in(shape, role);
    return std::has_single_bit(elements) && elements <= Trials::most_elements &&
           sdk::words_in(shape, role, plane_dim) != 0;
  });
}

}  // namespace

Shapes usable_shapes(const Adapter& adapter, std::uint32_t plane_dim) {
  if (plane_dim == 1 || (plane_dim != 8 && adapter.traits.has(spirv::Quirk::matrix_lanes)))
    return {};
  Shapes shapes = listed_shapes(adapter);
  std::erase_if(shapes, [&](const auto& shape) { return !fills_words(shape, plane_dim); });
  // The largest first, and equals in the driver's order.
  std::multimap<std::pair<std::uint32_t, std::uint32_t>, cubist_matrix_shape, std::greater<>>
      by_size;
  for (const cubist_matrix_shape& shape : shapes) {
    by_size.emplace(std::pair(shape.rows * shape.columns * shape.depth,
                              sdk::type_in(shape, CUBIST_ROLE_C).bits()),
                    shape);
  }
  std::ranges::transform(by_size, shapes.begin(), [](const auto& entry) { return entry.second; });
  return shapes;
}

Shapes opaque_shapes(const Adapter& adapter, std::uint32_t plane_dim) {
  // Each plane needs shared memory for one matrix of sums.
  constexpr std::uint32_t most_sums = 512;
  Shapes shapes = usable_shapes(adapter, plane_dim);
  std::erase_if(shapes, [](const cubist_matrix_shape& shape) {
    return sdk::type_in(shape, CUBIST_ROLE_C).bits() != 32 ||
           sdk::elements_in(shape, CUBIST_ROLE_C) > most_sums;
  });
  for (cubist_matrix_shape& shape : shapes) {
    for (const cubist_matrix_role role : sdk::operand_roles) {
      const std::uint32_t elements = sdk::elements_in(shape, role);
      shape.layouts[role] =
          sdk::dealt_layout(elements, plane_dim, std::min(elements / plane_dim, 4U));
    }
  }
  return shapes;
}

}  // namespace cubist::vulkan
