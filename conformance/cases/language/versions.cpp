// Kernels that get a quicker copy for some cubes or iterations, at sizes where both copies run.
#include "harness/harness.hpp"

#include <numeric>

namespace cubist::conformance {
namespace {

TEST_CASE("each unit has its own local array, when a branch of the whole cube fills it",
          "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 first_units) {
    const U32 i = absolute_pos();
    const Slice<u32> own = local<u32>(8);
    const auto fill = [&] {
      for (u32 k = 0; k < 8; ++k) own[k] = i * k;
    };
    If (first_units == 0) {
      fill();
    }
    If (unit_pos() < first_units) {
      fill();
    }
    If (first_units == 0 || unit_pos() < first_units) {
      out[i] = own[in[i] % 8];
    }
  };
  for (const u32 first_units : {0U, 40U}) {
    const Buffer<u32> out = device().zeros<u32>(128);
    device().launch(kernel, cubes(2, 64), device().upload(counting(128)), out, first_units);
    check_each(out.read(),
               [&](u32 i) { return first_units == 0 || i % 64 < first_units ? i * (i % 8) : 0; });
  }
}

TEST_CASE("a position is divided into a row and a column, whatever the row's length",
          "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 width) {
    const U32 i = absolute_pos(), row = i / width, column = i % width;
    const I32 shifted = I32(i) - 100;
    out[i] = in[row * width + (column + 1) % width] + 1000 * row +
             ((row - 1) * width + column - i + width) +
             U32(shifted % I32(width) + shifted / I32(width));
  };
  for (const u32 width : {0U, 1U, 7U, 64U, 65U, 300U}) {
    const Buffer<u32> out = device().zeros<u32>(896);
    device().launch(kernel, cubes(14, 64), device().upload(counting(896)), out, width);
    check_each(out.read(), [&](u32 i) {
      const i32 shifted = static_cast<i32>(i) - 100, length = static_cast<i32>(width);
      if (width == 0) return (i < 895 ? i + 1 : 0) + static_cast<u32>(shifted);
      const u32 next = i / width * width + (i + 1) % width;
      return (next < 896 ? next : 0) + 1000 * (i / width) +
             static_cast<u32>(shifted % length + shifted / length);
    });
  }
}

TEST_CASE("a flattened stencil finds its edges, in rows shorter and longer than a cube",
          "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 width, U32 height) {
    const U32 i = absolute_pos(), x = i % width, y = i / width;
    If (i >= width * height) Terminate();
    If (x == 0 || y == 0 || x + 1 >= width || y == height - 1) {
      out[i] = width;
    } else {
      out[i] = in[i - 1] + 3 * in[(y + 1) * width + min(x + 2, width - 1)];
    }
  };
  for (const u32 width : {3U, 16U, 37U, 128U, 500U}) {
    const u32 height = 2000 / width, count = width * height;
    const Buffer<u32> out = device().zeros<u32>(2048);
    device().launch(kernel, cubes(16, 128), device().upload(counting(count - 9)), out, width,
                    height);
    check_each(out.read(), [&](u32 i) {
      const u32 x = i % width, y = i / width, below = (y + 1) * width + std::min(x + 2, width - 1);
      if (i >= count) return 0U;
      if (x == 0 || y == 0 || x + 1 == width || y + 1 == height) return width;
      return (i - 1 < count - 9 ? i - 1 : 0) + (below < count - 9 ? 3 * below : 0);
    });
  }
}

