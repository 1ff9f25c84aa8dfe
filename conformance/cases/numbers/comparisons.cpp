// Comparisons that a compiler may confuse with each other.
#include "harness/harness.hpp"

#include <bit>

namespace cubist::conformance {
namespace {

enum class Test : u8 { less, less_than_zero, equal, loop, by_float, by_bias };

template <class T>
using WordOf = std::conditional_t<sizeof(T) == 8, u64, u32>;

/// The last two tests are `x < y`, in forms that only a driver's compiler sees through.
template <class T>
Bool compare(const Val<T>& x, const Val<T>& y, Test test) {
  using Word = WordOf<T>;
  constexpr Word sign = Word{1} << (8 * sizeof(T) - 1);
  if (test == Test::by_float) return reinterpret<u32>(select(x < y, F32(1), F32(0))) != 0;
  if (test == Test::by_bias && std::is_integral_v<T> && std::is_signed_v<T>)
    return (reinterpret<Word>(x) ^ sign) < (reinterpret<Word>(y) ^ sign);
  return test == Test::equal ? x == y : x < y;
}

/// Tests two loaded words as one type, and then as another. Nothing lies between the two branches,
/// so a compiler may try to go from the first past the second.
template <class First, class Second, class Word>
void test_as_both(Slice<const Word> left, Slice<const Word> right, Slice<u32> out, Test test) {
  const Slice<u32> notes = shared<u32>(cube_dim(), 0);
  const Val<Word> a = left[unit_pos()],
                  b = test == Test::less_than_zero ? Val<Word>(0) : right[unit_pos()];
  const auto note = [&]<class T>(T /*type*/, u32 mark) {
    const Val<T> x = reinterpret<T>(a), y = reinterpret<T>(b);
    if constexpr (std::is_integral_v<T>) {
      if (test == Test::loop) {
        for (auto i : range(x, Val<T>(508), 1024).unroll(1))
          notes[unit_pos()] += mark + cast<u32>(i - x);
        return;
      }
    }
    If (compare<T>(x, y, test)) notes[unit_pos()] += mark;
  };
  note(First(), 1);
  note(Second(), 2);
  out[unit_pos()] = notes[unit_pos()];
}

template <class First, class Second, class Word = WordOf<First>>
void check_tests_as_both(Test test, const std::vector<WordOf<First>>& words) {
  std::vector<Word> left, right;
  for (const Word word : words) {
    left.insert(left.end(), words.size(), word);
    right.insert(right.end(), words.begin(), words.end());
  }
  const Buffer<u32> out = device().zeros<u32>(left.size());
  device().launch<test_as_both<First, Second, Word>>(cubes(1, static_cast<u32>(left.size())),
                                                     device().upload(left), device().upload(right),
                                                     out, test);
  check_each(out.read(), [&](u32 i) {
    const Word other = test == Test::less_than_zero ? 0 : test == Test::loop ? 508 : right[i];
    const auto holds = [&]<class T>(T /*type*/) {
      const auto x = std::bit_cast<T>(left[i]), y = std::bit_cast<T>(other);
      return test == Test::equal ? x == y : x < y;
    };
    return (holds(First()) ? 1U : 0U) + (holds(Second()) ? 2U : 0U);
  });
}

template <class A, class B>
void check_in_both_orders(Test test, const std::vector<WordOf<A>>& words) {
  CAPTURE(test);
  check_tests_as_both<A, B>(test, words);
  check_tests_as_both<B, A>(test, words);
}

TEST_CASE("two branches may test the same bits as two types", "[comparisons]") {
  // As floats, these are 1, -1, -2, both zeros and a NaN.
  const std::vector<u32> words{0x3F800000, 0xBF800000, 0xC0000000, 0, 0x80000000, 0xFFFFFFFC};
  for (const Test test : {Test::less, Test::less_than_zero, Test::equal, Test::by_float}) {
    check_in_both_orders<u32, i32>(test, words);
    check_in_both_orders<u32, f32>(test, words);
    check_in_both_orders<i32, f32>(test, words);
  }
  check_in_both_orders<u32, i32>(Test::by_bias, words);
  check_in_both_orders<u32, i32>(Test::loop, {0xFFFFFFFC, 0, 507, 508});
  check_in_both_orders<u64, i64>(Test::less, {~u64{3}, 0, 1U << 31, u64{1} << 32, u64{1} << 63});
}

}  // namespace
}  // namespace cubist::conformance
