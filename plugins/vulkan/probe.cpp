#include "probe.hpp"

#include "layouts.hpp"
#include "shapes.hpp"
#include "sketch.hpp"
#include "target.hpp"

#include <cubist/sdk/forms.hpp>

#include <fmt/format.h>

#include <functional>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

namespace cubist::vulkan {
namespace {

/// The kernel's arguments. Each product has a last bit that only a fused sum keeps.
struct Inputs {
  std::uint64_t address;
  double factor_f64 = 1 + 0x1p-27, addend_f64 = -(1 + 0x1p-26);
  float factor_f32 = 1 + 0x1p-12F, addend_f32 = -(1 + 0x1p-11F);
  std::uint32_t iterations = 70000;
};

struct Outputs {
  double sum_f64;
  float sum_f32;
  std::uint32_t iterations;
};

std::string write_shader(bool has_f64) {
  Sketch sketch;
  const auto argument = [&](cubist_scalar type, std::size_t offset) {
    return sketch.compute(CUBIST_OP_ARGUMENT, type, {}, {{"offset", offset}});
  };
  const cubist_value counter = sketch.new_value(CUBIST_U32), count = sketch.new_value(CUBIST_U32);
  const cubist_value limit = argument(CUBIST_U32, offsetof(Inputs, iterations));
  sketch.add(CUBIST_OP_BREAK_IF,
             {sketch.compute(CUBIST_OP_EQ, CUBIST_BOOL, {counter, limit}), counter}, {});
  const cubist_value one = sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {{"bits", 1}});
  const cubist_value next = sketch.compute(CUBIST_OP_ADD, CUBIST_U32, {counter, one});
  const std::vector<cubist_op> repeated = std::exchange(sketch.ops, {});
  const cubist_region iteration{
      1, static_cast<std::uint32_t>(repeated.size()), 1, &counter, repeated.data(), &next};

  const cubist_value zero = sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {});
  const auto store = [&](cubist_value value, std::size_t offset) {
    sketch.add(CUBIST_OP_STORE, {zero, value}, {}, {{"offset", offset}, {"align", 4}});
  };
  const auto fuse = [&](cubist_scalar type, std::size_t factor_at, std::size_t addend_at) {
    const cubist_value factor = argument(type, factor_at);
    return sketch.compute(CUBIST_OP_FMA, type, {factor, factor, argument(type, addend_at)});
  };
  cubist_op& loop = sketch.add(CUBIST_OP_LOOP, {zero}, {count});
  loop.region_count = 1;
  loop.regions = &iteration;
  store(count, offsetof(Outputs, iterations));
  store(fuse(CUBIST_F32, offsetof(Inputs, factor_f32), offsetof(Inputs, addend_f32)),
        offsetof(Outputs, sum_f32));
  if (has_f64) {
    store(fuse(CUBIST_F64, offsetof(Inputs, factor_f64), offsetof(Inputs, addend_f64)),
          offsetof(Outputs, sum_f64));
  }

  return sketch.write(minimal_target(), sizeof(Inputs));
}

