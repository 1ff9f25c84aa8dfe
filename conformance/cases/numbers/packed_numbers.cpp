// Small numbers that are cut out of words and converted to floats, for which GPUs get other code.
#include "harness/model.hpp"

namespace cubist::conformance {
namespace {

using Type = ElementType;

struct Real : AnyFloat<> {};
struct Small : AnyFloat<> {};

struct Field {
  u32 start, bits;
  bool is_signed;
  i32 zero_point = 0;

  I32 in(const U32& word) const {
    if (is_signed) return (I32(word << (32 - start - bits)) >> (32 - bits)) - zero_point;
    return I32(word >> start & ((1U << bits) - 1)) - zero_point;
  }
  i32 in(u32 word) const {
    const auto value = static_cast<i32>(word >> start & ((1U << bits) - 1));
    return (is_signed && value >> (bits - 1) != 0 ? value - (1 << bits) : value) - zero_point;
  }
};

constexpr std::array<std::array<Field, 2>, 9> pairs{{{{{0, 4, true}, {4, 4, true}}},
                                                     {{{24, 4, true}, {28, 4, true}}},
                                                     {{{20, 4, false, 8}, {4, 4, false, 8}}},
                                                     {{{8, 8, true}, {16, 8, true}}},
                                                     {{{16, 8, false, 256}, {24, 8, false, 128}}},
                                                     {{{15, 7, false, 128}, {22, 7, true, 100}}},
                                                     {{{10, 2, true}, {12, 6, false}}},
                                                     {{{3, 1, true}, {31, 1, false}}},
                                                     {{{17, 5, false}, {22, 5, true, 3}}}}};
/// Each pair is converted at once, then with a scale, and then lane by lane.
constexpr u32 ways = 3;

void unpack_fields(Slice<const u32> words, Slice<Vec<Real>> out, F32 given_scale) {
  const U32 word = words[absolute_pos()];
  const F32 scale(Val<Real>{given_scale});
  for (u32 i = 0; i < pairs.size(); ++i) {
    const I32 low = pairs.at(i)[0].in(word), high = pairs.at(i)[1].in(word);
    const U32 first = (absolute_pos() * u32{pairs.size()} + i) * ways;
    out[first] = Val<Vec<Real>>(vec(low, high));
    out[first + 1] = Val<Vec<Real>>(vec(F32(low) * scale, F32(high) * scale));
    out[first + 2] = vec(Val<Real>(low), Val<Real>(high));
  }
}

/// Compares the bits that a kernel writes to `count` floats of a type.
void check_floats(Type type, u32 count, const std::function<void(const AnyBuffer&)>& launch,
                  const std::function<Exact(u32)>& expected) {
  const u32 size = size_of(type);
  const Output<u8> out(std::size_t{count} * size);
  launch(AnyBuffer(out.buffer()).reinterpret(type).vectorized(2));
  const std::vector<u8> bytes = out.read();
  std::vector<u64> found(count);
  for (std::size_t i = 0; i < count; ++i) std::memcpy(&found[i], &bytes[i * size], size);
  check_each(found, [&](u32 i) {
    const u64 wanted = nearest(type, expected(i));
    return is_same_value(type, found[i], wanted) ? found[i] : wanted;
  });
}

TEST_CASE("integers that are packed in a word become floats", "[casts]") {
  const Type type = GENERATE(Type::f32, Type::f16, Type::bf16);
  CAPTURE(model_of(type).name);
  std::vector<u32> words;
  for (u32 i = 0; i < 256; ++i) words.insert(words.end(), {i * 0x01010101, i * 0x9e3779b1});
  constexpr f32 scale = -1.3984375f;
  constexpr u32 per_word = pairs.size() * 2 * ways;
  check_floats(
      type, 512 * per_word,
      [&](const AnyBuffer& out) {
        device().launch<unpack_fields>(units(words.size()), device().upload(words), out, scale);
      },
      [&](u32 i) {
        const Field& field = pairs.at(i % per_word / (2 * ways)).at(i % 2);
        return static_cast<Exact>(field.in(words[i / per_word])) * (i / 2 % ways == 1 ? scale : 1);
      });
}

void through_half(Slice<const u32> in, Slice<f32> out) {
  out[0] = cast<f32>(cast<f16>((in[0] & 31) << 21));
}

TEST_CASE("an integer of few bits overflows an f16 that is widened again", "[casts]") {
  const Buffer<u32> in = device().upload(std::vector<u32>{31});
  const Output<f32> out(1);
  device().launch<through_half>(units(1), in, out.buffer());
  CHECK(out.read()[0] == std::numeric_limits<f32>::infinity());
}

void widen_pairs(Slice<const Vec<Small>> in, Slice<Vec<f16>> out) {
  out[absolute_pos()] = Val<Vec<f16>>(in[absolute_pos()]);
}

TEST_CASE("pairs of 8-bit floats become pairs of f16", "[casts]") {
  const Type type = GENERATE(Type::e4m3, Type::e5m2);
  CAPTURE(model_of(type).name);
  std::vector<u8> bytes;
  for (u32 i = 0; i < 256; ++i)
    bytes.insert(bytes.end(), {static_cast<u8>(i), static_cast<u8>(i * 37 + 11)});
  const AnyBuffer in = AnyBuffer(device().upload(bytes)).reinterpret(type).vectorized(2);
  check_floats(
      Type::f16, 512,
      [&](const AnyBuffer& out) { device().launch<widen_pairs>(units(256), in, out); },
      [&](u32 i) { return value_of(type, bytes[i]); });
}

}  // namespace
}  // namespace cubist::conformance