TEST_CASE("a stencil in three dimensions finds its edges, whatever the cube's shape",
          "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 width, U32 side) {
    const U32 x = absolute_pos_x(), y = absolute_pos_y(), z = absolute_pos_z();
    If (x > 0 && y != 0 && z > 0 && x < width && y + 1 < side && z < side) {
      const U32 row = (z * side + y) * width;
      out[row + x] = in[row + (x + 1) % width] + 3 * in[row + x + width * side];
    }
  };
  constexpr u32 width = 150, side = 7, count = width * side * side;
  const Buffer<u32> in = device().upload(counting(count));
  for (const Dim3 cube : {Dim3{8, 2, 2}, Dim3{16, 1, 1}, Dim3{32, 2, 1}, Dim3{48, 1, 2}}) {
    const Buffer<u32> out = device().zeros<u32>(count);
    const Dim3 enough{width / cube.x + 1, side / cube.y + 1, side / cube.z + 1};
    device().launch(kernel, {.cube_count = enough, .cube_dim = cube}, in, out, width, side);
    check_each(out.read(), [&](u32 i) {
      const u32 x = i % width, y = i / width % side, above = i + width * side;
      if (x == 0 || y == 0 || y + 1 == side || i < width * side) return 0U;
      return i - x + (x + 1) % width + (above < count ? 3 * above : 0);
    });
  }
}

/// Sums a window in two ways: without what lies outside the image, and with the nearest pixel.
void sum_windows(Slice<const u32> in, Slice<u32> out, I32 width, I32 height, I32 radius) {
  const I32 x(absolute_pos_x()), y(absolute_pos_y());
  If (x >= width || y >= height) Terminate();
  U32 sum = 0;
  for (I32 dy : range(-radius, radius + 1)) {
    for (I32 dx : range(-radius, radius + 1)) {
      If (x + dx < 0 || x + dx >= width || y + dy < 0 || y + dy >= height) Continue();
      sum = 3 * sum + in[(y + dy) * width + x + dx];
    }
  }
  for (I32 dx : range(-radius, radius + 1))
    sum = 5 * sum + in[y * width + clamp(x + dx, 0, width - 1)];
  out[y * width + x] = sum;
}

TEST_CASE("a window of any radius finds the edges of its image", "[versions]") {
  // The input ends in the middle of a row that is otherwise far from all edges.
  constexpr i32 width = 53, height = 22, length = width * 15 + 20;
  const Buffer<u32> in = device().upload(counting(length));
  const auto at = [](i32 i) { return static_cast<u32>(i < length ? i : 0); };
  for (const i32 radius : {-1, 0, 1, 2, 4, 5}) {
    CAPTURE(radius);
    const Buffer<u32> out = device().zeros<u32>(std::size_t{width} * height);
    device().launch<sum_windows>({.cube_count = {4, 6}, .cube_dim = {16, 4}}, in, out, width,
                                 height, radius);
    check_each(out.read(), [&](u32 i) {
      const i32 x = static_cast<i32>(i) % width, y = static_cast<i32>(i) / width;
      u32 sum = 0;
      for (i32 row = std::max(y - radius, 0); row <= std::min(y + radius, height - 1); ++row) {
        for (i32 column = std::max(x - radius, 0); column <= std::min(x + radius, width - 1);
             ++column)
          sum = 3 * sum + at(row * width + column);
      }
      for (i32 dx = -radius; dx <= radius; ++dx)
        sum = 5 * sum + at(y * width + std::clamp(x + dx, 0, width - 1));
      return sum;
    });
  }
}

TEST_CASE("each load of a wide stencil gives 0 outside its own buffer", "[versions]") {
  const auto kernel = [](Slice<const u32> near, Slice<const u32> far, Slice<u32> out) {
    const U32 i = absolute_pos();
    U32 sum = 0;
    for (u32 k = 0; k < 40; ++k) sum = 3 * sum + (k % 4 == 0 ? far[i + 3 * k] : near[i + k - 9]);
    out[i] = sum;
  };
  const Buffer<u32> out = device().zeros<u32>(192);
  device().launch(kernel, cubes(3, 64), device().upload(counting(200)),
                  device().upload(counting(250)), out);
  check_each(out.read(), [](u32 i) {
    u32 sum = 0;
    for (u32 k = 0; k < 40; ++k) {
      const u32 place = k % 4 == 0 ? i + 3 * k : i + k - 9;
      sum = 3 * sum + (place < (k % 4 == 0 ? 250 : 200) ? place : 0);
    }
    return sum;
  });
}

