// The ABI's rules for how long handles and pointers live. The exit of the process is part of a
// case that has the tag [exit].
#include "harness/direct_calls.hpp"
#include "harness/own_process.hpp"

#include <unistd.h>
#include <boost/algorithm/hex.hpp>

#include <cstdlib>
#include <fstream>

namespace cubist::conformance::abi {
namespace {

/// Like a user's global, it is made before the plugin is loaded, and so outlives its statics.
struct Global {
  std::vector<std::function<void()>> last_acts;

  ~Global() {
    for (const auto& act : last_acts) act();
  }
} global;

TEST_CASE("allocations are aligned, and do not overlap", "[abi][transfers]") {
  Opening opening;
  std::map<u64, u64> ends;
  std::vector<std::pair<Memory, Words>> kept;
  for (u32 i = 0; i < 48; ++i) {
    const Words words((64U << i % 16) + i % 3 * 64, i);
    const Memory memory = opening.upload(words);
    CHECK(memory.address % 256 == 0);
    // Freeing some lets the plugin use their place again.
    if (i % 3 == 1) {
      opening.free(memory);
      continue;
    }
    ends[memory.address] = memory.address + words.size() * sizeof(u32);
    kept.emplace_back(memory, words);
  }
  CHECK(ends.size() == kept.size());
  u64 last_end = 0;
  for (const auto& [start, end] : ends) CHECK(start >= std::exchange(last_end, end));
  for (const auto& [memory, words] : kept) {
    const bool is_intact = opening.download(memory, words.size()) == words;
    CHECK(is_intact);
  }
}

/// Of the process. Unlike what is resident, it shows memory that was never touched.
u64 mapped_bytes() {
  // Unlike `statm`, this leaves out what an emulator keeps for itself.
  std::ifstream maps("/proc/self/maps");
  u64 total = 0;
  for (std::string line; std::getline(maps, line);) {
    total +=
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return total;
}

TEST_CASE("freed memory does not leak", "[abi][transfers]") {
  const DeviceInfo& info = listed().info;
  const u64 bytes =
      std::min({info.max_allocation_bytes, info.memory_bytes / 16, u64{1} << 30}) & ~u64{255};
  Opening opening;
  const auto use_and_free = [&](u64 total) {
    for (u64 done = 0; done < total; done += bytes) opening.free(opening.allocate(bytes));
  };
  use_and_free(4 * bytes);  // a driver may keep some for the next time
  const u64 before = mapped_bytes();
  INFO("each allocation of " << bytes << " bytes was freed before the next");
  REQUIRE_NOTHROW(use_and_free(std::max(info.memory_bytes, 16 * bytes)));
  INFO("the process has grown by the allocations that it freed");
  CHECK(mapped_bytes() < before + 8 * bytes);
}

TEST_CASE("code is only bytes, which need not outlive the load", "[abi]") {
  const std::string stored = compile(step_kernel());
  for (u32 amount = 0; amount < 3; ++amount) {
    Opening opening;
    // It is at another address, and no zero ends it.
    std::string code = stored + "junk";
    cubist_program* program = nullptr;
    runtime::check("load", [&](const cubist_sink* error) {
      return calls().load(opening.device, code.data(), stored.size(), &program, error);
    });
    std::ranges::fill(code, '?');
    INFO("the code was overwritten after `load`");
    const Memory memory = opening.upload({1, 2, 3});
    REQUIRE_NOTHROW(opening.launch(program, memory, 2, amount));
    CHECK(opening.download(memory, 3) == Words{3 + amount, 6 + amount, 3});
    calls().unload(opening.device, program);
  }
}

TEST_CASE("print the first kernel's code", "[.]") {
  CHECK_NOTHROW(fmt::print("code: {}\n", boost::algorithm::hex(compile(step_kernel()))));
}

TEST_CASE("code that a process without a device compiled runs in another", "[abi]") {
  const auto [succeeded, output] = run_in_process("'print the first kernel*'");
  if (!succeeded) FAIL("`compile` failed where no device was opened:\n" << output);
  const std::size_t start = output.find("code: ") + 6;
  const std::string code =
      boost::algorithm::unhex(output.substr(start, output.find('\n', start) - start));
  INFO("the code came from another process, so it may hold no pointer");
  Opening opening;
  const Memory memory = opening.upload({1});
  opening.launch(opening.load(code), memory, 1, 1);
  CHECK(opening.download(memory, 1) == Words{4});
}

/// A driver may fill a cache first, so only growth that never pauses counts.
bool keeps_growing(const std::function<void()>& round) {
  constexpr u64 rounds = 8, least_leak = 256 << 10;
  for (int tries = 0; tries < 8; ++tries) {
    const u64 before = mapped_bytes();
    for (u64 i = 0; i < rounds; ++i) round();
    if (mapped_bytes() < before + rounds * least_leak) return false;
  }
  return true;
}

TEST_CASE("unloaded programs and closed devices do not leak", "[abi]") {
  const std::string code = compile(step_kernel());
  Opening opening;
  const bool unload_leaks = keeps_growing([&] { opening.unload(opening.load(code)); });
  CHECK_FALSE(unload_leaks);
  const bool close_leaks = keeps_growing([] { Opening().upload({1}); });
  CHECK_FALSE(close_leaks);
}

TEST_CASE("releasing a handle leaves the others working", "[abi]") {
  const std::string code = compile(step_kernel());
  auto other = std::make_unique<Opening>();
  other->launch(other->load(code), other->upload({1}), 1, 1);

  Opening opening;
  cubist_program *first = opening.load(code), *second = opening.load(code);
  const Memory unused = opening.allocate(256), memory = opening.upload({1});
  opening.wait(opening.launch(first, memory, 1, 1));
  opening.launch(second, memory, 1, 2);
  opening.unload(first);
  opening.free(unused);
  other.reset();
  opening.launch(second, memory, 1, 3);
  CHECK(opening.download(memory, 1) == Words{step(step(step(1, 1), 2), 3)});
}

TEST_CASE("a process exits with live handles and unfinished work", "[abi][exit]") {
  constexpr u32 count = 1 << 14;
  static auto* const opening = new Opening;
  cubist_program* program = opening->load(compile(step_kernel()));
  const Memory memory = opening->upload(Words(count, 1));
  opening->launch(program, memory, count, 1);
  CHECK(opening->download(memory, 1) == Words{4});
  for (u32 i = 0; i < 200; ++i) opening->launch(program, memory, count, i);
}

TEST_CASE("a plugin can be called while the process exits", "[abi][exit]") {
  const auto opening = std::make_shared<Opening>();
  cubist_program* program = opening->load(compile(step_kernel()));
  const Memory memory = opening->upload(Words(64, 1));
  opening->launch(program, memory, 64, 1);
  CHECK(opening->download(memory, 64) == Words(64, 4));
  global.last_acts.emplace_back([=] {
    try {
      opening->launch(program, memory, 64, 1);
      opening->launch(opening->load(compile(step_kernel())), memory, 64, 1);
      if (opening->download(memory, 64) == Words(64, 40)) return;
      std::puts("a launch during the exit gave a wrong result");
      std::_Exit(1);
    } catch (const Error& error) {
      // A driver may have shut down by now, and the plugin need only say so.
      std::puts(error.what());
    }
  });
}

TEST_CASE("a global buffer outlives main", "[abi][exit]") {
  const Buffer<u32> buffer = Device::select().upload<u32>({1, 2});
  CHECK(buffer.read() == Words{1, 2});
  buffer.fill(3);
  global.last_acts.emplace_back([buffer] { static_cast<void>(buffer); });
}

}  // namespace
}  // namespace cubist::conformance::abi
