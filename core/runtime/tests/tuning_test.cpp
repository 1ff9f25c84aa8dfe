// Tuning is invisible, and set-up inside a recording is not lost.
#include "work_support.hpp"

namespace cubist::testing {
namespace {

void count_up(Slice<u32> table, U32 first) { table[absolute_pos()] = first + absolute_pos(); }

void too_large(Slice<u32> x) { x[0] = shared<u32>(capabilities().max_shared_bytes, 0)[x[1]]; }

TEST_CASE("trials write nothing that the caller can see, even for a moment") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(8);
  std::atomic<bool> is_done = false;
  auto highest = std::async(std::launch::async, [&] {
    u32 seen = 0;
    for (u32 round = 1; !is_done; ++round) {
      x.slice(1, 1).write({round});
      const Words words = x.read();
      seen = std::max(seen, words[1] == round ? words[0] : 99);
    }
    return seen;
  });
  const auto evens = [](View<u32, 1> out, U32 amount) { out[absolute_pos()] += amount; };
  const auto way = [&](u32 amount) {
    device.launch(evens, units(4), x.tensor({4}, {2}), amount);
    device.launch(evens, units(4), x.tensor({4}, {2}), 0 - amount + 1);
  };
  const auto slow = [&] { way(50), delay(device); };
  const std::size_t winner = device.tune("evens", {}, {{"slow", slow}, {"quick", [&] { way(1); }}});
  is_done = true;
  CHECK(highest.get() <= (winner == 0 ? 50 : 1));
  CHECK(x.tensor({4}, {2}).read() == Words(4, 1));
}

TEST_CASE("set-up inside a candidate is kept, whichever wins") {
  const Device device = fresh_device();
  const Buffer<u32> source = device.upload<u32>({1, 2}), old = device.zeros<u32>(2);
  const Buffer<u32> runs = device.zeros<u32>(1);
  Buffer<u32> uploaded, derived;
  const auto set_up = [&] {
    if (!uploaded.empty()) return;
    uploaded = device.upload<u32>({7, 8});
    const Buffer<u32> temporary = device.alloc<u32>(2);
    device.launch<twice>(units(2), source, temporary);
    device.launch<twice>(units(2), temporary, derived = device.alloc<u32>(2));
    device.launch<add>(units(2), old, 5);
  };
  const auto work = [&] { device.launch<add>(units(1), runs, 1); };
  const auto dropped = [&] { set_up(), work(), device.launch<too_large>(units(1), runs); };
  const auto slow = [&] { set_up(), work(), delay(device); };
  const Candidate first =
      GENERATE(true, false) ? Candidate{"dropped", dropped} : Candidate{"slow", slow};
  const auto tune = [&] { device.tune("set-up", {}, {first, {"quick", work}}); };
  GENERATE(true, false) ? tune() : device.record(tune).launch();
  CHECK(uploaded.read() == Words{7, 8});
  CHECK(derived.read() == Words{4, 8});
  CHECK(old.read() == Words{5, 5});
  CHECK(runs.read() == Words{1});
}

TEST_CASE("a buffer that is made inside a recording has its values, or is refused") {
  const Device device = fresh_device();
  const Buffer<u32> source = device.upload<u32>({1, 2}), out = device.zeros<u32>(2);
  Buffer<u32> uploaded, computed, derived;
  const Graph graph = device.record([&] {
    uploaded = device.upload<u32>({7, 8});
    CHECK(error_in_new_thread([&] { out.copy_from(uploaded); }).empty());
    device.launch<count_up>(units(2), computed = device.alloc<u32>(2), 30);
    device.launch<twice>(units(2), source, derived = device.alloc<u32>(2));
  });
  const Graph later = device.record([&] { device.launch<twice>(units(2), derived, out); });
  CHECK(out.read() == Words{7, 8});
  CHECK(computed.read() == Words{30, 31});
  check_error(ErrorCode::invalid_argument, {"launch that graph first"}, [&] { derived.read(); });
  check_error(ErrorCode::invalid_argument, {"has not run"}, [&] { later.launch(); });
  derived.slice(0, 1).write({9});
  check_error(ErrorCode::invalid_argument, {"has not run"}, [&] { derived.read(); });
  graph.launch();
  later.launch();
  CHECK(out.read() == Words{4, 8});

  device.compile([&] { device.launch<count_up>(units(2), computed = device.alloc<u32>(2), 1); });
  check_error(ErrorCode::invalid_argument, {"compile()"},
              [&] { device.launch<twice>(units(2), computed, out); });
  device.launch<count_up>(units(2), computed, 1);
  CHECK(computed.read() == Words{1, 2});
}

TEST_CASE(
    "an older buffer whose first write was recorded or compiled is refused until it has one") {
  const Device device = fresh_device();
  const Buffer<u32> table = device.alloc<u32>(2), out = device.alloc<u32>(2);
  const bool uploads = GENERATE(true, false);
  const auto set_up = [&] {
    uploads ? table.write({7, 8}) : device.launch<count_up>(units(2), table, 7);
  };
  const auto use = [&] { device.launch<twice>(units(2), table, out); };
  std::function<void()> fill = set_up;
  if (GENERATE(true, false)) {
    fill = [graph = device.record(set_up)] { graph.launch(); };
  } else {
    device.compile([&] { set_up(), device.alloc<u32>(2).copy_from(table); });
  }
  const Graph later = device.record(use);
  check_error(ErrorCode::invalid_argument, {"has not run"}, use);
  check_error(ErrorCode::invalid_argument, {"has not run"}, [&] { table.read(); });
  check_error(ErrorCode::invalid_argument, {"has not run"}, [&] { later.launch(); });
  check_error(ErrorCode::invalid_argument, {"has not run"}, [&] { out.read(); });
  fill();
  later.launch();
  CHECK(out.read() == Words{14, 16});
}

TEST_CASE("an upload that was only recorded or compiled is missed in zeros and in an arena") {
  const Device device = fresh_device();
  const bool has_zeros = GENERATE(true, false);
  const Buffer<u32> arena = has_zeros ? device.zeros<u32>(6) : device.alloc<u32>(6);
  const Buffer<u32> table = arena.slice(2, 2), out = arena.slice(4, 2);
  arena.slice(0, 2).write({1, 2});
  const auto set_up = [&] { table.write({7, 8}); };
  GENERATE(true, false) ? device.compile(set_up) : void(device.record(set_up));
  const auto check_refused = [](const std::function<void()>& use) {
    check_error(ErrorCode::invalid_argument, {"has not run"}, use);
  };
  check_refused([&] { device.launch<twice>(units(2), table, out); });
  if (has_zeros) {
    CHECK(table.read() == Words{0, 0});
  } else {
    check_refused([&] { device.launch<add>(units(2), table, 1); });
    check_refused([&] { table.map([](auto /*values*/) {}); });
  }
  set_up();
  device.launch<twice>(units(2), table, out);
  CHECK(out.read() == Words{14, 16});
}

TEST_CASE("a ping-pong may start with a buffer that it does not yet read") {
  const Device device = fresh_device();
  const std::array buffers{device.alloc<u32>(1), device.alloc<u32>(1)};
  const auto step = [](Slice<const u32> last, Slice<u32> next, U32 number) {
    U32 count = 1;
    If (number > 0) count += last[0];
    next[0] = count;
  };
  const auto run = [&] {
    for (u32 i = 0; i < 4; ++i)
      device.launch(step, units(1), buffers[i % 2], buffers[1 - i % 2], i);
  };
  GENERATE(true, false) ? device.compile(run) : void(device.record(run));
  device.record([&] { device.launch(step, units(1), buffers[1], buffers[0], 1); });
  run();
  CHECK(buffers[0].read()[0] == 4);
}

TEST_CASE("set-up is kept where a candidate's two calls differ") {
  const Device device = fresh_device();
  constexpr u32 count = 20'000;
  const Buffer<u32> counted = device.zeros<u32>(2), filled = device.zeros<u32>(count);
  const std::array ring{device.alloc<u32>(2), device.alloc<u32>(2)};
  u32 calls = 0;
  const auto work = [&] {
    if (calls == 0) device.launch<count_up>(units(2), counted, 7), filled.fill(9);
    const Buffer<u32>& scratch = ring.at(calls++ % 2);
    device.launch<twice>(units(2), counted, scratch);
    device.launch<twice>(units(2), filled, scratch);
  };
  device.tune("ring", {}, {{"a", work}, {"b", work}});
  CHECK(counted.read() == Words{7, 8});
  CHECK(filled.read() == Words(count, 9));
}

TEST_CASE("a candidate cannot work on another device") {
  const Device device = fresh_device(), other = fresh_device();
  const Buffer<u32> x = other.zeros<u32>(1);
  const auto work = [&] { other.launch<add>(units(1), x, 1); };
  check_error(ErrorCode::invalid_argument, {"call tune on that device"},
              [&] { device.tune("other", {}, {{"a", work}, {"b", work}}); });
  CHECK(x.read()[0] == 0);
}

TEST_CASE("a candidate's work is never taken for its set-up") {
  const Device device = fresh_device(R"("memory": {"limit": "100 MiB"},)");
  const Buffer<u32> x = device.zeros<u32>(1);
  int calls = 0;
  const auto work = [&] { device.launch<add>(units(1), x, 1); };
  const auto roomy = [&] {
    device.launch<count_up>(units(1), device.alloc<u32>(15 << 20), 0), work();
  };
  const auto once = [&] { x.vectorized(++calls == 1 ? 1 : 2), work(); };
  device.tune("room", {}, {{"roomy", roomy}, {"once", once}});
  CHECK(x.read()[0] == 1);

  bool is_set_up = false;
  const auto late = [&] {
    work();
    if (!std::exchange(is_set_up, true)) device.launch<add>(units(1), x, 5);
  };
  device.tune("late", {}, {{"late", late}, {"plain", work}});
  CHECK(x.read()[0] == 7);
}

TEST_CASE("state that a step makes on first use serves it outside a recording too") {
  const Device device = fresh_device();
  const Buffer<u32> out = device.zeros<u32>(1);
  const auto count = [](Slice<u32> counter, Slice<u32> result) { result[0] = counter[0] += 1; };
  Buffer<u32> state;
  const auto step = [&] {
    if (state.empty()) state = device.zeros<u32>(1);
    device.launch(count, units(1), state, out);
  };
  GENERATE(true, false) ? device.compile(step) : void(device.record(step));
  step();
  CHECK(out.read()[0] == 1);
}

TEST_CASE("the next best runs where the winner cannot, and nothing runs twice") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(64);
  const auto run = [&](u64 count) {
    const Buffer<u32> part = x.slice(0, count);
    const auto wide = [&] {
      device.launch<add>(units(count), part, 1);
      part.vectorized(8);
    };
    const auto narrow = [&] { device.launch<add>(units(count), part, 1), delay(device); };
    return device.tune("sizes", {bucket(count)}, {{"wide", wide}, {"narrow", narrow}});
  };
  run(64);
  CHECK(run(60) == 1);
  CHECK(x.slice(59, 2).read() == Words{2, 1});
}