/// The units share out the places from `first` to `end`, in a table that has 100.
template <class T>
void share_out(Slice<u32> out, Val<T> first, Val<T> end) {
  const Slice<u32> table = shared<u32>(100, 0);
  for (Val<T> i : range(first + Val<T>(unit_pos()), end, 32)) table[i] = U32(i) + 1;
  sync_cube();
  U32 sum = 0;
  for (Val<T> i : range(first + Val<T>(unit_pos()), end, 32)) sum = 3 * sum + table[i + 1] + 1;
  out[unit_pos()] = sum;
}

TEMPLATE_TEST_CASE("units may share out more places than a small shared array has", "[versions]",
                   u32, i32) {
  using Bounds = std::pair<i64, i64>;
  constexpr i64 top = std::numeric_limits<TestType>::max();
  const Bounds before = std::is_signed_v<TestType> ? Bounds{-40, 70} : Bounds{5, 3};
  for (const Bounds& bounds :
       {Bounds{0, 0}, {0, 20}, {3, 99}, {0, 100}, {0, 101}, {60, 400}, {top - 70, top}, before}) {
    const i64 first = bounds.first, end = bounds.second;
    CAPTURE(first, end);
    const Buffer<u32> out = device().zeros<u32>(32);
    device().launch<share_out<TestType>>(cubes(1, 32), out, static_cast<TestType>(first),
                                         static_cast<TestType>(end));
    check_each(out.read(), [&](u32 unit) {
      u32 sum = 0;
      for (i64 next = first + unit + 1; next <= end; next += 32)
        sum =
            3 * sum + static_cast<u32>(next >= 0 && next < std::min<i64>(end, 100) ? next + 2 : 1);
      return sum;
    });
  }
}

TEST_CASE("arithmetic on bytes keeps all its bits, on both sides of the limits of 16",
          "[versions]") {
  static constexpr auto mix = [](auto a, auto b) {
    using std::abs, std::max, std::min;
    return std::array{a * 128 + a,
                      a * 128 + a / 2,
                      b * 256,
                      abs(b * 256),
                      min(a * b, 300),
                      max(a - 2 * b, -7) / 9,
                      (a * 3 - b * 5) >> 2,
                      (a + 128 + b) / 9 % 7,
                      (a << 7) ^ b,
                      (a << 8) >> 3,
                      a * a,
                      (b & 0x1ff) | a};
  };
  const auto kernel = [](Slice<const u8> bytes, Slice<const i8> signed_bytes, Slice<i32> out) {
    const U32 i = absolute_pos();
    for (u32 row = 0; const I32& result : mix(I32(bytes[i]), I32(signed_bytes[i / 2])))
      out[512 * row++ + i] = result;
  };
  std::vector<u8> bytes(512);
  std::iota(bytes.begin(), bytes.end(), u8{0});
  const Buffer<u8> in = device().upload(bytes);
  const Buffer<i32> out = device().zeros<i32>(512 * mix(0, 0).size());
  device().launch(kernel, cubes(8, 64), in, in.reinterpret<i8>(), out);
  check_each(out.read(), [&](u32 at) {
    return mix(static_cast<i32>(at % 256), i32{static_cast<i8>(at % 512 / 2)}).at(at / 512);
  });
}

TEST_CASE("atomics take their operands from loads, for all units or for some", "[versions]") {
  const auto kernel = [](Slice<const u8> keys, Slice<const i8> weights, Slice<i32> bins) {
    const U32 i = absolute_pos();
    const U8 key = keys[i + 1];
    bins.atomic(key).fetch_add(I32(weights[i]));
    If (i % 3 == 0) {
      bins.atomic(key).fetch_add(I32(keys[i]));
    }
  };
  std::vector<u8> bytes(600);
  std::iota(bytes.begin(), bytes.end(), u8{0});
  const Buffer<u8> in = device().upload(bytes);
  const Buffer<i32> bins = device().zeros<i32>(256);
  device().launch(kernel, cubes(10, 64), in, in.reinterpret<i8>(), bins);
  std::vector<i32> expected(256);
  for (u32 i = 0; i < 600; ++i)
    expected[i < 599 ? bytes[i + 1] : 0] += static_cast<i8>(bytes[i]) + (i % 3 == 0 ? bytes[i] : 0);
  CHECK(bins.read() == expected);
}

