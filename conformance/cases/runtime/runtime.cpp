// What the host builds on a plugin's extensions, or in place of them.
#include "harness/direct_calls.hpp"
#include "harness/harness.hpp"

#include <atomic>
#include <thread>

namespace cubist::conformance {
namespace {

using Words = std::vector<u32>;

constexpr u32 step(u32 word, u32 amount) { return 3 * word + amount; }

void advance(Slice<const u32> in, Slice<u32> out, U32 amount) {
  out[absolute_pos()] = 3 * in[absolute_pos()] + amount;
}

void advance_on(const Queue& queue, const Buffer<u32>& in, const Buffer<u32>& out, u32 amount) {
  queue.launch<advance>(units(out.size()), in, out, amount);
}

/// Keeps the queue busy, so that work which is not ordered after it comes too soon.
void delay(const Queue& queue) {
  const auto kernel = [](Slice<u32> out, U32 turns) {
    U32 value = 1;
    for (U32 i : range(turns)) value = value * value + i;
    out[0] = value;
  };
  queue.launch(kernel, cubes(1, 1), device().alloc<u32>(50000), 50000);
}

TEST_CASE("freed memory is used again, in the order of the work", "[runtime][pool]") {
  const Buffer<u32> results = device().zeros<u32>(200);
  const Buffer<u32> ones = device().alloc<u32>(100, 1);
  const auto round = [&](u32 i) {
    const Buffer<u32> temporary = device().alloc<u32>(100);
    advance_on(device().queue(), ones, temporary, i);
    results.slice(i, 1).copy_from(temporary.slice(99, 1));
  };
  device().trim_memory();
  round(0);
  const MemoryUsage before = device().memory_usage();
  for (u32 i = 1; i < 200; ++i) round(i);
  check_each(results.read(), [](u32 i) { return step(1, i); });
  CHECK(device().memory_usage().reserved_bytes == before.reserved_bytes);
  CHECK(device().memory_usage().used_bytes == before.used_bytes);
}

TEST_CASE("memory is counted, and given back by a trim", "[runtime][pool]") {
  device().trim_memory();
  const MemoryUsage before = device().memory_usage();
  {
    const Buffer<u8> large = device().alloc<u8>(5'000'000);
    const u64 used = device().memory_usage().used_bytes - before.used_bytes;
    CHECK(used >= large.size());
    CHECK(used <= large.size() * 9 / 8);
  }
  CHECK(device().memory_usage().used_bytes == before.used_bytes);
  CHECK(device().memory_usage().peak_bytes >= before.used_bytes + 5'000'000);
  device().trim_memory();
  CHECK(device().memory_usage().reserved_bytes == before.reserved_bytes);
}

TEST_CASE("transfers run while the host goes on", "[runtime]") {
  const Words in = counting(100'000);
  Words out(in.size());
  const Buffer<u32> buffer = device().alloc<u32>(in.size());
  const Event written = buffer.write_async(in);
  advance_on(device().queue(), buffer, buffer, 1);
  const Event read = buffer.read_async(out);
  read.wait();
  CHECK(written.is_done());
  check_each(out, [](u32 i) { return step(i, 1); });
}

TEST_CASE("the host works on a buffer in place, pinned or not", "[runtime]") {
  const Buffer<u32> whole =
      GENERATE(true, false) ? device().alloc_pinned<u32>(1003) : device().alloc<u32>(1003);
  const Buffer<u32> mapped = whole.slice(3, 1000), other = device().alloc<u32>(1000);
  mapped.map([](std::span<u32> words) { std::iota(words.begin(), words.end(), 0); });
  other.copy_from(mapped);
  delay(device().queue());
  advance_on(device().queue(), other, mapped, 2);
  mapped.map([](std::span<u32> words) {
    check_each(Words(words.begin(), words.end()), [](u32 i) { return step(i, 2); });
    words[5] = 77;
  });
  CHECK(whole.read()[8] == 77);
}

TEST_CASE("a buffer is ordered between queues", "[runtime][queues]") {
  const Buffer<u32> x = device().upload(counting(1000)), seen = device().zeros<u32>(1000);
  const Queue first = device().new_queue(), second = device().new_queue();
  delay(first);
  advance_on(first, x, x, 1);
  advance_on(second, x, x, 2);  // writes what was written
  delay(second);
  advance_on(second, x, seen, 3);
  advance_on(first, x, x, 4);  // writes what was read
  check_each(x.read(), [](u32 i) { return step(step(step(i, 1), 2), 4); });
  check_each(seen.read(), [](u32 i) { return step(step(step(i, 1), 2), 3); });
}

TEST_CASE("a buffer outlives its work on another queue, and so does that queue",
          "[runtime][queues]") {
  const Buffer<u32> out = device().zeros<u32>(64);
  for (u32 i = 0; i < 4; ++i) {
    const Queue queue = device().new_queue();
    const Buffer<u32> temporary = device().alloc<u32>(16, i);
    delay(queue);
    advance_on(queue, temporary, out.slice(16 * std::size_t{i}, 16), 1);
  }
  check_each(out.read(), [](u32 i) { return step(i / 16, 1); });
}

TEST_CASE("threads that write one buffer from their own queues lose nothing", "[runtime][queues]") {
  const Buffer<u32> x = device().zeros<u32>(1);
  {
    std::vector<std::jthread> threads;
    while (threads.size() < 4) {
      threads.emplace_back([&] {
        const Queue queue = device().new_queue();
        for (u32 i = 0; i < 250; ++i) advance_on(queue, x, x, 1);
      });
    }
  }
  u32 expected = 0;
  for (u32 i = 0; i < 1000; ++i) expected = step(expected, 1);
  CHECK(x.read()[0] == expected);
}

TEST_CASE("an event stands for a queue's work so far", "[runtime][queues]") {
  const Queue first = device().new_queue(), second = device().new_queue();
  const Buffer<u32> x = device().alloc<u32>(8, 1);
  delay(first);
  const Event delayed = first.event();
  second.follow(delayed);
  second.run([&] { x.fill(9); });
  second.wait();
  CHECK(delayed.is_done());
  CHECK(Event().is_done());

  first.launch([](Slice<u32> words) { Assert(words[0] != 9, "it is {}", words[0]); }, units(1), x);
  const bool are_apart = static_cast<bool>(abi::listed().compiler->plugin().queues().create);
  if (are_apart) second.wait();
  check_error(ErrorCode::kernel_fault, {"it is 9"}, [&] { first.wait(); });
}

TEST_CASE("a graph runs its launches and copies again", "[runtime][graphs]") {
  const Buffer<u32> x = device().upload(counting(300)), copy = device().zeros<u32>(300);
  const Graph graph = device().record([&] {
    const Buffer<u32> temporary = device().alloc<u32>(300, 5);
    advance_on(device().queue(), temporary, temporary, 0);
    for (u32 amount = 0; amount < 100; ++amount) advance_on(device().queue(), x, x, amount);
    copy.slice(0, 299).copy_from(x.slice(1, 299));
    copy.slice(299, 1).copy_from(temporary.slice(0, 1));
  });
  CHECK(x.read() == counting(300));

  graph.launch();
  device().new_queue().run([&] { graph.launch(); });
  device().record([&] { graph.launch(); }).launch();
  Graph().launch();
  check_each(copy.read(), [](u32 i) {
    u32 word = i + 1;
    for (u32 turn = 0; turn < 300; ++turn) word = step(word, turn % 100);
    return i == 299 ? 15 : word;
  });
}

TEST_CASE("a graph keeps many arguments and its messages, and refuses to wait",
          "[runtime][graphs]") {
  const auto kernel = [](Slice<u32> out, std::vector<U32> numbers) {
    out[0] += numbers.front() * numbers.back();
    Assert(out[0] < 400, "it is {}", out[0]);
  };
  const Buffer<u32> out = device().zeros<u32>(1);
  const Graph graph = device().record([&] {
    for (const u32 first : {1U, 2U}) device().launch(kernel, units(1), out, counting(100, first));
  });
  graph.launch();
  CHECK(out.read()[0] == 302);
  graph.launch();
  check_error(ErrorCode::kernel_fault, {"it is "}, [] { device().wait(); });
  check_error(ErrorCode::invalid_argument, {"reading a buffer", "being recorded"},
              [&] { device().record([&] { out.read(); }); });
}

void add_number(Slice<const Vec<u32>> in, Slice<Vec<u32>> out, u32 number) {
  out[absolute_pos()] = in[absolute_pos()] + number;
}

TEST_CASE("kernels are compiled ahead, with no buffers at hand", "[runtime]") {
  const auto loaded = [] {
    return device().kernel_counts().compiled + device().kernel_counts().from_disk;
  };
  const u64 before = loaded();
  const Buffer<Vec<u32>> none = Buffer<u32>().vectorized(4);
  device().compile([&] {
    for (u32 number = 0; number < 6; ++number)
      device().launch<add_number>(units(1), none, none, number % 3);
  });
  CHECK(loaded() == before + 3);

  const Buffer<u32> x = device().upload(counting(9)), y = device().zeros<u32>(4);
  const Buffer<Vec<u32>> unaligned = x.slice(1, 8).vectorized(4);
  device().launch<add_number>(units(2), unaligned, unaligned, 2);
  device().launch<add_number>(units(1), x.slice(0, 4).vectorized(4), y.vectorized(4), 1);
  CHECK(y.read() == Words{1, 4, 5, 6});
  CHECK(loaded() == before + 3);

  Buffer<u32> table;
  device().compile([&] {
    y.fill(0);
    table = device().alloc<u32>(1, 7);
  });
  CHECK(y.read()[0] + table.read()[0] == 8);

  const auto kernel = [](Slice<u8> out) {
    out[0] = shared<u8>(capabilities().max_shared_bytes + 1, 0)[out[1]];
  };
  check_error(ErrorCode::unsupported, {"shared memory"},
              [&] { device().compile([&] { device().launch(kernel, units(1), Buffer<u8>()); }); });
}

void add_one(Slice<u32> x, U32 turns, u32 shared_words) {
  const Slice<u32> waste = shared<u32>(shared_words, 0);
  U32 value = waste[x[0]];
  for ([[maybe_unused]] U32 turn : range(turns)) value = value * value;
  x[absolute_pos()] += 1 + value;
}

TEST_CASE("tuning runs one candidate, and leaves no trace of the others", "[runtime][tuning]") {
  const Buffer<u32> x = device().alloc<u32>(1, 10);
  u32 calls = 0;
  const auto way = [&](std::string name, u32 turns, u32 words) {
    return Candidate{std::move(name), [&, turns, words] {
                       ++calls;
                       device().launch<add_one>(units(1), x, turns, words);
                     }};
  };
  const std::vector<Candidate> candidates{
      way("too large", 0, 1 << 20),
      {"too greedy", [] { device().alloc<u8>(std::size_t{1} << 50); }},
      way("first", 0, 1),
      way("second", 20, 1),
      way("third", 40, 1)};
  const std::size_t winner = device().tune("add one", {bucket(1000)}, candidates);
  CHECK(winner >= 2);
  CHECK(x.read()[0] == 11);

  calls = 0;
  CHECK(device().tune("add one", {bucket(1024)}, candidates) == winner);
  CHECK(calls == 1);
  const Graph graph =
      device().record([&] { device().tune("add one", {bucket(1025)}, candidates); });
  CHECK(x.read()[0] == 12);
  graph.launch();
  CHECK(x.read()[0] == 13);

  check_error(ErrorCode::unsupported, {"no candidate can run", "too large: dropped", "too greedy"},
              [&] { device().tune("add one", {0}, {candidates[0], candidates[1]}); });
  check_error(ErrorCode::invalid_argument, {"\"first\" is there twice"},
              [&] { device().tune("add one", {0}, {candidates[2], candidates[2]}); });
}

TEST_CASE("a candidate that is dropped still fills a buffer that it keeps", "[runtime][tuning]") {
  Buffer<u32> table;
  const Buffer<u32> out = device().zeros<u32>(1);
  const auto way = [&](u32 words) {
    if (table.empty()) table = device().upload<u32>({7});
    out.copy_from(table);
    device().launch<add_one>(units(1), out, 0, words);
  };
  device().tune("lazy", {}, {{"dropped", [&] { way(1 << 20); }}, {"kept", [&] { way(1); }}});
  CHECK(out.read()[0] == 8);
}

TEST_CASE("what a trial prints is not shown", "[runtime][tuning]") {
  std::string text;
  device().on_print([&](std::string_view more) { text += more; });
  const auto greet = [] { device().launch([] { print("hello"); }, units(1)); };
  device().tune("greet", {}, {{"one", greet}, {"another", greet}});
  device().wait();
  device().on_print({});
  CHECK(text == "hello");
}

TEST_CASE("host memory is used in place, or refused", "[runtime][interop]") {
  auto words = std::make_shared<Words>(counting(1001));
  const std::weak_ptr<Words> watcher = words;
  Buffer<u32> wrapped;
  try {
    wrapped = device().wrap(Pointer::host, words->data() + 1, 1000, words);
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::unsupported);
    return;
  }
  wrapped = device().wrap(Pointer::host, words->data() + 1, 1000, words);  // outlives the first
  advance_on(device().queue(), wrapped, wrapped, 1);
  device().wait();
  check_each(*words, [](u32 i) { return i == 0 ? 0 : step(i, 1); });

  const Buffer<u32> out = device().alloc<u32>(1000);
  delay(device().queue());
  advance_on(device().queue(), wrapped, out, 2);
  wrapped = {};
  words.reset();
  check_each(out.read(), [](u32 i) { return step(step(i + 1, 1), 2); });
  CHECK(watcher.expired());
  check_error(ErrorCode::invalid_argument, {"not null"},
              [] { device().wrap<u32>(Pointer::host, nullptr, 1); });
}

TEST_CASE("native handles go by the names of their types", "[runtime][interop]") {
  check_error(ErrorCode::unsupported, {"NoSuchType"},
              [] { device().queue().native_handle("NoSuchType"); });
  if (device().info().dlpack_device_type != CUBIST_ADDRESSES_CUDA) return;
  const Buffer<u32> x = device().upload(counting(100));
  const Queue own = device().new_queue();
  const Queue adopted =
      device().adopt_queue(GENERATE(true, false) ? own.native_handle("CUstream") : nullptr);
  const Buffer<u32> same = device().wrap(Pointer::device, x.address(), x.size());
  adopted.run_native({x}, [&] { advance_on(adopted, same, same, 1); });
  check_each(x.read(), [](u32 i) { return step(i, 1); });
}

TEST_CASE("all_reduce leaves the result in each buffer", "[runtime]") {
  std::vector<Buffer<i32>> buffers;
  for (const i32 first : {-5, 2, 7}) buffers.push_back(device().upload(counting<i32>(9, first)));
  const auto [reduction, expected] =
      GENERATE(std::pair(Combine::sum, 7), std::pair(Combine::prod, -96),
               std::pair(Combine::min, -4), std::pair(Combine::max, 8));
  all_reduce(buffers, reduction);
  for (const Buffer<i32>& buffer : buffers) CHECK(buffer.read()[1] == expected);
  check_error(ErrorCode::invalid_argument, {"buffer 2 has 8 of i32"},
              [&] { all_reduce({buffers[0], buffers[1].slice(0, 8)}); });
}

TEST_CASE("threads allocate and launch on their own queues, and on shared ones",
          "[runtime][queues]") {
  constexpr u32 rounds = 150;
  const Buffer<u32> in = device().alloc<u32>(3000, 1);
  std::atomic<u32> right = 0;
  const auto work = [&](u32 seed) {
    Random random(seed);
    const Queue queue = seed % 2 == 0 ? device().new_queue() : device().queue();
    const Buffer<u32> results = device().alloc<u32>(rounds);
    for (u32 i = 0; i < rounds; ++i) {
      const Buffer<u32> temporary = device().alloc<u32>(1 + random.below(3000));
      advance_on(queue, in, temporary.slice(temporary.size() - 1, 1), seed + i);
      queue.run([&] { results.slice(i, 1).copy_from(temporary.slice(temporary.size() - 1, 1)); });
    }
    right += results.read() == counting(rounds, step(1, seed)) ? 1 : 0;
  };
  {
    std::vector<std::jthread> threads;
    for (u32 seed = 0; seed < 6; ++seed) threads.emplace_back(work, seed);
  }
  CHECK(right == 6);
}

}  // namespace
}  // namespace cubist::conformance
