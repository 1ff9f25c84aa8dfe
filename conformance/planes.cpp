#include "harness.hpp"

namespace cubist::conformance {
namespace {

// The last plane is partial.
constexpr u32 cube_size = 77;

/// Which units of a plane are active.
enum class Active { all, some, survivors };

bool is_active(Active active, u32 unit) {
  return unit < cube_size && (active == Active::all || (unit % 3 != 0 && unit % 16 < 11));
}

void among(Active active, const auto& body) {
  const auto takes_part = [] { return unit_pos() % 3 != 0 && unit_pos() % 16 < 11; };
  if (active == Active::some) {
    If (takes_part()) {
      body();
    }
    return;
  }
  if (active == Active::survivors) {
    If (!takes_part()) {
      Terminate();
    }
  }
  body();
}

template <class T>
T tree_sum(const std::vector<T>& values, Active active, u32 first, u32 count) {
  if (count == 1) return is_active(active, first) ? values[first] : 0;
  return static_cast<T>(tree_sum(values, active, first, count / 2) +
                        tree_sum(values, active, first + count / 2, count / 2));
}

TEMPLATE_TEST_CASE("plane_sum adds the active units as a tree", "[planes]", u8, i32, u64, f32,
                   f64) {
  using T = TestType;
  if (!has_type<T>()) return;
  const Active active = GENERATE(Active::all, Active::some, Active::survivors);
  std::vector<T> values;
  for (Random random(4); values.size() < cube_size;)
    values.push_back(static_cast<T>(random.between(0, 250)));
  const auto kernel = [](Slice<const T> in, Slice<T> out, Active which) {
    among(which, [&] { out[unit_pos()] = plane_sum(in[unit_pos()]); });
  };
  const Buffer<T> out = device().zeros<T>(cube_size);
  device().launch(kernel, cubes(1, cube_size), device().upload(values), out, active);
  const u32 plane = limits().plane_dim;
  check_each(out.read(), [&](u32 i) {
    return is_active(active, i) ? tree_sum(values, active, i / plane * plane, plane) : T{0};
  });
}

TEMPLATE_TEST_CASE("a shuffle from a unit that is not there gives the own value", "[planes]", bool,
                   i16, f32, u64) {
  using T = TestType;
  const Active active = GENERATE(Active::all, Active::some, Active::survivors);
  static constexpr auto value_of = [](auto unit) {
    return unit * 1234567891234567U % 3 * 0x100000001U;
  };
  const auto kernel = [](Slice<T> out, Active which) {
    const U32 i = unit_pos();
    const Val<T> own(value_of(U64(i)));
    among(which, [&] {
      u32 column = 0;
      for (const Val<T>& value :
           {plane_shuffle(own, 2), plane_shuffle(own, i * 5 % 40), plane_shuffle_xor(own, 3),
            plane_shuffle_up(own, 2), plane_shuffle_down(own, 1),
            plane_shuffle_down(own, UINT32_MAX)}) {
        out[6 * i + column++] = value;
      }
    });
  };
  const Buffer<T> out = device().zeros<T>(std::size_t{6} * cube_size);
  device().launch(kernel, cubes(1, cube_size), out, active);
  const u32 plane = limits().plane_dim;
  check_each(out.read(), [&](u32 at) -> u64 {
    const u32 i = at / 6, lane = i % plane;
    const u32 from = std::array{2U, i * 5 % 40, lane ^ 3, lane - 2, lane + 1, plane}[at % 6];
    const bool is_there = from < plane && is_active(active, i - lane + from);
    return is_active(active, i) ? value_of(u64{is_there ? i - lane + from : i}) : 0;
  });
}

TEST_CASE("plane ops see one iteration, and planes meet again after a region", "[planes]") {
  const auto kernel = [](Slice<u32> out) {
    U32 seen = 0;
    for (U32 turn : range(unit_pos() % 5)) {
      If (turn == unit_pos() % 2) {
        Continue();
      }
      seen += plane_sum(U32(1));
    }
    out[unit_pos()] = 1000 * seen + plane_sum(U32(1));
  };
  const u32 plane = limits().plane_dim;
  check_each(run(cubes(1, 128), 128, kernel), [&](u32 i) {
    const auto counts = [](u32 unit, u32 turn) { return turn < unit % 5 && turn != unit % 2; };
    u32 seen = 0;
    for (u32 other = i / plane * plane; other < (i / plane + 1) * plane; ++other) {
      for (u32 turn = 0; turn < 5; ++turn) seen += counts(i, turn) && counts(other, turn) ? 1 : 0;
    }
    return 1000 * seen + plane;
  });
}

TEST_CASE("plane ops work lane by lane on vectors", "[planes]") {
  const auto kernel = [](Slice<Vec<u32>> x) {
    x[unit_pos()] = plane_sum(plane_shuffle_xor(x[unit_pos()], 1));
  };
  const u32 plane = limits().plane_dim;
  const Buffer<u32> x = device().upload(counting(std::size_t{4} * plane));
  device().launch(kernel, cubes(1, plane), x.vectorized(4));
  check_each(x.read(), [&](u32 i) { return 2 * plane * (plane - 1) + plane * (i % 4); });
}

}  // namespace
}  // namespace cubist::conformance