TEST_CASE("a step of a tree leaves the other units' elements alone", "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out) {
    const Slice<u32> tree = shared<u32>(64);
    const U32 unit = unit_pos();
    tree[unit] = in[absolute_pos()];
    for (const u32 half : {32U, 16U, 8U, 5U, 4U, 2U, 1U}) {
      sync_cube();
      If (unit < half) {
        tree[unit] += tree[unit + half];
      }
    }
    sync_cube();
    out[absolute_pos()] = tree[unit];
  };
  std::vector<u32> expected = counting(128);
  const Buffer<u32> out = device().zeros<u32>(128);
  device().launch(kernel, cubes(2, 64), device().upload(expected), out);
  for (const u32 half : {32U, 16U, 8U, 5U, 4U, 2U, 1U}) {
    for (u32 i = 0; i < 128; ++i) expected[i] += i % 64 < half ? expected[i + half] : 0;
  }
  CHECK(out.read() == expected);
}

TEST_CASE("a loop that ends when two values meet runs in either direction", "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 from, U32 to, U32 step) {
    U32 k = from, sum = 0;
    While (k != to) {
      sum += in[k + absolute_pos()];
      k += step;
    }
    out[absolute_pos()] = sum;
  };
  const Buffer<u32> in = device().upload(counting(150)), out = device().zeros<u32>(128);
  for (const auto& trip :
       {std::array{0U, 43U, 1U}, {43U, 0U, ~0U}, {0U - 9, 21U, 3U}, {5U, 5U, 2U}}) {
    device().launch(kernel, cubes(2, 64), in, out, trip[0], trip[1], trip[2]);
    check_each(out.read(), [&](u32 i) {
      u32 sum = 0;
      for (u32 k = trip[0]; k != trip[1]; k += trip[2]) sum += k + i < 150 ? k + i : 0;
      return sum;
    });
  }
}

/// Each loop runs `turns` times, from or to the negation of the cube's position.
template <class T>
void count_at_negation(Slice<u32> out, Val<T> turns, u32 unroll) {
  const Val<T> edge = 0 - Val<T>(cube_pos());
  const std::array<std::pair<Val<T>, Val<T>>, 4> bounds{
      {{edge, edge + turns}, {edge - turns, edge}, {edge, edge - turns}, {edge + turns, edge}}};
  for (u32 form = 0; form < 4; ++form) {
    const auto& [begin, end] = bounds.at(form);
    const U32 first = (absolute_pos() * 4 + form) * 24;
    for (Val<T> i : range(begin, end, form < 2 ? 1 : -1).unroll(unroll))
      out[first + U32(form < 2 ? i - begin : begin - i)] = 1;
  }
}

TEMPLATE_TEST_CASE("a loop's bound may be a negation", "[versions]", i32, i64) {
  for (const u32 unroll : {1U, 4U}) {
    for (const u32 turns : {0U, 3U, 21U}) {
      CAPTURE(unroll, turns);
      const Buffer<u32> out = device().zeros<u32>(std::size_t{20} * 2 * 4 * 24);
      device().launch<count_at_negation<TestType>>(cubes(20, 2), out, static_cast<TestType>(turns),
                                                   unroll);
      check_each(out.read(), [&](u32 i) { return i % 24 < turns ? 1U : 0U; });
    }
  }
}