/// Adds a product whose factors are tiles, and then one whose `a` is in registers, unless the
/// matrices are opaque. The units' words take turns in those tiles.
Sketch::Values multiply_tiles(Sketch& sketch, const spirv::Target& target, std::uint64_t number,
                              const Sketch::Values& operands) {
  const cubist_matrix_shape& shape = target.matrix_shapes[number];
  const std::uint32_t plane_dim = target.limits.plane_dim;
  const auto word = [&](std::uint64_t bits) {
    return sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {{"bits", bits}});
  };
  const auto a = operands.begin() + sdk::words_in(shape, CUBIST_ROLE_C, plane_dim);
  const auto b = a + sdk::words_in(shape, CUBIST_ROLE_A, plane_dim);
  const cubist_value lane = sketch.compute(CUBIST_OP_LANE_ID, CUBIST_U32, {});
  const std::uint32_t a_start = sketch.shared_bytes;
  for (auto factor = a; factor != operands.end(); ++factor, sketch.shared_bytes += 4 * plane_dim) {
    sketch.add(CUBIST_OP_STORE, {lane, *factor}, {},
               {{"root", 1}, {"stride", 4}, {"offset", sketch.shared_bytes}, {"align", 4}});
  }
  sketch.add(CUBIST_OP_SYNC_CUBE, {}, {});
  const auto tile = [&](cubist_matrix_role role) {
    return sdk::to_attribute(
        cubist_tile_form{.pitch = sdk::columns_in(shape, role) * sdk::type_in(shape, role).bytes(),
                         .scalar = static_cast<std::uint8_t>(shape.scalars[role]),
                         .align_bits = 4});
  };
  const auto sum_type = sdk::type_in(shape, CUBIST_ROLE_C).is_base()
                            ? static_cast<cubist_scalar>(shape.scalars[CUBIST_ROLE_C])
                            : CUBIST_U32;
  Sketch::Values sums(operands.begin(), a);
  const bool is_opaque = (target.limits.flags & CUBIST_TARGET_OPAQUE_MATRICES) != 0;
  if (is_opaque) std::ranges::fill(sums, sketch.compute(CUBIST_OP_CONSTANT, sum_type, {}));
  for (const bool holds_a : {false, !is_opaque}) {
    Sketch::Values given{word(a_start + static_cast<std::uint64_t>(b - a) * 4 * plane_dim), word(0),
                         word(a_start), word(0)};
    for (cubist_value& sum : sums) given.push_back(std::exchange(sum, sketch.new_value(sum_type)));
    if (holds_a) given.insert(given.end(), a, b);
    sketch.add(CUBIST_OP_MATRIX_TILE_MMA, given, sums,
               {{"b_root", 1},
                {"b_tile", tile(CUBIST_ROLE_B)},
                {"a_root", 1},
                {"a_tile", holds_a ? 0 : tile(CUBIST_ROLE_A)},
                {"shape", number},
                {"rows", shape.rows},
                {"columns", shape.columns},
                {"depth", shape.depth}});
  }
  if (!is_opaque) return sums;
  Sketch::Values given{word(sketch.shared_bytes), word(0)};
  given.insert(given.end(), sums.begin(), sums.end());
  sketch.add(CUBIST_OP_MATRIX_TILE_STORE, given, {},
             {{"c_root", 1}, {"c_tile", tile(CUBIST_ROLE_C)}, {"shape", number}});
  sketch.add(CUBIST_OP_SYNC_CUBE, {}, {});
  for (std::size_t i = 0; i < sums.size(); ++i, sketch.shared_bytes += 4 * plane_dim) {
    const cubist_value stored =
        sketch.compute(CUBIST_OP_LOAD, sum_type, {lane},
                       {{"root", 1}, {"stride", 4}, {"offset", sketch.shared_bytes}, {"align", 4}});
    sums[i] = sketch.compute(CUBIST_OP_ADD, sum_type, {stored, operands[i]});
  }
  return sums;
}

/// Each unit has a record, with the operands of each shape in turn. The sums replace the addends.
std::string write_products(const spirv::Target& target, std::uint32_t record_bytes) {
  Sketch sketch;
  const std::uint32_t plane_dim = target.limits.plane_dim;
  const cubist_value first =
      sketch.compute(CUBIST_OP_MUL, CUBIST_U32,
                     {sketch.compute(CUBIST_OP_CUBE_ID, CUBIST_U32, {}),
                      sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {{"bits", plane_dim}})});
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
            sketch.compute(CUBIST_OP_LOAD, type, {unit},
                           {{"stride", record_bytes}, {"offset", offset}, {"align", 4}}));
        if (role == CUBIST_ROLE_C) sums.push_back(sketch.new_value(type));
      }
    }
    if (target.traits.has(spirv::Trait::matrix_loads)) {
      sums = multiply_tiles(sketch, target, number++, operands);
    } else {
      sketch.add(CUBIST_OP_MATRIX_MMA, operands, sums, {{"shape", number++}});
    }
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sketch.add(CUBIST_OP_STORE, {unit, sums[i]}, {},
                 {{"stride", record_bytes}, {"offset", sums_at + 4 * i}, {"align", 4}});
    }
  }
  return sketch.write(target, sizeof(std::uint64_t));
}

