#include "harness.hpp"

#include <algorithm>

namespace cubist::conformance {
namespace {

constexpr u32 cube_size = 100;

template <class T>
void update_all(Slice<T> cells, Slice<T> olds) {
  const U32 i = absolute_pos();
  const Val<T> centred(I32(i) - 30);
  olds[3 * i] = cells.atomic(0).fetch_add(1);
  olds[3 * i + 1] = cells.atomic(1).exchange(Val<T>(i + 1));
  Val<T> seen = cells.atomic(2).load();
  While (true) {
    const Val<T> found = cells.atomic(2).compare_exchange(seen, seen + 2);
    If (found == seen) {
      Break();
    }
    seen = found;
  }
  cells.atomic(3).fetch_sub(3);
  cells.atomic(4).fetch_min(centred);
  cells.atomic(5).fetch_max(centred);
  cells.atomic(6).store(5);
  if constexpr (IntegerType<T>) {
    cells.atomic(7).fetch_or(Val<T>(1) << (i % 20));
    cells.atomic(8).fetch_xor(Val<T>(i * i));
    cells.atomic(9).fetch_and(~(Val<T>(1) << (i % 3)));
  }
  olds[3 * i + 2] = cells.atomic(10 + i).fetch_add(1);
}

template <class T>
void update_in_shared(Slice<T> cells, Slice<T> olds) {
  Slice<T> copy = shared<T>(10);
  copy[unit_pos()] = cells[unit_pos()];
  sync_cube();
  update_all(copy, olds);
  sync_cube();
  cells[unit_pos()] = copy[unit_pos()];
}

TEMPLATE_TEST_CASE("atomics lose no update", "[atomics]", u32, i32, f32, u64, i64, f64) {
  using T = TestType;
  if (!has_type<T>()) return;
  const bool is_shared = GENERATE(false, true);
  CAPTURE(is_shared);
  const u32 count = is_shared ? cube_size : 200 * cube_size;
  const Buffer<T> all = device().upload<T>({0, 0, 0, 100000, 9, 9, 0, 0, 0, 255, 77});
  const Buffer<T> olds = device().alloc<T>(std::size_t{3} * count, 1);
  if (is_shared) {
    device().launch<update_in_shared<T>>(cubes(1, cube_size), all.slice(0, 10), olds);
  } else {
    device().launch<update_all<T>>(cubes(200, cube_size), all.slice(0, 10), olds);
  }

  const std::vector<T> cells = all.read(), seen = olds.read();
  std::vector<T> tickets, exchanged{cells[1]}, outside;
  T lowest = 9, highest = 9;
  u32 squares = 0;
  for (u32 i = 0; i < count; ++i) {
    tickets.push_back(seen[std::size_t{3} * i]);
    exchanged.push_back(seen[3 * i + 1]);
    outside.push_back(seen[3 * i + 2]);
    lowest = std::min(lowest, static_cast<T>(static_cast<i32>(i) - 30));
    highest = std::max(highest, static_cast<T>(static_cast<i32>(i) - 30));
    squares ^= i * i;
  }
  for (std::vector<T>* each_once : {&tickets, &exchanged}) {
    std::ranges::sort(*each_once);
    check_each(*each_once, [](u32 i) { return i; });
  }
  check_each(outside, [](u32 /*i*/) { return 0; });
  const auto t = [](u32 value) { return static_cast<T>(value); };
  CHECK(cells == std::vector<T>{t(count), cells[1], t(2 * count), t(100000 - 3 * count), lowest,
                                highest, 5, t(IntegerType<T> ? 0xfffff : 0),
                                t(IntegerType<T> ? squares : 0), t(IntegerType<T> ? 248 : 255),
                                77});
}

}  // namespace
}  // namespace cubist::conformance
