#include "binary_ops.hpp"

#include <algorithm>
#include <bit>

namespace cubist::conformance {
namespace {

/// Each comparison as one bit.
template <class T>
Val<T> compare_on_device(const Val<T>& a, const Val<T>& b) {
  Val<T> bits = 0;
  for (const auto& holds : {a == b, a != b, a<b, a <= b, a> b, !(a >= b)}) {
    bits = bits * 2 + select(holds, 1, 0);
  }
  return bits;
}

template <class T>
T compare_on_host(T a, T b) {
  int bits = 0;
  for (const bool holds : {a == b, a != b, a<b, a <= b, a> b, !(a >= b)}) {
    bits = bits * 2 + (holds ? 1 : 0);
  }
  return static_cast<T>(bits);
}

struct IntegerOps {
  template <class T>
  static std::vector<Val<T>> on_device(const Val<T>& a, const Val<T>& b) {
    return {a + b,
            a - b,
            a * b,
            a / b,
            a % b,
            a << b,
            a >> b,
            a & b,
            a | b,
            a ^ b,
            ~a,
            -a,
            abs(a),
            min(a, b),
            max(a, b),
            trailing_zeros(a),
            clamp(a, b, 100),
            compare_on_device(a, b)};
  }

  template <class T>
  static std::vector<T> on_host(T a, T b) {
    const auto t = [](auto wide) { return static_cast<T>(wide); };
    const auto x = static_cast<u64>(+a), y = static_cast<u64>(+b), count = y % (8 * sizeof(T));
    const T quotient = b == 0 ? 0 : std::is_signed_v<T> && b == t(-1) ? t(0 - x) : t(a / b);
    return {t(x + y),
            t(x - y),
            t(x * y),
            quotient,
            t(x - static_cast<u64>(+quotient) * y),
            t(x << count),
            t(a >> count),
            t(x & y),
            t(x | y),
            t(x ^ y),
            t(~x),
            t(0 - x),
            a > 0                 ? a
            : std::is_signed_v<T> ? t(0 - x)
                                  : a,
            std::min(a, b),
            std::max(a, b),
            t(std::countr_zero(static_cast<std::make_unsigned_t<T>>(a))),
            std::min<T>(std::max(a, b), 100),
            compare_on_host(a, b)};
  }
};

// Of two zeros, min and max may give either, and adding 0 makes both +0.
struct FloatOps {
  template <class T>
  static std::vector<Val<T>> on_device(const Val<T>& a, const Val<T>& b) {
    return {a + b,
            a - b,
            a * b,
            a / b,
            a % b,
            -a,
            abs(a),
            sqrt(a),
            fma(a, b, b),
            min(a, b) + 0,
            max(a, b) + 0,
            clamp(a, b, 100) + 0,
            compare_on_device(a, b)};
  }

