#include "sketch.hpp"

#include "queue.hpp"

#include <cstring>

namespace cubist::vulkan {

cubist_value Sketch::new_value(cubist_scalar type) {
  values_.push_back({.type = {static_cast<std::uint16_t>(type), 1}});
  return static_cast<cubist_value>(values_.size() - 1);
}

cubist_op& Sketch::add(cubist_opcode code, const Values& operands, const Values& results,
                       const Attributes& attributes) {
  auto& placed = attributes_.emplace_back();
  for (const auto& [name, value] : attributes) {
    sdk::attribute(static_cast<sdk::Opcode>(code), placed, name) = value;
  }
  return ops.emplace_back(cubist_op{.code = code,
                                    .operand_count = static_cast<std::uint32_t>(operands.size()),
                                    .result_count = static_cast<std::uint32_t>(results.size()),
                                    .operands = lists_.emplace_back(operands).data(),
                                    .results = lists_.emplace_back(results).data(),
                                    .attributes = placed.data()});
}

cubist_value Sketch::compute(cubist_opcode code, cubist_scalar type, const Values& operands,
                             const Attributes& attributes) {
  return add(code, operands, {new_value(type)}, attributes).results[0];
}

std::string Sketch::write(const spirv::Target& target, std::uint32_t argument_bytes) const {
  const std::array<cubist_root, 2> roots{
      {{.space = CUBIST_SPACE_GLOBAL, .align = 8},
       {.space = CUBIST_SPACE_SHARED, .align = 16, .size = shared_bytes}}};
  const cubist_region body{.op_count = static_cast<std::uint32_t>(ops.size()), .ops = ops.data()};
  const cubist_kernel kernel{.name = "probe",
                             .plane_dim = target.limits.plane_dim,
                             .plane_count = 1,
                             .argument_bytes = argument_bytes,
                             .shared_bytes = shared_bytes,
                             .root_count = 2,
                             .value_count = static_cast<std::uint32_t>(values_.size()),
                             .roots = roots.data(),
                             .values = values_.data(),
                             .body = &body};
  return target.with_description(
      [&](const cubist_target& described) { return spirv::write(described, kernel); });
}

void run_once(const Device& device, std::string_view shader, std::uint32_t cube_count,
              std::span<std::byte> arguments, std::span<std::byte> memory) {
  cubist_program program = device.load(shader, "");
  cubist_memory copy = device.allocate(memory.size());
  std::memcpy(arguments.data(), &copy.address, sizeof copy.address);
  const cubist_range range{&copy, 0, memory.size(), 1};
  Queue queue(device);
  queue.write(copy, 0, memory.data(), memory.size());
  queue.launch({.cube_count = {cube_count, 1, 1},
                .program = &program,
                .arguments = arguments.data(),
                .argument_bytes = static_cast<std::uint32_t>(arguments.size()),
                .range_count = 1,
                .ranges = &range});
  queue.read(copy, 0, memory.data(), memory.size());
}

}  // namespace cubist::vulkan
