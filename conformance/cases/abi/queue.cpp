// The ABI's rules for queues and threads.
#include "harness/direct_calls.hpp"

#include "ir/text.hpp"

#include <fmt/format.h>

#include <future>
#include <numeric>
#include <thread>

namespace cubist::conformance::abi {
namespace {

/// Runs `work(i)` on several threads at once, and checks that each gives true.
void check_on_threads(const std::function<bool(u32)>& work) {
  std::vector<std::future<bool>> results;
  for (u32 i = 0; i < 4; ++i) results.push_back(std::async(std::launch::async, work, i));
  for (std::future<bool>& is_right : results) CHECK(is_right.get());
}

TEST_CASE("a transfer moves exactly its bytes, at any offset", "[abi][transfers]") {
  constexpr u64 size = 1 << 17;
  std::vector<u8> source(size);
  for (u64 i = 0; i < size; ++i) source[i] = static_cast<u8>(1 + i % 251);
  const Words zeros(size / sizeof(u32));

  Opening opening;
  for (const u64 bytes : {1U, 3U, 256U, 65537U}) {
    for (const u64 offset : {0U, 1U, 255U}) {
      CAPTURE(bytes, offset);
      const Memory first = opening.upload(zeros), second = opening.upload(zeros);
      opening.write(first, offset, &source[1], bytes);
      opening.copy(second, 7, first, offset, bytes);
      opening.copy(second, size - bytes / 2 - 1, second, 7, bytes / 2 + 1);

      std::vector<u8> written(size), copied(size), part(bytes + 2);
      opening.read(first, 0, written.data(), size);
      opening.read(second, 0, copied.data(), size);
      opening.wait(opening.read(first, offset, &part[1], bytes));

      const auto take_back = [&](std::vector<u8>& all, u64 at, u64 count) {
        const bool is_there = std::memcmp(&all[at], &source[1], count) == 0;
        std::memset(&all[at], 0, count);
        return is_there;
      };
      CHECK(take_back(written, offset, bytes));
      CHECK(take_back(copied, 7, bytes));
      CHECK(take_back(copied, size - bytes / 2 - 1, bytes / 2 + 1));
      CHECK(take_back(part, 1, bytes));
      for (const std::vector<u8>* rest : {&written, &copied, &part}) {
        INFO("the bytes around a transfer must stay as they were");
        CHECK(std::memcmp(rest->data(), zeros.data(), rest->size()) == 0);
      }
    }
  }
}

TEST_CASE("a queue runs its work in order, however much there is", "[abi]") {
  constexpr u32 rounds = 3000;
  Words inputs(rounds), seen(rounds), expected;
  std::iota(inputs.begin(), inputs.end(), 100);

  Opening opening;
  cubist_program* program = opening.load(compile(step_kernel()));
  const Memory memory = opening.upload({1, 0}), saved = opening.allocate(sizeof(u32));
  u32 word = 1;
  for (u32 i = 0; i < rounds; ++i) {
    if (i % 7 == 0) {
      opening.write(memory, 0, &inputs[i], sizeof(u32));
      word = inputs[i];
    }
    opening.launch(program, memory, 1, i);
    opening.copy(saved, 0, memory, 0, sizeof(u32));
    opening.read(saved, 0, &seen[i], sizeof(u32));
    expected.push_back(word = step(word, i));
  }
  CHECK(opening.download(memory, 2) == Words{word, 0});
  const auto rounds_in_order = std::ranges::mismatch(seen, expected).in1 - seen.begin();
  CHECK(rounds_in_order == rounds);
}

/// Adds the first and the last word of its arguments, and an entry of a table, to word 0.
ir::Kernel kernel_with_arguments(u32 bytes) {
  return ir::parse(fmt::format(R"(cubist-ir 1
kernel "arguments" cube=1,1,1 arguments={}
root 0: global align=4 offset=0
root 1: constant size=8 align=4 data="0100000002000000"
{{
  %i: u32 = cube_id axis=0
  %first: u32 = argument offset=8
  %last: u32 = argument offset={}
  %entry: u32 = load %first root=1 stride=4 align=4
  %word: u32 = load %i root=0 stride=4 align=4
  %product: u32 = mul %entry, %last
  %sum: u32 = add %word, %product
  store %i, %sum root=0 stride=4 align=4
}}
)",
                               bytes, bytes - 4));
}

TEST_CASE("each launch keeps its own arguments, up to the limit", "[abi]") {
  const u32 limit = listed().info.capabilities.max_argument_bytes;
  Opening opening;
  for (const u32 size : {16U, 120U, 128U, 132U, 248U, 256U, 260U, limit}) {
    const u32 bytes = std::min(size, limit);
    CAPTURE(bytes);
    cubist_program* program = opening.load(compile(kernel_with_arguments(bytes)));
    const Memory memory = opening.upload({0});
    const cubist_range range{.memory = memory.handle, .bytes = sizeof(u32), .is_written = 1};
    Words block(bytes / 4);
    std::memcpy(block.data(), &memory.address, sizeof memory.address);
    const cubist_launch work{sizeof work, {1, 1, 1}, program, block.data(), bytes, 1, &range};
    u32 expected = 0;
    for (u32 i = 0; i < 1500; ++i) {
      block[2] = i % 2;
      block.back() = i * i;
      expected += (1 + i % 2) * i * i;
      opening.submit("launch", [&](const cubist_sink* error) {
        return calls().launch(opening.queue, &work, error);
      });
    }
    CHECK(opening.download(memory, 1) == Words{expected});
  }
}

TEST_CASE("a long transfer arrives whole", "[abi][transfers]") {
  Words words((21 << 20) / sizeof(u32) + 3);
  std::iota(words.begin(), words.end(), 1);
  Opening opening;
  const Words back = opening.download(opening.upload(words), words.size());
  const auto words_that_arrived = std::ranges::mismatch(back, words).in1 - back.begin();
  CHECK(words_that_arrived == std::ssize(words));
}

TEST_CASE("a ticket stands for its work and all before it, with any timeout", "[abi]") {
  constexpr u32 count = 2048, rounds = 8;
  // Work that is held back must start even if the host only polls.
  const u64 timeout_ns = GENERATE(as<u64>(), 0, 1, 1000000, UINT64_MAX - 1, CUBIST_WAIT_FOREVER);
  CAPTURE(timeout_ns);
  Words seen(rounds);
  std::vector<u64> tickets;

  Opening opening;
  REQUIRE(opening.wait_for(0, timeout_ns));
  cubist_program* program = opening.load(compile(step_kernel()));
  const Memory memory = opening.upload(Words(count, 5));
  for (u32& word : seen) {
    opening.launch(program, memory, count, 1);
    tickets.push_back(opening.read(memory, (count - 1) * sizeof(u32), &word, sizeof word));
  }
  for (u32 i = 0, word = 5; i < rounds; ++i) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!opening.wait_for(tickets[i], timeout_ns)) {
      if (std::chrono::steady_clock::now() > end) FAIL("for a minute, `wait` gave NOT_READY");
      std::this_thread::yield();
    }
    word = step(word, 1);
    CHECK(seen[i] == word);
  }
  for (const u64 ticket : tickets) CHECK(opening.wait_for(ticket, 0));
}

