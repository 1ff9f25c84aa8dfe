// Switches, lazy choices, early returns and unrolling.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

enum class Step { stop = 9 };

TEST_CASE("a switch runs the one case whose label it has", "[control]") {
  const auto kernel = [](Slice<i32> out) {
    I32 key = I32(absolute_pos()) - 2, result = 0;
    for (U32 round : range(2)) {
      Switch(key)
          .Case(-2, [&] { result += 10; })
          .Case({0, 1, 5},
                [&] {
                  key += 1;
                  result += key;
                })
          .Case(3, [] {})
          .Case(Step::stop, [] { Break(); })
          .Default([&] { result -= I32(round) + 1; });
      result *= 2;
    }
    out[absolute_pos()] = result;
  };
  check_each(run<i32>(units(14), 14, kernel), [](u32 i) {
    int key = static_cast<int>(i) - 2, result = 0;
    for (int round = 0; round < 2 && key != 9; ++round, result *= 2) {
      switch (key) {
        case -2: result += 10; break;
        case 0:
        case 1:
        case 5: result += ++key; break;
        case 3: break;
        default: result -= round + 1;
      }
    }
    return result;
  });
}

struct Pair {
  U32 a;
  Val<Vec<u32>> b;
};

TEST_CASE("cond runs one side alone", "[control]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 i = absolute_pos();
    const Bool is_odd = i % 2 == 1;
    U32 calls = 0;
    const U32 x = cond(is_odd, [&] { return i + (++calls); }, [] { return 7; });
    const Pair pair =
        cond(i < 2, [&] { return Pair{x, vec(i, 1)}; }, [&] { return Pair{0, vec(x, x)}; });
    cond(is_odd, [] {}, [&] { calls += 10; });
    calls += cond(i < 9, [] { return 0; }, [&] { return vec(i, i); }).sum();
    out[i] = pair.a * 10000 + pair.b.sum() * 100 + calls;
  };
  CHECK(run(units(4), 4, kernel) == std::vector<u32>{70110, 20201, 1410, 801});
}

I32 find_product(const U32& wanted, const Slice<u32>& steps) {
  return with_return<I32>([&](auto leave) {
    If (wanted == 0) leave(-2);
    for (I32 a : range(2, 6)) {
      const Bool is_square = with_return<Bool>([&](auto inner) {
        for (I32 b : range(2, 6)) {
          steps[0] += 1;
          If (b > a) Break();
          If (U32(a * b) != wanted) Continue();
          If (a == b) inner(true);
          leave(10 * a + b);
        }
        return false;
      });
      If (is_square) leave(a);
    }
    return -1;
  });
}

TEST_CASE("with_return leaves a helper from any depth", "[control]") {
  const auto kernel = [](Slice<i32> out) {
    const Slice<u32> steps = local<u32>(1, 0);
    I32 result = find_product(absolute_pos(), steps);
    for (U32 i : range(3)) {
      with_return([&](auto leave) {
        If (i == 1) leave();
        result += 1000;
      });
    }
    out[absolute_pos()] = result * 100 + I32(steps[0]);
  };
  check_each(run<i32>(units(27), 27, kernel), [](u32 wanted) {
    int steps = 0;
    const int result = [&] {
      if (wanted == 0) return -2;
      for (int a = 2; a < 6; ++a) {
        for (int b = 2; b < 6 && (++steps, b <= a); ++b) {
          if (a * b == static_cast<int>(wanted)) return a == b ? a : 10 * a + b;
        }
      }
      return -1;
    }();
    return (result + 2000) * 100 + steps;
  });
}

void unrolled(Slice<const u32> in, Slice<u32> out, u32 hint) {
  const U32 i = absolute_pos();
  U32 foreseen = 0, searched = 0, together = 0, other = 1;
  for (U32 k : range(i % 5, i, 2).unroll(hint)) {
    for (U32 j : range(5).unroll(hint)) swap(foreseen += in[k] * j, other);
    If (k % 3 == 0) Continue();
    foreseen ^= k;
  }
  for (U32 k : range(100).unroll(hint)) {
    If (in[k] > i) Break();
    searched += k;
  }
  for (U32 k : range(i % 7).unroll(hint)) together = together * 3 + plane_sum(k + 1);
  out[3 * i] = foreseen;
  out[3 * i + 1] = searched;
  out[3 * i + 2] = together;
}

TEST_CASE("hundreds of values outlive hundreds of branches that only some units take",
          "[control]") {
  static constexpr u32 steps = 420, unit_count = 21, factor = 69069;
  const auto kernel = [](Slice<u32> out) {
    std::vector<U32> values{absolute_pos() * factor * factor};
    while (values.size() < steps) values.push_back(values.back() * factor + 1);
    for (u32 step = 0; step < steps; ++step) {
      const U32& value = values[steps - 1 - step];
      If (value < 1U << 30) {
        out[absolute_pos() * steps + step] = value;
      }
    }
  };
  check_each(run_on_zeros(units(unit_count), std::size_t{unit_count} * steps, kernel),
             [](std::size_t i) {
               u32 value = static_cast<u32>(i / steps) * factor * factor;
               for (std::size_t step = i % steps + 1; step < steps; ++step)
                 value = value * factor + 1;
               return value < 1U << 30 ? value : 0;
             });
}

TEST_CASE("an unroll hint changes no result", "[control][planes]") {
  const u32 hint = GENERATE(1U, 3U, 4U, 5U), plane = limits().plane_dim;
  const Buffer<u32> out = device().zeros<u32>(192);
  device().launch<unrolled>(cubes(1, 64), device().upload(counting(100)), out, hint);
  check_each(out.read(), [&](u32 at) {
    const u32 i = at / 3;
    u32 foreseen = 0, other = 1, together = 0;
    for (u32 k = i % 5; k < i; k += 2) {
      for (u32 j = 0; j < 5; ++j) std::swap(foreseen += k * j, other);
      if (k % 3 != 0) foreseen ^= k;
    }
    for (u32 k = 0; k < i % 7; ++k) {
      together *= 3;
      for (u32 unit = i - i % plane; unit < i - i % plane + plane; ++unit) {
        together += k < unit % 7 ? k + 1 : 0;
      }
    }
    return std::array{foreseen, i * (i + 1) / 2, together}[at % 3];
  });
}

}  // namespace
}  // namespace cubist::conformance