Trials run_trials(const Device& device, const spirv::Target& target) {
  Trials trials(target.matrix_shapes, target.limits.plane_dim);
  std::array<std::byte, sizeof(std::uint64_t)> address{};
  run_once(device, write_products(target, trials.record_bytes()), Trials::count, address,
           trials.bytes());
  return trials;
}

void observe_matrices(const Device& device, Behaviour& seen) {
  spirv::Target target = target_of(device.adapter, seen);
  target.matrix_shapes = usable_shapes(device.adapter, target.limits.plane_dim);
  if (target.matrix_shapes.empty()) return;
  seen.matrix_shapes = run_trials(device, target).explain();
  // On other GPUs, a factor may have no room for the elements of a second unit.
  if (!seen.matrix_shapes.empty() || !device.adapter.is_amd() || target.limits.plane_dim != 32)
    return;
  target.traits.set(spirv::Trait::doubled_factors);
  seen.matrix_shapes = run_trials(device, target).explain();
  seen.doubles_factors = !seen.matrix_shapes.empty();
}

/// Where no layout is known, those loads and the driver's stores may still reach the matrix unit.
void observe_matrix_loads(const Device& device, Behaviour& seen) {
  spirv::Target target = target_of(device.adapter, seen);
  const std::uint32_t plane_dim = target.limits.plane_dim;
  const bool is_opaque = target.matrix_shapes.empty();
  if (is_opaque) {
    target.matrix_shapes = opaque_shapes(device.adapter, plane_dim);
    target.limits.flags |= CUBIST_TARGET_OPAQUE_MATRICES;
  }
  std::erase_if(target.matrix_shapes, std::not_fn(spirv::has_wide_rows));
  std::uint32_t bytes = 0;
  for (const cubist_matrix_shape& shape : target.matrix_shapes) {
    for (const cubist_matrix_role role : sdk::operand_roles)
      bytes += 4 * plane_dim * sdk::words_in(shape, role, plane_dim);
  }
  if (bytes == 0 || bytes > target.limits.max_shared_bytes ||
      !target.traits.has(spirv::Trait::shared_views))
    return;
  target.traits.set(spirv::Trait::matrix_loads);
  const std::vector<cubist_matrix_shape> right =
      run_trials(device, target).with_tile_products(is_opaque);
  if (is_opaque) seen.matrix_shapes = right;
  seen.has_opaque_matrices = is_opaque && !right.empty();
  seen.loads_matrices = seen.has_opaque_matrices || right.size() == target.matrix_shapes.size();
}

Behaviour observe(const Adapter& adapter, bool skips_layouts) {
  const bool has_f64 = adapter.used.core.features.shaderFloat64 != VK_FALSE;
  const Device device(adapter);
  Inputs inputs{};
  Outputs outputs{};
  run_once(device, write_shader(has_f64), 1, std::as_writable_bytes(std::span(&inputs, 1)),
           std::as_writable_bytes(std::span(&outputs, 1)));

  Behaviour seen{.fuses_f32 = outputs.sum_f32 == 0x1p-24F,
                 .fuses_f64 = has_f64 && outputs.sum_f64 == 0x1p-54};
  if (outputs.iterations != inputs.iterations) {
    seen.fault =
        fmt::format("its driver, {}, silently stops long loops; update it", adapter.v12.driverInfo);
  } else {
    if (!skips_layouts) observe_matrices(device, seen);
    observe_matrix_loads(device, seen);
  }
  return seen;
}

}  // namespace

Behaviour probe(const Adapter& adapter, bool skips_layouts) {
  struct Known {
    std::mutex mutex;
    std::map<std::tuple<VkPhysicalDevice, bool, bool, std::string>, Behaviour> behaviours;
  };
  static auto* const known = new Known;
  const std::scoped_lock lock(known->mutex);
  const std::tuple key(adapter.handle, adapter.is_minimal, skips_layouts, adapter.traits.details());
  if (!known->behaviours.contains(key))
    known->behaviours.emplace(key, observe(adapter, skips_layouts));
  return known->behaviours.at(key);
}

}  // namespace cubist::vulkan