TEST_CASE("threads compile, load, allocate and wait while others add work", "[abi]") {
  Opening opening;
  check_on_threads([&](u32 thread) {
    bool is_right = true;
    for (u32 round = 0; round < 5; ++round) {
      cubist_program* program = opening.load(compile(step_kernel()));
      for (u32 i = 0; i < 20; ++i) {
        const Memory memory = opening.upload(Words(64, thread));
        const u64 ticket = opening.launch(program, memory, 64, i);
        while (!opening.wait_for(ticket, i % 2 == 0 ? 0 : 1000)) std::this_thread::yield();
        is_right = opening.download(memory, 64) == Words(64, step(thread, i)) && is_right;
        opening.free(memory);
      }
      opening.unload(program);
    }
    return is_right;
  });
}

TEST_CASE("threads open and close the device at the same time", "[abi]") {
  const std::string code = compile(step_kernel());
  check_on_threads([&](u32 thread) {
    bool is_right = true;
    for (u32 round = 0; round < 3; ++round) {
      Opening opening;
      const Memory memory = opening.upload({thread});
      opening.launch(opening.load(code), memory, 1, round);
      is_right = opening.download(memory, 1) == Words{step(thread, round)} && is_right;
    }
    return is_right;
  });
}

TEST_CASE("a handle outlives the thread that made it", "[abi]") {
  const auto on_a_thread = [](const auto& work) {
    return std::async(std::launch::async, work).get();
  };
  auto opening = on_a_thread([] { return std::make_unique<Opening>(); });
  const Memory memory = on_a_thread([&] { return opening->upload({2}); });
  cubist_program* program = on_a_thread([&] { return opening->load(compile(step_kernel())); });
  on_a_thread([&] { opening->launch(program, memory, 1, 1); });
  CHECK(opening->download(memory, 1) == Words{7});
  on_a_thread([&] { opening.reset(); });
}

}  // namespace
}  // namespace cubist::conformance::abi
