// Accesses in which neighbouring units reach nearby elements, which a device may move together.
#include "harness/harness.hpp"

#include <numeric>

namespace cubist::conformance {
namespace {

/// Swaps the first and the last of each `pitch` elements, and leaves those between as they are.
template <class T>
void swap_channels(Slice<const T> in, Slice<T> out, U32 count, u32 pitch) {
  const U32 i = absolute_pos();
  If (i < count) {
    out[pitch * i] = in[pitch * i + (pitch - 1)];
    If (i % 5 != 0) {
      out[pitch * i + (pitch - 1)] = in[pitch * i];
    }
  }
}

TEMPLATE_TEST_CASE("accesses a few elements apart leave the gaps alone", "[neighbours]", u8, u16,
                   u32, u64) {
  for (const u32 pitch : {2U, 3U, 4U}) {
    for (const u32 count : {128U, 150U}) {
      std::vector<TestType> values(std::size_t{pitch} * count - count / 150);
      std::iota(values.begin(), values.end(), TestType{1});
      const auto out = device().upload(std::vector<TestType>(std::size_t{pitch} * 160, 7));
      device().template launch<swap_channels<TestType>>(cubes(3, 64), device().upload(values), out,
                                                        count, pitch);
      check_each(out.read(), [&](u32 at) -> TestType {
        const u32 i = at / pitch, channel = at % pitch, other = at + pitch - 1;
        if (i < count && channel == 0) return other < values.size() ? values[other] : 0;
        return i < count && channel == pitch - 1 && i % 5 != 0 ? values[at - channel] : 7;
      });
    }
  }
}

/// Places that a mask or a shift makes of a position, on the host or on the device.
template <class Index>
std::vector<Index> places_near(const Index& own, const Index& start) {
  return {own / 2,         own % 8,           own / 8 * 8 + 3,   own ^ 1,       (own | 2) + start,
          start + own / 4, (own + 3) / 2,     (own + start) / 2, 200 - own / 2, own % 4 * 3,
          (own * 3) % 8,   own / 2 + own % 2, (own ^ 5) - 4,     own / 64};
}

template <class T>
void read_near(Slice<const T> in, Slice<T> out, U32 start, U32 count) {
  const U32 own = absolute_pos();
  If (own >= count) Terminate();
  const std::vector<U32> places = places_near(own, start);
  for (u32 i = 0; i < places.size(); ++i) out[i * count + own] = in[places[i]];
}

TEMPLATE_TEST_CASE("units may read their neighbours' elements in any order", "[neighbours]", u8,
                   u32, u64) {
  constexpr u32 start = 7, length = 180, count = 190;
  std::vector<TestType> in(length);
  std::iota(in.begin(), in.end(), TestType{1});
  for (const u32 cube : {64U, 24U}) {
    CAPTURE(cube);
    const auto out = device().zeros<TestType>(places_near(0U, 0U).size() * count);
    device().launch<read_near<TestType>>(cubes(8, cube), device().upload(in), out, start, count);
    check_each(out.read(), [&](u32 i) {
      const u32 place = places_near(i % count, start)[i / count];
      return place < length ? in[place] : TestType{0};
    });
  }
}

/// Places that run backwards, that wrap round, and that are the same along a row.
template <class Index>
std::vector<Index> places_in_rows(const Index& own, const Index& width) {
  return {170 - own, (own + 5) % width + own / width * width, own / width * 50 + own % width,
          own / width + 160};
}

template <class T>
void copy_in_rows(Slice<const T> in, Slice<T> out, Slice<T> moved, U32 width, U32 count) {
  const U32 own = absolute_pos();
  If (own >= count || own % 29 == 16) Terminate();
  const std::vector<U32> places = places_in_rows(own, width);
  for (u32 i = 0; i < places.size(); ++i) out[i * count + own] = in[places[i]];
  for (u32 i = 0; i < 2; ++i) moved.slice(i * 180, i * 180 + 180)[places[i]] = cast<T>(own + 1);
}

TEMPLATE_TEST_CASE("accesses may run backwards, wrap round, or stay in one place for a row",
                   "[neighbours]", u8, u32, u64) {
  constexpr u32 length = 165, count = 190;
  std::vector<TestType> in(length);
  std::iota(in.begin(), in.end(), TestType{1});
  for (const u32 width : {1U, 11U, 36U, 64U}) {
    CAPTURE(width);
    const auto out = device().zeros<TestType>(4 * count), moved = device().zeros<TestType>(360);
    device().launch<copy_in_rows<TestType>>(cubes(3, 64), device().upload(in), out, moved, width,
                                            count);
    std::vector<TestType> loaded(4 * count), stored(360);
    for (u32 own = 0; own < count; ++own) {
      const std::vector<u32> places = places_in_rows(own, width);
      for (u32 i = 0; i < places.size() && own % 29 != 16; ++i) {
        if (places[i] < length) loaded[i * count + own] = in[places[i]];
        if (i < 2 && places[i] < 180)
          stored[i * 180 + places[i]] = static_cast<TestType>(u64{own} + 1);
      }
    }
    CHECK(out.read() == loaded);
    CHECK(moved.read() == stored);
  }
}

TEST_CASE("a signed position that is divided by a power of two rounds towards 0", "[neighbours]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out, I32 start) {
    const I32 x = I32(absolute_pos()) + start;
    out[absolute_pos()] = in[x / 2 + 60] + 1000 * in[x % 4 + 3];
  };
  for (const i32 start : {0, -64, -101}) {
    const Buffer<u32> out = device().zeros<u32>(256);
    device().launch(kernel, cubes(4, 64), device().upload(counting(170)), out, start);
    check_each(out.read(), [&](u32 i) {
      const i32 x = static_cast<i32>(i) + start;
      return static_cast<u32>((x / 2 + 60 < 170 ? x / 2 + 60 : 0) + 1000 * (x % 4 + 3));
    });
  }
}

}  // namespace
}  // namespace cubist::conformance
