// peer-glsl DEVICE_NAME: the matmul example by the fastest of the shaders in matmul.comp, which are
// for NVIDIA's GPUs. Cubist only holds and checks the data.
#include "../blocks.hpp"
#include "vulkan_device.hpp"

#include <fmt/format.h>

namespace cubist::bench {
namespace {

struct Shader {
  const char* extension;
  u32 rows, columns, depth, units, unrolled = 1;
};

constexpr std::array shaders{
    Shader{"KHR", 128, 128, 32, 128},    Shader{"KHR", 128, 128, 64, 256},
    Shader{"NV2", 128, 128, 32, 128, 8}, Shader{"NV2", 128, 128, 32, 128, 16},
    Shader{"NV2", 128, 256, 32, 256, 8}, Shader{"NV2", 128, 256, 32, 256, 16},
    Shader{"NV2", 128, 256, 64, 256, 4}, Shader{"NV2", 256, 128, 32, 256, 8}};

vulkan::Queue open(VkPhysicalDevice physical) {
  VkPhysicalDeviceCooperativeMatrix2FeaturesNV tensors{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, &tensors};
  return {physical,
          vulkan::families_that_compute(physical).at(0),
          {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME},
          &matrices};
}

Timer timer_for(const vulkan::Queue& queue, const Job& job) {
  constexpr int launches = 20;
  const Work work = block_work(Device::open("cpu:0"), job).work;
  const AnyTensorBuffer& out = work.results[0].first;
  const auto upload = [&](const AnyTensorBuffer& tensor) {
    work.inputs[0].device().wait();
    return queue.upload({static_cast<const std::byte*>(tensor.buffer().address()),
                         tensor.size() * size_of(tensor.type())});
  };
  std::vector<VkDeviceAddress> arguments;
  for (const AnyTensorBuffer& input : work.inputs) arguments.push_back(upload(input).address);
  arguments.emplace_back();
  const auto m = static_cast<u32>(job.sizes[0]), n = static_cast<u32>(job.sizes[1]),
             k = static_cast<u32>(job.sizes[2]);
  std::vector<Timer> timers;
  for (const auto& [extension, rows, columns, depth, units, unrolled] : shaders) {
    VkPipeline pipeline = queue.load(fmt::format("matmul-{}.spv", extension),
                                     {m, n, k, rows, columns, depth, units, units, unrolled});
    VkCommandBuffer commands = queue.new_commands();
    const auto run = [=] {
      queue.submit(commands, true);
      queue.wait();
    };
    check(job, work, [&, cubes = m / rows * (n / columns)] {
      const vulkan::Buffer result = upload(out);
      arguments.back() = result.address;
      vulkan::Queue::begin(commands, 0);
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
      for (int i = 0; i < launches; ++i)
        queue.launch(commands, std::as_bytes(std::span(arguments)), cubes);
      vulkan::check(vkEndCommandBuffer(commands));
      run();
      queue.download(result, out.buffer().address());
    });
    timers.push_back({[=] { return time_calls(run, [] {}) / launches; },
                      fmt::format("{} {}x{}x{}, {} units, unrolled by {}", extension, rows, columns,
                                  depth, units, unrolled)});
  }
  return fastest(timers);
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist::bench;
  std::optional<vulkan::Queue> queue;
  const auto start = [&] {
    queue = open(vulkan::find_device(argc > 1 ? argv[1] : ""));
    return std::string("GLSL");
  };
  return serve(start,
               [&](const std::string& request) { return timer_for(*queue, Job::parse(request)); });
}
