// Each fault that the checker reports, beside the nearest kernel that is correct.
#include "checker.hpp"
#include "kernels.hpp"

#include <algorithm>

namespace cubist {
namespace {

using enum MemoryOrder;

void reverse(Slice<u32> out, bool syncs) {
  Slice<u32> tile = shared<u32>(cube_dim(), 0);
  mark(0);
  tile[unit_pos()] = unit_pos();
  if (syncs) sync_cube();
  mark(1);
  out[absolute_pos()] = tile[cube_dim() - 1 - unit_pos()];
}

TEST_CASE("a race names the kernel and both accesses, and the device goes on", "[races]") {
  const Device device = checker(GENERATE(1U, 8U, 64U));
  const Buffer<u32> out = device.zeros<u32>(8);
  device.launch<reverse>(cubes(2, 4), out, false);
  const std::string text = report(device);
  check_contains(text, {"reverse has a data race in shared memory",
                        at_mark(1, "unit 0 of cube 0 reads byte 12 of a shared array"),
                        at_mark(0, "unit 3 of cube 0 wrote it"), "sync_cube()"});
  device.launch<reverse>(cubes(2, 256), device.zeros<u32>(512), false);
  CHECK(std::ranges::count(report(device), '\n') == 3);  // one report, whichever comes first
  device.launch<reverse>(cubes(2, 4), out, true);
  CHECK(out.read() == std::vector<u32>{3, 2, 1, 0, 3, 2, 1, 0});
}

TEST_CASE("accesses race unless both read, both are atomic, or a barrier parts them", "[races]") {
  const auto kernel = [](Slice<u32> x, u32 first, u32 second, u32 other, bool syncs) {
    const auto use = [&](u32 how) {
      if (how == 0) x[1 + absolute_pos()] = x[0];
      if (how == 1) x[0] = 1;
      if (how == 2) x[1 + absolute_pos()] = x.atomic(0).load();
      if (how == 3) x.atomic(0).fetch_add(1);
    };
    If (absolute_pos() == 0) {
      use(first);
    }
    if (syncs) sync_cube();
    If (absolute_pos() == other) {
      use(second);
    }
  };
  const Device device = checker();
  const u32 first = GENERATE(0U, 1U, 2U, 3U), second = GENERATE(0U, 1U, 2U, 3U);
  const bool conflicts = (first % 2 == 1 || second % 2 == 1) && (first < 2 || second < 2);
  for (const u32 other : {0U, 1U, 99U, 100U}) {
    for (const bool syncs : {false, true}) {
      CAPTURE(first, second, other, syncs);
      const std::string text = report(device, cubes(2, 100), kernel, first, second, other, syncs);
      if (conflicts && other != 0 && (!syncs || other == 100)) {
        check_contains(text, {"data race in global memory", ": unit 0 of cube 0",
                              fmt::format(": unit {} of cube {}", other % 100, other / 100)});
      } else {
        CHECK(text.empty());
      }
    }
  }
}

TEST_CASE("a unit's own accesses do not hide those of others", "[races]") {
  const auto read_then_write = [](Slice<u32> x, u32 writer) {
    const U32 seen = x[0];
    If (absolute_pos() == writer) {
      x[0] = seen + 1;
    }
  };
  for (const u32 writer : {0U, 1U, 199U}) {
    check_contains(report(checker(), cubes(2, 100), read_then_write, writer), {"data race"});
  }
  const auto clear_then_count = [](Slice<u32> x) {
    If (unit_pos() == 0) {
      x[0] = 0;
    }
    x.atomic(0).fetch_add(1);
  };
  check_contains(report(checker(), cubes(1, 2), clear_then_count), {"atomically writes", "wrote"});
}

TEST_CASE("races are about bytes, whatever parameter or width reaches them", "[races]") {
  const Device device = checker();
  const Buffer<u8> bytes = device.zeros<u8>(64);
  const auto kernel = [](Slice<const Vec<u8>> in, Slice<u8> out) {
    out[unit_pos()] = in[unit_pos()].extract(0);
  };
  device.launch(kernel, units(8), bytes.slice(8, 16).vectorized(2), bytes.slice(0, 8));
  CHECK(report(device).empty());
  device.launch(kernel, units(8), bytes.slice(0, 16).vectorized(2), bytes.slice(15, 8));
  check_contains(report(device), {"unit 0 of cube 0 writes byte 0", "unit 7 of cube 0 read it"});
}

TEST_CASE("sync_plane orders the active units of one plane", "[races]") {
  const auto kernel = [](Slice<u32> x, u32 distance, u32 syncing) {
    x[unit_pos()] = 1;
    If (unit_pos() < syncing) {
      sync_plane();
    }
    x[100 + unit_pos()] = x[unit_pos() ^ distance];
  };
  CHECK(report(checker(8), cubes(1, 32), kernel, 7, 32).empty());
  CHECK(report(checker(16), cubes(1, 32), kernel, 8, 32).empty());
  check_contains(report(checker(8), cubes(1, 32), kernel, 8, 32), {"data race"});
  check_contains(report(checker(8), cubes(1, 32), kernel, 1, 31), {"unit 30", "unit 31"});
}

/// How one side of a hand-over is ordered: by a fence in this scope, or else by its atomic.
struct Side {
  MemoryOrder order;
  std::optional<MemoryScope> fence;
  bool operator==(const Side&) const = default;
};

/// The first unit hands a value to the last, through a flag that a third unit touches on the way.
void hand_over(Slice<u32> x, const Side& giver, const Side& taker, bool is_overwritten) {
  If (absolute_pos() == 0) {
    x[1] = 7;
    if (giver.fence) fence(giver.order, *giver.fence);
    x.atomic(0).store(1, giver.fence ? relaxed : giver.order);
  }
  If (absolute_pos() == 1) {
    is_overwritten ? x.atomic(0).store(2) : void(x.atomic(0).fetch_add(1));
  }
  If (absolute_pos() == 63) {
    While (x.atomic(0).load(taker.fence ? relaxed : taker.order) != 2) {
    }
    if (taker.fence) fence(taker.order, *taker.fence);
    x[1] += 1;
  }
}

TEST_CASE("a release and an acquire order in pairs, and within their scope", "[races]") {
  const auto races = [](u32 cube_count, Side giver, Side taker, bool is_overwritten = false) {
    const Device device = checker();
    device.launch<hand_over>(cubes(cube_count, 64 / cube_count), device.zeros<u32>(2), giver, taker,
                             is_overwritten);
    return report(device).find("data race") != std::string::npos;
  };
  const std::array<std::optional<MemoryScope>, 3> fences{
      {{}, MemoryScope::device, MemoryScope::cube}};
  for (const auto before : fences) {
    for (const auto after : fences) {
      const Side giver{release, before}, taker{acquire, after};
      CHECK(!races(1, giver, taker));
      CHECK(races(2, giver, taker) == (before == MemoryScope::cube || after == MemoryScope::cube));
      CHECK(races(1, giver, taker, true));
      CHECK(races(1, giver, {relaxed}));
      CHECK(races(1, {relaxed}, taker));
    }
  }
  CHECK(races(1, {acquire, MemoryScope::device}, {release, MemoryScope::device}));
}

TEST_CASE("a lock orders what it guards", "[races]") {
  const auto kernel = [](Slice<u32> x, MemoryOrder unlock) {
    While (true) {
      If (x.atomic(0).compare_exchange(0, 1, acquire) == 0) {
        x[1] += 1;
        x.atomic(0).store(0, unlock);
        Break();
      }
    }
  };
  const Device device = checker();
  const Buffer<u32> x = device.zeros<u32>(2);
  device.launch(kernel, cubes(50, 100), x, release);
  CHECK(x.read()[1] == 5000);
  check_contains(report(device, cubes(2, 1), kernel, relaxed), {"data race"});
}

TEST_CASE("the last cube to finish may read what all the others wrote", "[races]") {
  const auto kernel = [](Slice<u32> x, bool syncs) {
    Slice<u32> ticket = shared<u32>(1);
    x[2 + absolute_pos()] = 1;
    if (syncs) sync_cube();
    If (unit_pos() == 0) {
      fence(release);
      ticket[0] = x.atomic(0).fetch_add(1);
      fence(acquire);
    }
    sync_cube();
    If (ticket[0] == cube_count() - 1) {
      for (U32 i : range(cube_count())) x.atomic(1).fetch_add(x[2 + i * cube_dim() + unit_pos()]);
    }
  };
  CHECK(report(checker(), cubes(1000, 4), kernel, true).empty());
  check_contains(report(checker(), cubes(1000, 4), kernel, false),
                 {"unit 1 of cube 999 reads", "unit 1 of cube 0 wrote", "two launches"});
}

TEST_CASE("a plane may wait for a later one", "[races]") {
  const auto kernel = [](Slice<u32> x) {
    While (plane_pos() == 0 && x.atomic(0).load() == 0) {
    }
    x.atomic(0).fetch_add(1);
  };
  CHECK(report(checker(8), cubes(1, 16), kernel).empty());
}

TEST_CASE("each cube and unit starts with arrays that were never written", "[unwritten]") {
  const auto kernel = [](Slice<u32> out, bool is_shared, u32 lazy_cube) {
    Slice<u32> array = is_shared ? shared<u32>(8) : local<u32>(8);
    If (cube_pos() != lazy_cube || unit_pos() != 5) {
      array[unit_pos()] = 1;
    }
    mark();
    out[absolute_pos()] = array[unit_pos()];
  };
  for (const bool is_shared : {false, true}) {
    CHECK(report(checker(), cubes(3, 8), kernel, is_shared, 3).empty());
    const std::string text = report(checker(), cubes(3, 8), kernel, is_shared, 2);
    check_contains(text, {"never written", at_mark(0, "unit 5 of cube 2 reads byte 20"),
                          is_shared ? "shared array" : "local array"});
  }
}

TEST_CASE("a buffer is written by the host, by a kernel, or by a copy of either", "[unwritten]") {
  const Device device = checker();
  const auto count = [](Slice<u32> total, Slice<const u8> in) {
    total.atomic(0).fetch_add(U32(in[unit_pos()]));
  };
  const Buffer<u8> bytes = device.alloc<u8>(200), copy = device.alloc<u8>(203, 0).slice(3, 200);
  bytes.slice(0, 77).fill(1);
  device.launch([](Slice<u8> out) { out[unit_pos()] = 2; }, units(122), bytes.slice(78, 122));
  copy.copy_from(bytes);
  for (const Buffer<u8>& in : {bytes, copy}) {
    check_contains(report(device, units(200), count, in),
                   {"never written", "unit 77 of cube 0 reads byte 77 of a buffer"});
    in.slice(77, 1).write({3});
    CHECK(report(device, units(200), count, in).empty());
  }
  device.launch(count, units(1), device.alloc<u32>(1), bytes);
  check_contains(report(device), {"never written"});
}

TEST_CASE("an unchecked access never leaves its memory", "[bounds]") {
  const auto kernel = [](Slice<u32> x, Slice<u32> empty, I32 index, u32 which) {
    const std::array slices{x, shared<u32>(4, 0), local<u32>(4, 0), empty};
    mark();
    slices.at(which).unchecked()[index] = 1;
  };
  const u32 which = GENERATE(0U, 1U, 2U, 3U);
  for (const i32 index : {-1, 4096, 1 << 28}) {
    const std::string text = report(checker(), units(1), kernel, Buffer<u32>(), index, which);
    check_contains(text, {"unchecked access out of bounds", at_mark(0, "unit 0 of cube 0")});
  }
  CHECK(report(checker(), units(1), kernel, Buffer<u32>(), 3, which).empty() == (which != 3));
}

enum class Access : u8 { load, store, atomic };

/// Each unit touches its element of a slice of ten, inside a longer buffer.
void touch_ten(Slice<u32> x, Access access) {
  const Slice<u32> part = x.slice(0, 10);
  const U32 i = unit_pos();
  mark(0);
  if (access == Access::load) x[20 + i] = part[i];
  if (access == Access::store) part[i] = 1;
  if (access == Access::atomic) part.atomic(i).fetch_add(1);
  marked_lines[0] += static_cast<u32>(access);
}

TEST_CASE("an access outside its slice is a fault if unchecked, and else on request", "[bounds]") {
  const Access access = GENERATE(Access::load, Access::store, Access::atomic);
  const auto touch = [&](const Grid& grid, bool report_missed) {
    const Device device = checker(32, report_missed);
    device.launch<touch_ten>(grid, device.zeros<u32>(40), access);
    return report(device);
  };
  CHECK(touch(units(10).unchecked(), true).empty());
  CHECK(touch(units(10), true).empty());
  CHECK(touch(units(11), false).empty());
  const std::string unchecked = touch(units(11).unchecked(), false),
                    missed = touch(units(11), true);
  check_contains(unchecked, {"unchecked access out of bounds", at_mark(0, "unit 10 of cube 0")});
  check_contains(missed, {"checked access that missed", at_mark(0, "unit 10 of cube 0")});
}

TEST_CASE("a miss on a view's axis is reported, unless the access expects it", "[bounds]") {
  const auto kernel = [](Slice<u32> x, bool is_computed) {
    const View<u32, 2> memory = x.view(PlainLayout<2>{{4, 4}});
    const View<const u32, 2> view =
        is_computed ? map_reads(memory, std::identity()) : View<const u32, 2>(memory);
    mark(0);
    x[100] = view[{0, 5}];
  };
  const std::string missed = report(checker(32, true), units(1), kernel, GENERATE(false, true));
  check_contains(missed, {"checked access that missed", at_mark(0, "unit 0 of cube 0")});

  const auto ragged = [](Slice<u32> x) {
    const View<u32, 2> view = x.view(PlainLayout<2>{{4, 4}});
    const View<const f32, 2> values = dequantized<f32>(view, QuantizedType::i8, F32(1));
    view.write_checked({0, 5}, view.read_checked({9, 0}) + view.read_masked({0, 4}, 1));
    view.write_checked({5, 0}, U32(values.read_checked({0, 16})));
    Accumulator<u32> fragment(8, 8);
    fragment.load(view, {0, 0});
    fragment.store(view, {0, 0});
    sync_cube();
    const Tile<u32> tile(8, 8);
    const Barrier loaded(1);
    If (unit_pos() == 0) {
      loaded.arrive_expecting(tile.bytes());
      view.tensor_map_load(loaded, tile, {0, 0});
      view.tensor_map_store(tile, {0, 0});
    }
    loaded.wait(0);
  };
  CHECK(report(checker(32, true), cubes(1, 32), ragged).empty());
}

TEST_CASE("a lowered kernel stays in its launch's ranges", "[bounds]") {
  const auto add_one = [](Slice<const u8> in, Slice<u8> out) {
    out[unit_pos()] = in[unit_pos()] + 1;
  };
  const Device device = Device::open("reference:0", Config::parse(R"({"lower": "all"})"));
  const Buffer<u8> bytes = device.zeros<u8>(1024);
  device.launch(add_one, units(2), bytes.slice(7, 2), bytes.slice(513, 2));
  CHECK(report(device).empty());
  CHECK(bytes.slice(512, 4).read() == std::vector<u8>{0, 1, 1, 0});
}

TEST_CASE("a barrier must be reached by all units that do not terminate", "[barriers]") {
  enum class Others : u8 { terminate, finish, wait_elsewhere };
  const auto kernel = [](Slice<u32> x, u32 count, Others others) {
    If (unit_pos() < count || cube_pos() == 0) {
      mark(0);
      sync_cube();
      x[1 + absolute_pos()] = x[1000 + cube_pos()];
    } else {
      If (unit_pos() == count) {
        x[1000 + cube_pos()] = 1;
      }
      if (others == Others::terminate) Terminate();
      mark(1);
      if (others == Others::wait_elsewhere) sync_cube();
    }
  };
  const Device device = checker(GENERATE(1U, 32U));
  const u32 count = GENERATE(5U, 64U);
  CHECK(report(device, cubes(2, 100), kernel, count, Others::terminate).empty());
  check_contains(report(device, cubes(2, 100), kernel, count, Others::finish),
                 {"barrier that not all units reach", at_mark(0, "unit 0 of cube 1 waits"),
                  fmt::format("unit {} runs to the kernel's end", count)});
  check_contains(report(device, cubes(2, 100), kernel, count, Others::wait_elsewhere),
                 {at_mark(0, "unit 0 of cube 1 waits"),
                  at_mark(1, fmt::format("unit {} of cube 1 waits at another", count))});
}

TEST_CASE("a loop with a barrier must repeat equally often in all units", "[barriers]") {
  const auto kernel = [](Slice<u32> /*x*/, U32 count) {
    for ([[maybe_unused]] U32 i : range(unit_pos(), count, cube_dim())) sync_cube();
  };
  CHECK(report(checker(), cubes(1, 64), kernel, 128).empty());
  check_contains(report(checker(), cubes(1, 64), kernel, 130), {"unit 2 runs to the kernel's end"});
}

TEST_CASE("the benchmark's kernels have no fault", "[kernels]") {
  constexpr u32 n = 40, count = n * n;
  const Device device = checker(GENERATE(1U, 16U, 64U));
  const Buffer<f32> ones = device.alloc<f32>(count, 1);
  const auto result = [&](u32 length, auto launch) {
    const Buffer<f32> out = device.alloc<f32>(length);
    launch(out);
    return out.read().back();
  };
  const auto in = ones.vectorized(4);
  CHECK(result(count, [&](auto out) {
          device.launch<bench::gelu>(cubes(2, 128), in, out.vectorized(4), 2);
        }) > 0.84f);
  CHECK(result(2, [&](auto out) { device.launch<bench::sum>(cubes(2, 128), in, out, 2); }) == 576);
  CHECK(result(count, [&](auto out) {
          device.launch<bench::softmax>(cubes(2, 128), in, out.vectorized(4), 200, 2);
        }) == 1.0f / 800);
  CHECK(result(count, [&](auto out) {
          device.launch<bench::matmul>({{3, 3}, {bench::tile, bench::tile}}, ones, ones, out, n);
        }) == n);
}

TEST_CASE("the plane size is a power of two", "[config]") {
  for (u32 size = 1; size <= 64; size *= 2) {
    const Device device = checker(size);
    const Buffer<u32> out = device.alloc<u32>(65);
    device.launch([](Slice<u32> x) { x[unit_pos()] = plane_sum(U32(1)); }, cubes(1, 65), out);
    std::vector<u32> expected(64, size);
    expected.push_back(1);
    CHECK(out.read() == expected);
  }
  testing::check_error(ErrorCode::no_device, {"plane_dim is 24", "use 1, 2, 4"},
                       [] { checker(24); });
}

}  // namespace
}  // namespace cubist
