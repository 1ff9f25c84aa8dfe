#include "harness/harness.hpp"

#include <bit>

namespace cubist::conformance {
namespace {

/// Hands each unit's value to the unit before it, among the first `count`.
U32 rotate(Slice<u32> ring, const U32& value, const U32& count) {
  ring[unit_pos()] = value;
  sync_cube();
  const U32 next = ring[(unit_pos() + 1) % count];
  sync_cube();
  return next;
}

TEST_CASE("barriers in loops and branches", "[barriers]") {
  const u32 size = GENERATE(1U, 64U, 100U);
  const auto kernel = [](Slice<u32> out) {
    Slice<u32> ring = shared<u32>(cube_dim());
    U32 value = unit_pos();
    for (U32 turn : range(cube_pos())) {
      If (turn == 2) {
        value += 1000;
      } else {
        value = rotate(ring, value, cube_dim());
      }
    }
    out[absolute_pos()] = value;
  };
  check_each(run(cubes(6, size), std::size_t{6} * size, kernel), [&](u32 i) {
    const u32 cube = i / size;
    return cube > 2 ? (i + cube - 1) % size + 1000 : (i + cube) % size;
  });
}

TEST_CASE("ops across a cube", "[barriers][planes]") {
  const u32 size = GENERATE(1U, 100U, 256U);
  const auto kernel = [](Slice<i32> out) {
    const I32 own(unit_pos());
    const Val<Vec<f32>> pair = vec(F32(own), select(own == 0, NAN, F32(-own)));
    const std::array results{cube_sum(own),
                             cube_prod(I32(select(own % 50 == 0, -3, 1))),
                             cube_min(own + 7),
                             I32(cube_max(I8(own % 100 - 100))),
                             I32(cube_sum(pair).extract(0)),
                             I32(cube_min(pair).extract(1))};
    for (u32 i = 0; i < results.size(); ++i) out[absolute_pos() * results.size() + i] = results[i];
  };
  const i32 last = static_cast<i32>(size) - 1;
  const std::array expected{last * (last + 1) / 2,
                            static_cast<i32>(std::pow(-3, last / 50 + 1)),
                            7,
                            std::min(last, 99) - 100,
                            last * (last + 1) / 2,
                            -last};
  check_each(run<i32>(cubes(2, size), 2 * expected.size() * size, kernel),
             [&](u32 i) { return expected[i % expected.size()]; });
}

TEST_CASE("ops across a cube take floats that have no NaN", "[barriers][planes]") {
  const auto kernel = [](Slice<f32> out) { out[unit_pos()] = F32(cube_max(Val<e2m3>(1))); };
  CHECK(run<f32>(units(3), 3, kernel) == std::vector(3, 1.0f));
}

TEST_CASE("ops across a cube leave out the units that have terminated", "[barriers][planes]") {
  constexpr u32 size = 200, leaving = 70;
  const auto kernel = [](Slice<u32> out) {
    for (const U32& turn : range(3)) {
      If (unit_pos() < turn * leaving) {
        Terminate();
      }
      const U32 count = cube_sum(U32(1));
      out[unit_pos()] = count * 1000 + U32(cube_min(F32(unit_pos())));
    }
  };
  check_each(run(cubes(1, size), size, kernel), [](u32 i) {
    const u32 first = i / leaving * leaving;
    return (size - first) * 1000 + first;
  });
}

TEST_CASE("only the first units work between two barriers", "[barriers]") {
  const auto kernel = [](Slice<u32> out) {
    u32 mark = 1;
    for (const u32 bound : {1U, 16U, 17U, 32U, 99U}) {
      for (const Bool& takes_part :
           {unit_pos() < bound, unit_pos() <= bound, unit_pos() == bound}) {
        sync_cube();
        If (takes_part) {
          out[unit_pos()] += mark;
        }
        mark *= 2;
      }
    }
    out[unit_pos()] += mark;
  };
  check_each(run_on_zeros(cubes(1, 100), 100, kernel), [](u32 i) {
    u32 marks = 1;
    for (const u32 bound : {99U, 32U, 17U, 16U, 1U}) {
      marks = marks * 8 + (i < bound ? 3 : i == bound ? 6 : 0);
    }
    return marks;
  });
}

TEST_CASE("a barrier orders global memory within the cube", "[barriers]") {
  const auto kernel = [](Slice<u32> out) {
    out[absolute_pos()] = unit_pos();
    sync_cube();
    const U32 mirrored = out[cube_pos() * cube_dim() + (cube_dim() - 1 - unit_pos())];
    sync_cube();
    out[absolute_pos()] = mirrored;
  };
  check_each(run(cubes(3, 200), 600, kernel), [](u32 i) { return 199 - i % 200; });
}

TEST_CASE("a barrier does not wait for units that have terminated", "[barriers]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 survivors = 45 * cube_pos();
    If (unit_pos() >= survivors) {
      Terminate();
    }
    Slice<u32> ring = shared<u32>(cube_dim());
    U32 value = unit_pos();
    for ([[maybe_unused]] U32 turn : range(out[out.len() - 1] + 3))
      value = rotate(ring, value, survivors);
    out[absolute_pos()] = value + 1;
  };
  check_each(run_on_zeros(cubes(3, 128), 384, kernel), [](u32 i) {
    const u32 survivors = 45 * (i / 128);
    return i % 128 < survivors ? (i % 128 + 3) % survivors + 1 : 0;
  });
}

TEST_CASE("units may terminate between the barriers of a loop", "[barriers]") {
  const auto kernel = [](Slice<u32> out) {
    Slice<u32> sums = shared<u32>(cube_dim());
    sums[unit_pos()] = absolute_pos();
    U32 half = cube_dim() / 2;
    While (half > 0) {
      If (unit_pos() >= half) {
        out[absolute_pos()] = half;
        Terminate();
      }
      sync_cube();
      sums[unit_pos()] += sums[unit_pos() + half];
      half /= 2;
    }
    out[absolute_pos()] = sums[0];
  };
  check_each(run(cubes(2, 128), 256, kernel),
             [](u32 i) { return i % 128 == 0 ? 128 * i + 127 * 64 : std::bit_floor(i % 128); });
}

TEST_CASE("control that is the same for all units need not be provably so", "[barriers]") {
  const auto kernel = [](Slice<const u32> turns, Slice<u32> out, bool by_planes) {
    Slice<u32> ring = shared<u32>(cube_dim());
    const U32 own_turns = turns[by_planes ? plane_pos() : unit_pos()];
    U32 value = unit_pos();
    for (U32 turn : range(own_turns)) {
      If (turn % 3 != own_turns % 3) {
        value = rotate(ring, value, cube_dim());
      }
      value += plane_sum(U32(1)) - plane_dim();
    }
    out[absolute_pos()] = value;
  };
  const Buffer<u32> out = device().zeros<u32>(256);
  device().launch(kernel, cubes(2, 128), device().alloc<u32>(128, 7), out, GENERATE(false, true));
  check_each(out.read(), [](u32 i) { return (i + 5) % 128; });
}

TEST_CASE("shared arrays with separate lifetimes keep their values", "[barriers]") {
  const auto kernel = [](Slice<u32> out) {
    U32 value = unit_pos();
    Slice<u32> kept = shared<u32>(cube_dim());
    kept[unit_pos()] = 1000 * unit_pos();
    // Together they would not fit.
    const u32 words = capabilities().max_shared_bytes / 8;
    for (int stage = 0; stage < 3; ++stage) value = rotate(shared<u32>(words), value, cube_dim());
    out[unit_pos()] = value + kept[63 - unit_pos()];
  };
  check_each(run(cubes(1, 64), 64, kernel), [](u32 i) { return (i + 3) % 64 + 1000 * (63 - i); });
}

}  // namespace
}  // namespace cubist::conformance