  template <class T>
  static std::vector<T> on_host(T a, T b) {
    const bool has_nan = std::isnan(a) || std::isnan(b);
    const T number = std::isnan(a) ? b : a;
    return {a + b,
            a - b,
            a * b,
            a / b,
            std::fmod(a, b),
            -a,
            std::abs(a),
            std::sqrt(a),
            std::fma(a, b, b),
            (has_nan ? number : std::min(a, b)) + 0,
            (has_nan ? number : std::max(a, b)) + 0,
            has_nan ? a + b : std::min<T>(std::max(a, b), 100) + 0,
            compare_on_host(a, b)};
  }
};

TEMPLATE_TEST_CASE("integer ops", "[numbers]", i8, i16, i32, i64, u8, u16, u32, u64) {
  check_binary_ops<IntegerOps, TestType>();
}

TEMPLATE_TEST_CASE("float ops", "[numbers]", f32, f64) {
  if (has_type<TestType>()) check_binary_ops<FloatOps, TestType>();
}

TEST_CASE("bool ops, in memory and as arguments", "[numbers]") {
  const auto kernel = [](Slice<const bool> in, Bool flag, Slice<bool> out) {
    const U32 i = absolute_pos();
    const Bool a = in[i], b = in[i ^ 5];
    u32 op = 0;
    for (const Bool& result : {a & b, a | b, a ^ b, !a, a == b, a != b, select(a, b, flag)}) {
      out[7 * i + op++] = result;
    }
  };
  const std::vector<bool> in{false, false, true, true, true, false, true, false};
  const Buffer<bool> out = device().zeros<bool>(7 * in.size());
  device().launch(kernel, units(in.size()), device().upload(in), true, out);
  check_each(out.read(), [&](u32 i) {
    const bool a = in[i / 7], b = in[(i / 7) ^ 5];
    return std::array{a && b, a || b, a != b, !a, a == b, a != b, !a || b}[i % 7];
  });
}

TEST_CASE("the rules' own examples", "[numbers]") {
  const auto kernel = [](Slice<i32> out) {
    const int back = -1;
    out[0] = I32(U8(128) << 1);
    out[1] = I32(-1) % 768;
    out[2] = I32(F32(-5.5f) % 2 * 2);
    out[3] = I32(U32(1) << 33);
    out[4] = I32(-8) >> 1;
    out[5] = I32(F32(1e20f));
    out[6] = I32(F32(1e10f) % 3);
    out[7] = I32(absolute_pos() + 5 + back);
    out[8] = I32((U64(1) << U32(40)) >> I8(39));
    out[9] = I32(U32()) + I32(reinterpret<f32>(U32(0x7f800000)) > 1e38f);
  };
  CHECK(run<i32>(units(1), 10, kernel) ==
        std::vector<i32>{0, -1, -3, 2, -4, INT32_MAX, 1, 4, 2, 1});
}

template <class To, class From>
To cast_on_host(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From> && IntegerType<To>) {
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
  }
  return static_cast<To>(value);
}

template <class T>
std::vector<T> cast_inputs() {
  std::vector<T> values = edge_values<T>();
  if constexpr (std::is_floating_point_v<T>) {
    for (const int power : {7, 8, 15, 16, 31, 32, 63, 64}) {
      const T limit = std::ldexp(T{1}, power);
      values.insert(values.end(), {limit, -limit, std::nextafter(limit, T{0}), -limit - 1});
    }
    values.insert(values.end(), {T{-0.5}, T{2.5}, static_cast<T>(1 + 0x1p-24 + 0x1p-50)});
  } else {  // rounding twice, through a double, would get this wrong
    values.push_back(static_cast<T>((u64{1} << 62) + (u64{1} << 38) + 1));
  }
  return values;
}

template <class From, class... To>
void cast_to_all(Slice<const From> in, Slice<To>... outs) {
  const U32 i = absolute_pos();
  ((outs[i] = cast<To>(in[i])), ...);
  If (i == 0) {
    U32 next = in.len();
    for (const From value : cast_inputs<From>()) {
      ((outs[next] = cast<To>(Val<From>(value))), ...);
      ++next;
    }
  }
}

template <class From, class... To>
void check_casts() {
  const std::vector<From> constants = cast_inputs<From>();
  std::vector<From> values = constants;
  for (Random random(2); values.size() < 500;) values.push_back(random.any<From>());
  const Buffer<From> in = device().upload(values);
  values.insert(values.end(), constants.begin(), constants.end());
  [&](const Buffer<To>&... outs) {
    device().launch<cast_to_all<From, To...>>(units(in.size()), in, outs...);
    (check_each(outs.read(), [&](u32 i) { return cast_on_host<To>(values[i]); }), ...);
  }(device().zeros<To>(values.size())...);
}

TEMPLATE_TEST_CASE("casts", "[numbers]", i8, i16, i32, i64, u8, u16, u32, u64, f32, f64) {
  if (!has_type<TestType>()) return;
  check_casts<TestType, bool, i8, i16, i32, i64, u8, u16, u32, u64, f32>();
  if (has_type<f64>()) check_casts<TestType, f64>();
}

}  // namespace
}  // namespace cubist::conformance