TEST_CASE("a loop with a second exit ends where its counter would wrap", "[versions]") {
  const auto kernel = [](Slice<u32> out) {
    U32 turns = 0;
    for (U32 i : range(UINT32_MAX - 32 * 70 + 7, UINT32_MAX, 32)) {
      // The second test keeps a faulty compiler from hanging the device.
      If (i == out[0] || turns == 1000) Break();
      turns += 1;
    }
    out[1] = turns;
  };
  CHECK(run_on_zeros(units(1), 2, kernel) == std::vector<u32>{0, 70});
}

TEST_CASE("a test in a loop may feed a number, at a negation and where its counter wraps",
          "[versions]") {
  const auto kernel = [](Slice<u32> out, I32 count) {
    const I32 edge = 0 - I32(cube_pos());
    U32 turns = 0;
    I32 i = edge - count, goes_on = 1;
    // Each second test keeps a faulty compiler from hanging the device.
    While (goes_on != 0 && turns < 1000) {
      turns += 1;
      i += 1;
      goes_on = select(i < edge, 1, 0);
    }
    out[2 * absolute_pos()] = turns;
    turns = 0;
    U32 k = UINT32_MAX - 32 * 70 + 7, has_wrapped = 0;
    While (has_wrapped == 0 && turns < 1000) {
      turns += 1;
      has_wrapped = U32(k > UINT32_MAX - 32);
      k += 32;
    }
    out[2 * absolute_pos() + 1] = turns;
  };
  const Buffer<u32> out = device().zeros<u32>(80);
  device().launch(kernel, cubes(20, 2), out, 21);
  check_each(out.read(), [](u32 i) { return i % 2 == 0 ? 21U : 70U; });
}

TEST_CASE("a loop's condition may load, and its body load the same again", "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 count) {
    const U32 first = absolute_pos() * count;
    const Slice<u32> sorted = local<u32>(8);
    for (U32 i : range(count)) {
      const U32 next = in[first + i] * 5 % 8;
      U32 place = i;
      While (place > 0 && sorted[place - 1] > next && in[first] < 400) {
        sorted[place] = sorted[place - 1];
        place -= 1;
      }
      sorted[place] = next;
    }
    for (U32 i : range(count)) out[first + i] = sorted[i];
  };
  const Buffer<u32> out = device().zeros<u32>(512);
  device().launch(kernel, cubes(1, 64), device().upload(counting(512)), out, 8U);
  check_each(out.read(), [](u32 i) { return i < 400 ? i % 8 : i * 5 % 8; });
}

TEST_CASE("a plane op in a loop sees the units that are still in that iteration", "[versions]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, U32 least) {
    const U32 i = absolute_pos();
    U32 sum = 0;
    for (U32 k : range(least + i % 3)) sum += plane_sum(in[k * 64 + i]);
    out[i] = sum;
  };
  const Buffer<u32> out = device().zeros<u32>(128);
  device().launch(kernel, cubes(2, 64), device().upload(counting(700)), out, 9U);
  const u32 lanes = limits().plane_dim;
  check_each(out.read(), [&](u32 i) {
    u32 sum = 0;
    for (u32 k = 0; k < 9 + i % 3; ++k) {
      for (u32 other = i / lanes * lanes; other < (i / lanes + 1) * lanes; ++other)
        sum += k < 9 + other % 3 && k * 64 + other < 700 ? k * 64 + other : 0;
    }
    return sum;
  });
}

TEST_CASE("a short branch that loads a vector gives all its lanes", "[versions]") {
  const auto kernel = [](Slice<const Vec<u32>> in, Slice<Vec<u32>> out) {
    const U32 i = absolute_pos();
    Val<Vec<u32>> value = in[i];
    If (i > 0) {
      value += in[i - 1];
    }
    out[i] = value;
  };
  const Buffer<u32> out = device().zeros<u32>(256);
  device().launch(kernel, cubes(2, 64), device().upload(counting(256)).vectorized(2),
                  out.vectorized(2));
  check_each(out.read(), [](u32 at) { return at < 2 ? at : 2 * at - 2; });
}

}  // namespace
}  // namespace cubist::conformance