TEST_CASE("no thread waits for another's tuning") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(1);
  const auto work = [&] { device.launch<add>(units(1), x, 1); };
  std::promise<void> has_started, may_go_on;
  std::once_flag once;
  const auto stalled = [&] {
    std::call_once(once, [&] { has_started.set_value(), may_go_on.get_future().wait(); });
    work();
  };
  auto tuning = std::async(std::launch::async,
                           [&] { device.tune("same", {}, {{"a", stalled}, {"b", work}}); });
  has_started.get_future().wait();
  auto others = std::async(std::launch::async, [&] {
    for (const char* name : {"same", "other"}) device.tune(name, {}, {{"a", work}, {"b", work}});
  });
  // The limit only keeps a failure from hanging.
  CHECK(others.wait_for(std::chrono::minutes(1)) == std::future_status::ready);
  may_go_on.set_value();
  tuning.get();
  others.get();
  CHECK(x.read()[0] == 3);
}

TEST_CASE("trials inside a graph see what its earlier steps would have written") {
  const Device device = fresh_device(R"("tuning": {"check": true},)");
  const Buffer<u32> ones = device.alloc<u32>(1, 1), in = device.zeros<u32>(1);
  const Buffer<u32> out = device.zeros<u32>(1);
  const auto constant = [&] { device.launch<count_up>(units(1), out, 2); };
  const auto doubled = [&] { device.launch<twice>(units(1), in, out); };
  const Graph graph = device.record([&] {
    in.copy_from(ones);
    device.tune("agreeing", {}, {{"constant", constant}, {"doubled", doubled}});
  });
  CHECK(in.read()[0] + out.read()[0] == 0);
  graph.launch();
  CHECK(out.read()[0] == 2);
}

}  // namespace
}  // namespace cubist::testing
