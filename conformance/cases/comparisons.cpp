// Comparisons that a compiler may confuse with each other.
#include "harness/harness.hpp"

#include <bit>

namespace cubist::conformance {
namespace {

enum class Test : u8 { less, less_than_zero, equal, loop };

/// Tests two loaded words as one type, and then as another. Nothing lies between the two branches,
/// so a compiler may try to go from the first past the second.
template <class First, class Second>
void test_as_both(Slice<const u32> left, Slice<const u32> right, Slice<u32> out, Test test) {
  const Slice<u32> notes = shared<u32>(cube_dim(), 0);
  const U32 a = left[unit_pos()], b = test == Test::less_than_zero ? U32(0) : right[unit_pos()];
  const auto note = [&]<class T>(T /*type*/, u32 mark) {
    const Val<T> x = reinterpret<T>(a), y = reinterpret<T>(b);
    if constexpr (std::is_integral_v<T>) {
      if (test == Test::loop) {
        for (auto i : range(x, Val<T>(508), 1024).unroll(1))
          notes[unit_pos()] += mark + cast<u32>(i - x);
        return;
      }
    }
    If (test == Test::equal ? x == y : x < y) notes[unit_pos()] += mark;
  };
  note(First(), 1);
  note(Second(), 2);
  out[unit_pos()] = notes[unit_pos()];
}

template <class First, class Second>
void check_tests_as_both(Test test, const std::vector<u32>& words) {
  std::vector<u32> left, right;
  for (const u32 word : words) {
    left.insert(left.end(), words.size(), word);
    right.insert(right.end(), words.begin(), words.end());
  }
  const Buffer<u32> out = device().zeros<u32>(left.size());
  device().launch<test_as_both<First, Second>>(cubes(1, static_cast<u32>(left.size())),
                                               device().upload(left), device().upload(right), out,
                                               test);
  check_each(out.read(), [&](u32 i) {
    const u32 other = test == Test::less_than_zero ? 0 : test == Test::loop ? 508 : right[i];
    const auto holds = [&]<class T>(T /*type*/) {
      const auto x = std::bit_cast<T>(left[i]), y = std::bit_cast<T>(other);
      return test == Test::equal ? x == y : x < y;
    };
    return (holds(First()) ? 1U : 0U) + (holds(Second()) ? 2U : 0U);
  });
}

TEST_CASE("two branches may test the same bits as two types", "[comparisons]") {
  // As floats, these are 1, -1, -2, both zeros and a NaN.
  const std::vector<u32> words{0x3F800000, 0xBF800000, 0xC0000000, 0, 0x80000000, 0xFFFFFFFC};
  for (const Test test : {Test::less, Test::less_than_zero, Test::equal}) {
    CAPTURE(test);
    check_tests_as_both<u32, i32>(test, words);
    check_tests_as_both<i32, u32>(test, words);
    check_tests_as_both<u32, f32>(test, words);
    check_tests_as_both<f32, u32>(test, words);
    check_tests_as_both<i32, f32>(test, words);
    check_tests_as_both<f32, i32>(test, words);
  }
  check_tests_as_both<u32, i32>(Test::loop, {0xFFFFFFFC, 0, 507, 508});
  check_tests_as_both<i32, u32>(Test::loop, {0xFFFFFFFC, 0, 507, 508});
}

}  // namespace
}  // namespace cubist::conformance
