// The examples that the semantics give for numbers.
#include "harness/harness.hpp"

#include <cubist/sdk/float_environment.hpp>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace cubist::conformance {
namespace {

constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();
constexpr f32 infinity = std::numeric_limits<f32>::infinity();

/// Gives each operand as a constant, or by way of a zero that the compiler cannot see.
class Operands {
 public:
  Operands(Slice<const u32> zero, bool are_constants)
      : zero_(are_constants ? U32(0) : U32(zero[0])) {}

  template <class T>
  Val<T> operator()(T number) const {
    using Bits = std::conditional_t<sizeof(T) == 4, u32, u8>;
    return reinterpret<T>(reinterpret<Bits>(Val<T>(number)) ^ Val<Bits>(zero_));
  }

 private:
  U32 zero_;
};

template <class T, auto examples>
void check_examples(const std::vector<T>& expected) {
  const auto kernel = [](Slice<const u32> zero, Slice<T> out, bool are_constants) {
    u32 row = 0;
    for (const Val<T>& result : examples(Operands(zero, are_constants))) out[row++] = result;
  };
  for (const bool are_constants : {false, true}) {
    CAPTURE(are_constants);
    const Output<T> out(expected.size());
    device().launch(kernel, units(1), device().zeros<u32>(1), out.buffer(), are_constants);
    check_each(out.read(), [&](u32 i) { return expected[i]; });
  }
}

std::vector<I32> integer_examples(const Operands& x) {
  const int back = -1;
  return {I32(x(u8{128}) << x(u8{1})),
          x(-1) % x(768),
          mod_floor(x(-1), x(768)),
          x(5) / x(0),
          x(5) % x(0),
          x(INT32_MIN) / x(-1),
          I32(x(1U) << x(33U)),
          x(-8) >> x(1),
          I32((U64(1) << x(40U)) >> x(i8{39})),
          I32(x(1e20f)),
          I32(x(nan)),
          I32(x(5U) + back),
          I32(U32() + x(0U))};
}

TEST_CASE("the rules' examples for integers", "[numbers]") {
  check_examples<i32, integer_examples>(
      {0, -1, 767, 0, 5, INT32_MIN, 2, -4, 2, INT32_MAX, 0, 4, 0});
}

std::vector<F32> float_examples(const Operands& x) {
  return {x(-5.5f) % x(2.0f),       mod_floor(x(-5.5f), x(2.0f)),
          x(1e10f) % x(3.0f),       round(x(2.5f)),
          min(x(nan), x(1.0f)),     max(x(1.0f), x(nan)),
          minimum(x(nan), x(1.0f)), maximum(x(1.0f), x(nan)),
          clamp(x(nan), 0, 1),      x(1e30f) + 1 - x(1e30f),
          x(0x1p-120f) / x(4.0f),   tanh(x(100.0f)),
          pow(x(-2.0f), x(3.0f)),   reinterpret<f32>(x(0x7f800000U))};
}

TEST_CASE("the rules' examples for floats", "[numbers]") {
  check_examples<f32, float_examples>(
      {-1.5, 0.5, 1, 2, 1, 1, nan, nan, nan, 0, 0x1p-122f, 1, -8, infinity});
}

std::vector<F32> cast_examples(const Operands& x) {
  const Val<Vec<e2m1x2>> packed = cast<e2m1x2>(vec(x(0.5f), 1, 1.5, 2, 3, 4, 6, -6));
  const Val<e2m1x2> pair = cast<e2m1x2>(x(2.9f));
  return {F32(cast<e4m3>(x(1.0625001f))),
          F32(cast<e4m3>(x(1000.0f))),
          F32(cast<e5m2>(x(-infinity))),
          F32(cast<e2m3>(x(nan))),
          F32(cast<ue8m0>(x(4.01f))),
          F32(cast<f16>(x(65520.0f))),
          F32(packed.width()),
          F32(reinterpret<u32>(packed) == 0xf7654321),
          cast<f32>(packed).extract(7),
          cast<f32>(pair).sum(),
          (cast<Vec<f32>>(x(3)) * vec(x(1.0f), 2, 3, 4)).sum(),
          F32(reinterpret<Vec<u8>>(x(0x04030201U)).extract(0))};
}

TEST_CASE("the host thread's float mode changes no result, and is kept", "[numbers]") {
  const auto kernel = [](Slice<const f32> in, Slice<f32> out) {
    out[0] = in[0] + in[1];
    out[1] = F32(1) + 0x1p-30F;
    out[2] = in[2] * 0.5F;
  };
  const Buffer<f32> in = device().upload<f32>({1, 0x1p-30F, 0x1p-126F}),
                    out = device().zeros<f32>(3);
  std::vector<f32> results;
  int rounding = 0;
  {
    const sdk::DefaultFloatEnvironment restores;
    std::fesetround(FE_UPWARD);
#ifdef __SSE__
    _mm_setcsr(_mm_getcsr() | 0x8040);  // flushes subnormals, as -ffast-math does
#endif
    device().launch(kernel, units(1), in, out);
    results = out.read();
    rounding = std::fegetround();
  }
  INFO("the thread rounded upwards, and flushed subnormals");
  CHECK(rounding == FE_UPWARD);
  CHECK(results[0] == 1);
  CHECK(results[1] == 1);
  if (limits().keeps_f32_subnormals) CHECK(results[2] == 0x1p-127F);
}

TEST_CASE("a widened integer keeps its source's sign in what follows", "[casts]") {
  const auto kernel = [](Slice<const u32> in, Slice<u64> out) {
    const U32 i = absolute_pos(), x = in[i];
    const I64 positive(x);
    const U64 extended(I32{x});
    u32 next = 0;
    for (const U64& result : {U64(positive << 1), U64(positive << 31), U64(positive * 256),
                              U64(positive * -3), extended << 8, extended * 3, extended >> 40}) {
      out[7 * i + next++] = result;
    }
  };
  const std::vector<u32> in{1, 0x7fffffff, 0x80000000, 0xfffffffd};
  const Output<u64> out(7 * in.size());
  device().launch(kernel, units(in.size()), device().upload(in), out.buffer());
  check_each(out.read(), [&](u32 at) {
    const u64 x = in[at / 7], extended = static_cast<u64>(i64{static_cast<i32>(x)});
    return std::array{x << 1,        x << 31,      x * 256,       0 - 3 * x,
                      extended << 8, extended * 3, extended >> 40}[at % 7];
  });
}

/// Small ones whose reciprocals need each width, and those at the ends of the type.
template <class T>
std::vector<T> divisors() {
  constexpr T top = std::numeric_limits<T>::max(), half = top / 2 + 1;
  std::vector<T> all{2, 3, 6, 7, 14, 64, 641, 1000, 0x7fffffff, half - 1, half, half + 1, top};
  if constexpr (std::is_signed_v<T>) all.insert(all.end(), {-2, -3, -7, -top, -top - 1});
  return all;
}

template <class T>
void divide_by_constants(Slice<const T> in, Slice<T> out) {
  U32 row = absolute_pos() * divisors<T>().size();
  for (const T divisor : divisors<T>()) out[row++] = in[absolute_pos()] / divisor;
}

TEMPLATE_TEST_CASE("a constant divides up to the last number", "[numbers]", u32, i32, u64, i64) {
  using T = TestType;
  const std::vector<T> all = divisors<T>();
  std::vector<T> numbers{0, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  for (const T divisor : all) {
    for (const T multiple : {divisor, static_cast<T>(numbers[1] / divisor * divisor),
                             static_cast<T>(numbers[2] / divisor * divisor)}) {
      numbers.insert(numbers.end(), {multiple, multiple > 0 ? multiple - 1 : multiple + 1});
    }
  }
  const Output<T> out(numbers.size() * all.size());
  device().launch<divide_by_constants<T>>(units(numbers.size()), device().upload(numbers),
                                          out.buffer());
  check_each(out.read(), [&](u32 i) -> T { return numbers[i / all.size()] / all[i % all.size()]; });
}

TEST_CASE("-0 keeps its sign through a loop", "[control]") {
  const auto kernel = [](Slice<const f32> in, Slice<u32> out) {
    F32 x = in[absolute_pos()];
    for ([[maybe_unused]] U32 turn : range(U32(in[0]))) x = -0.0f;
    // NOLINTNEXTLINE(misc-redundant-expression): this comparison is what misleads a driver.
    out[absolute_pos()] = select(x != x, 1, reinterpret<u32>(x));
  };
  const Output<u32> out(2);
  device().launch(kernel, units(2), device().upload<f32>({3, 4}), out.buffer());
  check_each(out.read(), [](u32) { return 0x80000000; });
}

TEST_CASE("the rules' examples for casts", "[casts]") {
  check_examples<f32, cast_examples>({1.125, 448, -57344, 7.5, 8, infinity, 4, 1, -6, 6, 30, 1});
}

}  // namespace
}  // namespace cubist::conformance
