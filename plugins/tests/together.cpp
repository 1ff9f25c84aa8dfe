// One process uses all the plugins at once, and passes a buffer from each device to the next. Every
// order of loading gets a process of its own. Drivers bring their own LLVM, which can
// clash.
#include <cubist/cubist.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <future>

namespace {

using namespace cubist;
using Names = std::vector<std::string>;

void step(Slice<u32> x) { x[absolute_pos()] = 3 * x[absolute_pos()] + 1; }

/// Gives the exit status of a process that runs it.
template <class Work>
int in_new_process(const Work& work) {
  std::fflush(stdout);
  if (fork() == 0) {
    try {
      std::exit(work() ? 0 : 1);
    } catch (const Error& error) {
      std::puts(error.what());
      std::exit(error.code() == ErrorCode::no_device ? 2 : 1);
    }
  }
  int status = 0;
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

bool relay(const Names& plugins) {
  constexpr u32 count = 1000;
  std::vector<Device> devices;
  std::vector<Buffer<u32>> buffers;
  std::vector<std::future<void>> launches;
  for (const std::string& plugin : plugins) {
    const Device device = devices.emplace_back(Device::open(plugin));
    const Buffer<u32> own = buffers.emplace_back(device.zeros<u32>(count));
    launches.push_back(
        std::async(std::launch::async, [=] { device.launch<step>(units(count), own); }));
  }
  for (std::future<void>& launch : launches) launch.get();

  u32 expected = 1;
  for (std::size_t i = 1; i <= devices.size(); ++i) {
    const std::size_t next = i % devices.size();
    buffers[next].copy_from(buffers[i - 1]);
    devices[next].launch<step>(units(count), buffers[next]);
    expected = 3 * expected + 1;
  }
  return buffers[0].read() == std::vector(count, expected);
}

}  // namespace

int main() {
  Names plugins{"cpu", "cuda", "levelzero", "reference", "vulkan"};
  std::erase_if(plugins, [](const std::string& plugin) {
    return in_new_process([&] { return relay({plugin}); }) == 2;
  });
  int failures = 0;
  do {
    const bool has_passed = in_new_process([&] { return relay(plugins); }) == 0;
    failures += has_passed ? 0 : 1;
    for (const std::string& plugin : plugins) std::printf("%s ", plugin.c_str());
    std::puts(has_passed ? "passed" : "FAILED");
  } while (std::ranges::next_permutation(plugins).found);
  return failures == 0 ? 0 : 1;
}
