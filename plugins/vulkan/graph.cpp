#include "graph.hpp"

#include "batches.hpp"

#include <cubist/sdk/hazards.hpp>

using namespace cubist::vulkan;

namespace {

std::uint64_t spilled_bytes(const cubist_launch& step) {
  if (step.program == nullptr || !step.program->interface.is_spilled) return 0;
  return (std::uint64_t{step.program->interface.block_bytes} + 15) / 16 * 16;
}

}  // namespace

cubist_graph::cubist_graph(const Device& device, std::span<const cubist_launch* const> steps) {
  while (!steps.empty()) {
    auto& [commands, units] = parts.emplace_back();
    std::size_t count = 0;
    std::uint64_t place = 0;
    for (; count < steps.size() && units < max_batch_units; ++count) {
      if (steps[count]->program != nullptr) units += units_of(*steps[count]);
      place += spilled_bytes(*steps[count]);
    }
    if (place != 0) commands.spilled = device.allocate(place, Use::constants);

    commands.begin(device, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    cubist::sdk::Hazards hazards;
    for (const cubist_launch* step : steps.first(count)) {
      if (hazards.needs_barrier({step->ranges, step->range_count})) commands.add_barrier();
      if (step->program == nullptr) {
        commands.add_copy(step->ranges[0], step->ranges[1]);
      } else {
        commands.add_launch(device, *step, place -= spilled_bytes(*step));
      }
    }
    check(vkEndCommandBuffer(commands.buffer), "making a graph");
    steps = steps.subspan(count);
  }
}
