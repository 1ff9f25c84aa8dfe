#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

TEST_CASE("units take their own branches and trip counts", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    U32 n = absolute_pos() + 1, steps;
    While (n != 1) {
      If (n % 2 == 0) {
        n /= 2;
      } else If (n == 27) {
        Break();
      } else {
        n = 3 * n + 1;
      }
      ++steps;
    }
    out[absolute_pos()] = steps;
  };
  check_each(run(units(300), 300, kernel), [](u32 i) {
    u32 steps = 0;
    for (u32 n = i + 1; n != 1 && n != 27; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    return steps;
  });
}

TEST_CASE("Break, Continue and Terminate in nested loops", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 unit = absolute_pos();
    for (U32 i : range(unit % 7)) {
      If (i == unit % 3) {
        Continue();
      }
      for (U32 j : range(6)) {
        If (j > i) {
          If (unit % 2 == 0) {
            Break();
          }
          Continue();
        }
        If (i * j == unit % 11 + 6) {
          Terminate();
        }
        out[unit] = out[unit] * 3 + j;
      }
      out[unit] += 100;
    }
    out[unit] += 7;
  };
  check_each(run_on_zeros(units(231), 231, kernel), [](u32 unit) {
    u32 value = 0;
    for (u32 i = 0; i < unit % 7; ++i) {
      if (i == unit % 3) continue;
      for (u32 j = 0; j <= i; ++j) {
        if (i * j == unit % 11 + 6) return value;
        value = value * 3 + j;
      }
      value += 100;
    }
    return value + 7;
  });
}

TEST_CASE("loop variables change together", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    U32 a = 1, b = 2, c = absolute_pos();
    for ([[maybe_unused]] U32 i : range(absolute_pos() % 5)) {
      swap(a, b);
      swap(b, c);
    }
    out[absolute_pos()] = 100 * a + 10 * b + c;
  };
  check_each(run(units(10), 10, kernel), [](u32 unit) {
    const std::array<u32, 3> start{1, 2, unit};
    const u32 turns = unit % 5;
    return 100 * start[turns % 3] + 10 * start[(turns + 1) % 3] + start[(turns + 2) % 3];
  });
}

TEST_CASE("&& and || skip their right side", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 i = absolute_pos();
    U32 evaluated = 0;
    const auto counted = [&](u32 mark, const Bool& result) {
      out.atomic(i).fetch_add(mark);
      return result;
    };
    const Bool first = (i & 1) != 0 && counted(1, (i & 2) != 0);
    const Bool second = first || (++evaluated > 0 && counted(2, (i & 4) != 0));
    const bool yes = true, also = true;
    out[i] += 4 * evaluated + select(yes && second && also, 8, 0) + select(!yes || first, 16, 0);
  };
  check_each(run_on_zeros(units(8), 8, kernel), [](u32 i) {
    const bool first = (i & 3) == 3, second = first || (i & 4) != 0;
    return (i & 1) + (first ? 16 : 6) + (second ? 8 : 0);
  });
}

TEST_CASE("&& and || skip their right side after a host value", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    u32 next = 0;
    const auto both_ways = [&](auto flag) {
      const auto counted = [&](u32 mark) { return out.atomic(next).fetch_add(mark) < 100; };
      const Bool all = flag && counted(1) && flag && counted(2);
      Bool any = flag || !counted(4) || flag || counted(8);
      out[next++] += U32(select(all, 16, 0)) + select(any, 32, 0) + select(flag && any, 64, 0);
    };
    for (const bool flag : {false, true}) {
      both_ways(flag);
      both_ways(flag ? 2 : 0);
      both_ways(flag ? &next : nullptr);
    }
    both_ways(std::true_type());
  };
  CHECK(run_on_zeros(units(1), 7, kernel) == std::vector<u32>{44, 44, 44, 115, 115, 115, 115});
}

TEST_CASE("an exit can pass a plain loop, if it says so", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    for (U32 round : range(5)) {
      for (u32 turn = 0; turn < 4; ++turn) {
        If (round == turn) Continue({.past_plain_loops = true});
        If (round + turn == 5) Break({.past_plain_loops = true});
        out[0] += 1;
      }
    }
  };
  CHECK(run_on_zeros(units(1), 1, kernel)[0] == 5);
}

/// Writes how many iterations there were, and the last index.
template <class Range>
void note_range(Slice<i64> out, u32 row, const Range& indices) {
  for (I64 i : indices) {
    out[2 * row] += 1;
    out[2 * row + 1] = i;
  }
}

TEST_CASE("a range of plain numbers suits any index type that holds it", "[control]") {
  const auto kernel = [](Slice<i64> out) {
    note_range(out, 0, range(5));
    note_range(out, 1, range(-3, 3));
    note_range(out, 2, range(10, 0, -4));
    note_range(out, 3, range(3, 9, 0));
    note_range(out, 4, range(4294967290U, 4294967295U, 3));
    note_range(out, 5, range(i64{1} << 40, (i64{1} << 40) + 2));
    note_range(out, 6, range(7, 3));
    for (auto i : range(3, -1, -1)) out[14] += I64(i + U32(1));
    for (I8 i : range(-128, 128, 85)) out[15] += I64(i);
  };
  CHECK(
      run_on_zeros<i64>(units(1), 16, kernel) ==
      std::vector<i64>{5, 4, 6, 2, 3, 2, 0, 0, 2, 4294967293, 2, (i64{1} << 40) + 1, 0, 0, 10, -2});
}

template <class T>
void count_range(Slice<const T> bounds, Slice<u32> counts, int host_step) {
  const U32 i = absolute_pos();
  const auto count = [&](const auto& indices) {
    for ([[maybe_unused]] Val<T> index : indices) {
      If (++counts[i] == 300) {
        Break();
      }
    }
  };
  if (host_step == 0) {
    count(range(bounds[3 * i], bounds[3 * i + 1], bounds[3 * i + 2]));
  } else {
    count(range(bounds[3 * i], bounds[3 * i + 1], host_step));
  }
}

TEMPLATE_TEST_CASE("a range never wraps", "[control]", i8, u8, i32, u32, i64, u64) {
  using T = TestType;
  std::vector<T> bounds;
  for (const T begin : edge_values<T>()) {
    for (const T end : edge_values<T>()) {
      for (const T step : edge_values<T>()) bounds.insert(bounds.end(), {begin, end, step});
    }
  }
  const int host_step = GENERATE(0, 1, -1, 100, -3);
  CAPTURE(host_step);
  const Buffer<u32> counts = device().zeros<u32>(bounds.size() / 3);
  device().launch<count_range<T>>(units(counts.size()), device().upload(bounds), counts, host_step);
  check_each(counts.read(), [&](std::size_t i) {
    const long double end = bounds[3 * i + 1];  // it holds any 64-bit integer
    const auto step = host_step != 0 ? host_step : static_cast<long double>(bounds[3 * i + 2]);
    u32 count = 0;
    while (count < 300 && (end - (bounds[3 * i] + count * step)) * step > 0) ++count;
    return count;
  });
}

TEST_CASE("a range reads its bounds once, and its index is a copy", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    U32 end = 4;
    for (U32 i : range(end)) {
      end += 1;
      i += 10;
      out[0] += i;
    }
    out[1] = end;
  };
  CHECK(run_on_zeros(units(1), 2, kernel) == std::vector<u32>{46, 8});
}

}  // namespace
}  // namespace cubist::conformance
