// peer-vulkan DEVICE_NAME: the chain of dependent launches, in hand-written command buffers. It
// tries each queue family that computes, and keeps the fastest.
#include "../small/job.hpp"
#include "vulkan_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cubist::bench::small {
namespace {

struct Arguments {
  VkDeviceAddress from, to;
  std::uint32_t turn, count;
};

/// For a graph it records once. Otherwise it records each run anew, in so many parts, so that the
/// device can start while it does.
Timer timer_on(VkPhysicalDevice physical, std::uint32_t family, const Job& job,
               std::uint32_t parts) {
  const std::vector<float> input = job.input();
  const auto count = static_cast<std::uint32_t>(input.size());
  const vulkan::Queue queue(physical, family);
  VkPipeline pipeline = queue.load("turn.spv");
  const std::array buffers{queue.upload(std::as_bytes(std::span(input))),
                           queue.upload(std::as_bytes(std::span(input)))};
  // The count of launches is even, so the result is where the input was.
  const auto record = [=](VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
    vulkan::Queue::begin(commands, usage);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    for (std::uint32_t i = 0; i < chain_length / parts; ++i) {
      const Arguments arguments{buffers[i % 2].address, buffers[1 - i % 2].address, chain_turn,
                                count};
      queue.launch(commands, std::as_bytes(std::span(&arguments, 1)), count / cube_size);
    }
    vulkan::check(vkEndCommandBuffer(commands));
  };
  std::vector<VkCommandBuffer> all(parts);
  std::ranges::generate(all, [&] { return queue.new_commands(); });
  const bool is_graph = job.manner == "graph";
  if (is_graph) record(all[0], 0);
  const auto run = [=] {
    for (VkCommandBuffer commands : all) {
      if (!is_graph) record(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
      queue.submit(commands, commands == all.back());
    }
  };
  const auto output = [=] {
    std::vector<float> values(count);
    queue.download(buffers[0], values.data());
    return values;
  };
  return {prepare(job, input, {run, [=] { queue.wait(); }, output}).measure,
          fmt::format("queue family {}, {} launches a submission", family, chain_length / parts)};
}

Timer timer_for(VkPhysicalDevice physical, const Job& job) {
  std::vector<Timer> timers;
  for (const std::uint32_t family : vulkan::families_that_compute(physical)) {
    timers.push_back(timer_on(physical, family, job, 1));
    if (job.manner != "graph") timers.push_back(timer_on(physical, family, job, 10));
  }
  return fastest(timers);
}

}  // namespace
}  // namespace cubist::bench::small

int main(int argc, char** argv) {
  using namespace cubist::bench;
  VkPhysicalDevice physical = nullptr;
  const auto start = [&] {
    physical = vulkan::find_device(argc > 1 ? argv[1] : "");
    return std::string("Vulkan by hand");
  };
  return serve(start, [&](const std::string& request) {
    return small::timer_for(physical, small::Job::parse(request));
  });
}
