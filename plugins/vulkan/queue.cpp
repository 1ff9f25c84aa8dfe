#include "queue.hpp"

#include "target.hpp"

#include <cstring>
#include <utility>

namespace cubist::vulkan {
namespace {

/// With room for the zeros and the address of the tables.
constexpr std::uint64_t max_block_bytes = max_argument_bytes + 16;

constexpr VkPipelineStageFlags2 all_work =
    VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT;

void add_barrier(const Batch& batch, VkPipelineStageFlags2 waiting = all_work) {
  const VkMemoryBarrier2 all_memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
      .srcStageMask = all_work,
      .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
      .dstStageMask = waiting,
      .dstAccessMask = VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT};
  const VkDependencyInfo info{.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                              .memoryBarrierCount = 1,
                              .pMemoryBarriers = &all_memory};
  vkCmdPipelineBarrier2(batch.commands, &info);
}

void show_to_host(const Batch& batch) { add_barrier(batch, VK_PIPELINE_STAGE_2_HOST_BIT); }

}  // namespace

std::byte* Queue::staging() {
  if (!staging_.buffer) staging_ = device_.allocate(sdk::staging_bytes, Use::staging);
  return staging_.mapped;
}

void Queue::add_copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                     std::uint64_t from_offset, std::uint64_t bytes, bool is_for_host) {
  const std::array<cubist_range, 2> ranges{
      {{&from, from_offset, bytes, 0}, {&to, to_offset, bytes, 1}}};
  batches_.add(next_ticket_, [&](const Batch& batch) {
    if (hazards_.needs_barrier(ranges)) add_barrier(batch);
    const VkBufferCopy region{from.start + from_offset, to.start + to_offset, bytes};
    vkCmdCopyBuffer(batch.commands, from.buffer.get(), to.buffer.get(), 1, &region);
    if (is_for_host) show_to_host(batch);
  });
}

void Queue::write(cubist_memory& to, std::uint64_t offset, const std::byte* from,
                  std::uint64_t bytes) {
  const auto start = [&](const sdk::StagedPart& part) {
    add_copy(to, offset + part.offset, staging_, part.place, part.bytes, false);
    staging_batches_.at(part.half) = batches_.flush();
  };
  if (to.mapped != nullptr) {
    batches_.wait_for_batch(batches_.flush());
    std::memcpy(to.mapped + offset, from, bytes);
  } else {
    sdk::stage_to_device(staging(), from, bytes, start, [&](std::size_t half) { finish(half); });
  }
  ++next_ticket_;
}

void Queue::read(cubist_memory& from, std::uint64_t offset, std::byte* to, std::uint64_t bytes) {
  const auto start = [&](const sdk::StagedPart& part) {
    add_copy(staging_, part.place, from, offset + part.offset, part.bytes, true);
    staging_batches_.at(part.half) = batches_.flush();
  };
  if (from.is_cached) {
    batches_.add(next_ticket_, show_to_host);
    batches_.wait_for_batch(batches_.flush());
    std::memcpy(to, from.mapped + offset, bytes);
  } else {
    sdk::stage_to_host(staging(), to, bytes, start, [&](std::size_t half) { finish(half); });
  }
  ++next_ticket_;
}

void Queue::copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                 std::uint64_t from_offset, std::uint64_t bytes) {
  add_copy(to, to_offset, from, from_offset, bytes, false);
  ++next_ticket_;
}

void Queue::push_arguments(Batch& batch, const cubist_launch& launch) {
  const cubist_program& program = *launch.program;
  const auto push = [&](const void* data, std::uint32_t bytes) {
    vkCmdPushConstants(batch.commands, device_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, bytes,
                       data);
  };
  if (!program.interface.is_spilled) {
    std::array<std::byte, 256> block;
    program.interface.fill_block(block.data(), launch, program.tables.address);
    return push(block.data(), program.interface.block_bytes);
  }
  if (!batch.spilled.buffer) {
    batch.spilled = device_.allocate(max_batch_length * max_block_bytes, Use::constants);
  }
  const std::uint64_t place = batch.length * max_block_bytes;
  program.interface.fill_block(batch.spilled.mapped + place, launch, program.tables.address);
  const std::uint64_t address = batch.spilled.address + place;
  push(&address, sizeof address);
}

void Queue::launch(const cubist_launch& launch) {
  batches_.add(next_ticket_, [&](Batch& batch) {
    push_arguments(batch, launch);
    if (hazards_.needs_barrier({launch.ranges, launch.range_count})) add_barrier(batch);
    VkPipeline pipeline = launch.program->pipeline.get();
    if (std::exchange(batch.bound, pipeline) != pipeline) {
      vkCmdBindPipeline(batch.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    }
    const auto [x, y, z] = launch.cube_count;
    vkCmdDispatch(batch.commands, x, y, z);
    batch.units += static_cast<double>(x) * y * z * launch.program->interface.cube_dim;
  });
  ++next_ticket_;
}

void Queue::record(const cubist_timestamp& timestamp) {
  batches_.add(next_ticket_, [&](const Batch& batch) {
    vkCmdResetQueryPool(batch.commands, timestamp.query.get(), 0, 1);
    vkCmdWriteTimestamp2(batch.commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
                         timestamp.query.get(), 0);
    hazards_.forget();
  });
  ++next_ticket_;
}

}  // namespace cubist::vulkan
