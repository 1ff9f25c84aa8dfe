#include "probe.hpp"

#include "queue.hpp"
#include "target.hpp"

#include <fmt/format.h>

#include <deque>
#include <map>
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

/// Holds the arrays of a kernel that is written by hand.
class Sketch {
 public:
  using Values = std::vector<cubist_value>;

  cubist_value new_value(cubist_scalar type) {
    values.push_back({.type = {static_cast<std::uint16_t>(type), 1}});
    return static_cast<cubist_value>(values.size() - 1);
  }

  cubist_op& add(cubist_opcode code, const Values& operands, const Values& results,
                 const std::vector<std::uint64_t>& attributes = {}) {
    return ops.emplace_back(cubist_op{.code = code,
                                      .operand_count = static_cast<std::uint32_t>(operands.size()),
                                      .result_count = static_cast<std::uint32_t>(results.size()),
                                      .operands = lists_.emplace_back(operands).data(),
                                      .results = lists_.emplace_back(results).data(),
                                      .attributes = attributes_.emplace_back(attributes).data()});
  }

  cubist_value compute(cubist_opcode code, cubist_scalar type, const Values& operands,
                       const std::vector<std::uint64_t>& attributes = {}) {
    return add(code, operands, {new_value(type)}, attributes).results[0];
  }

  std::vector<cubist_value_info> values;
  std::vector<cubist_op> ops;

 private:
  std::deque<Values> lists_;
  std::deque<std::vector<std::uint64_t>> attributes_;
};

std::string write_shader(bool has_f64) {
  Sketch sketch;
  const auto argument = [&](cubist_scalar type, std::size_t offset) {
    return sketch.compute(CUBIST_OP_ARGUMENT, type, {}, {offset, 0});
  };
  const cubist_value counter = sketch.new_value(CUBIST_U32), count = sketch.new_value(CUBIST_U32);
  const cubist_value limit = argument(CUBIST_U32, offsetof(Inputs, iterations));
  sketch.add(CUBIST_OP_BREAK_IF,
             {sketch.compute(CUBIST_OP_EQ, CUBIST_BOOL, {counter, limit}), counter}, {});
  const cubist_value one = sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {1});
  const cubist_value next = sketch.compute(CUBIST_OP_ADD, CUBIST_U32, {counter, one});
  const std::vector<cubist_op> repeated = std::exchange(sketch.ops, {});
  const cubist_region iteration{
      1, static_cast<std::uint32_t>(repeated.size()), 1, &counter, repeated.data(), &next};

  const cubist_value zero = sketch.compute(CUBIST_OP_CONSTANT, CUBIST_U32, {}, {0});
  const auto store = [&](cubist_value value, std::size_t offset) {
    sketch.add(CUBIST_OP_STORE, {zero, value}, {}, {0, 0, offset, 4});
  };
  const auto fuse = [&](cubist_scalar type, std::size_t factor_at, std::size_t addend_at) {
    const cubist_value factor = argument(type, factor_at);
    return sketch.compute(CUBIST_OP_FMA, type, {factor, factor, argument(type, addend_at)});
  };
  cubist_op& loop = sketch.add(CUBIST_OP_LOOP, {zero}, {count}, {0});
  loop.region_count = 1;
  loop.regions = &iteration;
  store(count, offsetof(Outputs, iterations));
  store(fuse(CUBIST_F32, offsetof(Inputs, factor_f32), offsetof(Inputs, addend_f32)),
        offsetof(Outputs, sum_f32));
  if (has_f64) {
    store(fuse(CUBIST_F64, offsetof(Inputs, factor_f64), offsetof(Inputs, addend_f64)),
          offsetof(Outputs, sum_f64));
  }

  const cubist_root outputs{.space = CUBIST_SPACE_GLOBAL, .align = 8};
  const cubist_region body{.op_count = static_cast<std::uint32_t>(sketch.ops.size()),
                           .ops = sketch.ops.data()};
  const cubist_kernel kernel{.name = "probe",
                             .plane_dim = 1,
                             .plane_count = 1,
                             .argument_bytes = sizeof(Inputs),
                             .root_count = 1,
                             .value_count = static_cast<std::uint32_t>(sketch.values.size()),
                             .roots = &outputs,
                             .values = sketch.values.data(),
                             .body = &body};
  return minimal_target().with_description(
      [&](const cubist_target& target) { return spirv::write(target, kernel); });
}

Behaviour observe(const Adapter& adapter) {
  const bool has_f64 = adapter.used.core.features.shaderFloat64 != VK_FALSE;
  const Device device(adapter);
  cubist_program program = device.load(write_shader(has_f64), "");
  cubist_memory memory = device.allocate(sizeof(Outputs));
  const Inputs inputs{memory.address};
  const cubist_range range{&memory, 0, sizeof(Outputs), 1};
  Outputs outputs{};
  Queue queue(device);
  queue.launch({.cube_count = {1, 1, 1},
                .program = &program,
                .arguments = &inputs,
                .argument_bytes = sizeof inputs,
                .range_count = 1,
                .ranges = &range});
  queue.read(memory, 0, reinterpret_cast<std::byte*>(&outputs), sizeof outputs);

  Behaviour seen{.fuses_f32 = outputs.sum_f32 == 0x1p-24F,
                 .fuses_f64 = has_f64 && outputs.sum_f64 == 0x1p-54};
  if (outputs.iterations != inputs.iterations) {
    seen.fault =
        fmt::format("its driver, {}, silently stops long loops; update it", adapter.v12.driverInfo);
  }
  return seen;
}

}  // namespace

Behaviour probe(VkPhysicalDevice physical) {
  struct Known {
    std::mutex mutex;
    std::map<VkPhysicalDevice, Behaviour> behaviours;
  };
  static auto* const known = new Known;
  const std::scoped_lock lock(known->mutex);
  if (!known->behaviours.contains(physical)) {
    known->behaviours.emplace(physical, observe(Adapter(physical, true)));
  }
  return known->behaviours.at(physical);
}

}  // namespace cubist::vulkan
