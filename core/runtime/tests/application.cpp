// A program for application_test, which starts it again and again. Its first argument says what to
// do.
#include <cubist/cubist.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <map>

using namespace cubist;

namespace {

void add(Slice<u32> x, U32 turns, u32 amount) {
  U32 zero = x[1];
  for ([[maybe_unused]] U32 turn : range(turns)) zero = zero * zero;
  x[0] += amount + zero;
}

void run_kernels(const Device& device, u32 count) {
  const Buffer<u32> x = device.zeros<u32>(2);
  for (u32 amount = 1; amount <= count; ++amount) device.launch<add>(units(1), x, 0, amount);
  const KernelCounts counts = device.kernel_counts();
  std::printf("sum %u, compiled %ju, from disk %ju\n", x.read()[0], std::uintmax_t{counts.compiled},
              std::uintmax_t{counts.from_disk});
}

void tune(const Device& device, u32 second_amount) {
  const Buffer<u32> x = device.zeros<u32>(2);
  device.alloc<u32>(2, 99);  // what the next buffer holds at first
  Buffer<u32> made_late;
  u32 calls = 0;
  const auto way = [&](const char* name, u32 turns, u32 amount) {
    return Candidate{name, [&, turns, amount] {
                       ++calls;
                       if (made_late.empty()) made_late = device.zeros<u32>(2);
                       x.copy_from(made_late);
                       device.launch<add>(units(1), x, turns, amount);
                     }};
  };
  const Candidate broken{"broken", [&] { device.launch<add>({.cube_dim = {9999}}, x, 0, 1); }};
  device.tune("adding", {bucket(100)}, {way("one", 0, 1), way("two", 1, second_amount), broken});
  std::printf("sum %u, calls %u\n", x.read()[0], calls);
}

void fill_memory(const Device& device, u32 /*number*/) {
  constexpr std::size_t mebibyte = 1 << 20;
  for (const std::size_t size : {9U, 7U, 10U}) device.alloc<u8>(size * mebibyte).fill(1);
  std::vector<Buffer<u8>> small;
  for (std::size_t size = 4; size < 100'000; size *= 2) small.push_back(device.alloc<u8>(size));
  small.clear();
  const Buffer<u8> held = device.alloc<u8>(6 * mebibyte, 7);
  try {
    device.alloc<u8>(6 * mebibyte);
  } catch (const Error& error) {
    std::printf("%s\n", error.what());
  }
  std::printf("still %d\n", held.read().back() + device.zeros<u8>(mebibyte).read()[0]);
}

void use_after_fork(const Device& device, u32 /*number*/) {
  Buffer<u32> x = device.upload<u32>({5, 0});
  if (const pid_t child = fork(); child != 0) {
    int status = 1;
    waitpid(child, &status, 0);
    std::printf("the child ended with %d, and the parent reads %u\n", status, x.read()[0]);
    return;
  }
  const std::array<std::function<void()>, 5> uses{
      [&] { x.read(); }, [&] { device.alloc<u32>(1); }, [&] { device.wait(); },
      [&] { device.launch<add>(units(1), x, 0, 1); }, [] { Device::select(Config::parse("{}")); }};
  int refused = 0;
  for (const auto& use : uses) {
    try {
      use();
    } catch (const Error& error) {
      if (++refused == 5) std::printf("%s\n", error.what());
    }
  }
  x = {};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const Device&, u32)> jobs{
      {"kernels", run_kernels}, {"tune", tune}, {"memory", fill_memory}, {"fork", use_after_fork}};
  jobs.at(argv[1])(Device::select(), argc > 2 ? static_cast<u32>(std::stoul(argv[2])) : 1);
  return 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
