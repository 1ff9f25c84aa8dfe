// What a C++ programmer would type.
#include "harness/harness.hpp"

#include <algorithm>
#include <array>

namespace cubist::conformance {
namespace {

template <class T>
Val<T> twice(Val<T> x) {
  x += x;
  return x;
}

U32 first_of(Slice<const u32> values) { return values[0]; }

TEST_CASE("an element is a snapshot, and assigning to it stores", "[idioms]") {
  const auto kernel = [](Slice<u32> a) {
    for (u32 i = 0; i < 10; ++i) a[i] = i;
    auto t = a[0];
    a[0] = a[1];
    a[1] = t;
    swap(a[2], a[3]);
    a[4] -= 1;
    ++a[5];
    a[6] = a[7]--;
    a[8] = twice(a[8]) + a[8];
    a[10] = a[9] = first_of(a) + 40;
    t = 50;
    swap(t, a[11]);
    a[12] = t;
  };
  CHECK(run_on_zeros(units(1), 13, kernel) ==
        std::vector<u32>{1, 0, 3, 2, 3, 6, 7, 6, 24, 41, 41, 50, 0});
}

TEST_CASE("a copy or a move is a new variable, and a cell's copy is not", "[idioms]") {
  const auto kernel = [](Slice<u32> out) {
    std::vector<U32> values;
    for (u32 i = 0; i < 5; ++i) values.emplace_back(i);  // it grows, and so moves them
    std::array<U32, 2> pair{values[3], values[4]};
    const Cell<u32> cell(1), alias = cell;
    const U32 before = cell.read();
    for (U32 i : range(3)) {
      If (i > 0) {
        std::ranges::reverse(pair);
        std::swap(values[0], values[1]);
        pair[0] += 10;
        alias.store(alias.read() * 2);
      }
    }
    values.erase(values.begin() + 2);
    values.insert(values.end(), {pair[0], pair[1], before, cell.consume()});
    for (u32 i = 0; i < values.size(); ++i) out[i] = values[i];
  };
  CHECK(run(units(1), 8, kernel) == std::vector<u32>{0, 1, 3, 4, 13, 14, 1, 4});
}

TEST_CASE("host numbers take the type that they meet", "[idioms]") {
  using namespace std;
  const auto kernel = [](Slice<f32> out) {
    const U32 u = absolute_pos() + 3;
    const Bool c = u == 3;
    const U8 byte = select(c, 200, 0);
    const F32 low = 1, high = 2;
    auto plain = select(c, -1, 1);
    plain *= 2;
    out[0] = select(c, 1, 0);
    out[1] = select(!c, 0.5, select(c, 1.5, 2));
    out[2] = F32(u) / 2 + F32(byte + 100) + F32(plain);
    out[3] = F32(min(u, 2) + max(1, u) + clamp(u, 5, 9) + (1 << u));
    out[4] = min(low, high) + max(out[0], high) + clamp(low, high, high) + fma(2, high, low);
    out[5] = F32(min(4, 5) + max(cube_dim() * 0, -1) + clamp(7, 0, 3)) + min(2.0, 1);
  };
  CHECK(run<f32>(units(1), 6, kernel) == std::vector<f32>{1, 1.5, 43.5, 18, 10, 8});
}

TEST_CASE("a choice of host numbers adapts on either side", "[idioms]") {
  const auto kernel = [](Slice<f32> out) {
    const U32 u = absolute_pos() + 3;
    const Bool c = u == 3;
    const I32 size = select(!c, cube_dim(), -1);
    out[0] = select(c, 2, 0) * F32(1.5f);
    out[1] = F32((u + select(c, -1, 1)) * (select(c, -2, 1) + u));
    out[2] = F32(size);
  };
  CHECK(run<f32>(units(1), 3, kernel) == std::vector<f32>{3, 2, -1});
}

TEST_CASE("a named snapshot is a variable like any other", "[idioms]") {
  const auto kernel = [](Slice<u32> a) {
    for (u32 i = 0; i < 6; ++i) a[i] = 2;
    U32 next = a[0], left = a[1], power = a[0];
    a[next++] = 7;
    While (left-- > 0) a[3] += 10;
    for (u32 i = 4; i < 6; ++i) {
      a[i] = power;
      power = power * 3;
    }
  };
  CHECK(run(units(1), 6, kernel) == std::vector<u32>{2, 2, 7, 22, 2, 6});
}

TEST_CASE("a helper can pass an element on, and a reference to one keeps its value", "[idioms]") {
  const auto kernel = [](Slice<u32> a) {
    const auto at = [&](u32 row, u32 column) { return a[2 * row + column]; };
    at(0, 1) = 3;
    at(0, 1) += 4;
    auto&& before = a[1];
    a[1] = 1;
    a[0] = before;
    [](auto&& x) { x += 5; }(a.ref(2));
  };
  CHECK(run_on_zeros(units(1), 3, kernel) == std::vector<u32>{7, 1, 5});
}

TEST_CASE("vectors take their width from the launch", "[idioms]") {
  const auto kernel = [](Slice<const Vec<i32>> in, I32 factor, Slice<Vec<f32>> out) {
    Val<Vec<i32>> sum = 0;
    for (auto x : in) sum = sum * 2 + select(x > 2 && x != 5, factor * x, -1);
    sum.insert(0, sum.extract(0) + I32(sum.width()));
    out[0] = cast<f32>(sum) + cast<Vec<f32>>(factor) + broadcast(F32(0.5f), out.width());
  };
  const u32 width = GENERATE(1U, 2U, 8U, 32U);
  const Buffer<f32> out = device().zeros<f32>(width);
  device().launch(kernel, units(1),
                  device().upload(counting<i32>(std::size_t{3} * width)).vectorized(width), 3,
                  out.vectorized(width));
  check_each(out.read(), [&](u32 lane) {
    double sum = 0;
    for (u32 x = lane; x < 3 * width; x += width) sum = sum * 2 + (x > 2 && x != 5 ? 3.0 * x : -1);
    return sum + (lane == 0 ? width : 0) + 3.5;
  });
}

}  // namespace
}  // namespace cubist::conformance
