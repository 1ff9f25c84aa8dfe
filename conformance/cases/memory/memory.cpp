#include "harness/harness.hpp"
#include "runtime/plugins/registry.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace cubist::conformance {
namespace {

template <class T>
void copy_shifted(Slice<const T> in, Slice<T> out, I32 read_shift, I32 write_shift) {
  const I32 i(absolute_pos());
  out[i + write_shift] = in[i + read_shift] + 1;
}

TEMPLATE_TEST_CASE("outside a slice, reads give 0 and writes do nothing", "[memory]", u8, i16, f32,
                   u64) {
  using T = TestType;
  const u32 width = GENERATE(1U, 2U, 4U, 16U, 64U), offset = GENERATE(16U, 1U);
  CAPTURE(width, offset);
  constexpr i32 length = 37;
  const u32 scalars = length * width;
  std::vector<T> values(scalars + 32);
  for (u32 i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i % 100 + 1);

  for (const auto& shifts :
       {std::pair(0, 0), std::pair(-3, 0), std::pair(5, -2), std::pair(0, 9)}) {
    const Buffer<T> in = device().upload(values), out = device().alloc<T>(values.size(), 120);
    device().launch<copy_shifted<Vec<T>>>(units(50), in.slice(offset, scalars).vectorized(width),
                                          out.slice(offset, scalars).vectorized(width),
                                          shifts.first, shifts.second);
    check_each(out.read(), [&](u32 i) -> double {
      if (i < offset || i >= offset + scalars) return 120;
      const i32 unit = static_cast<i32>((i - offset) / width) - shifts.second;
      if (unit < 0) return 120;
      const i32 from = unit + shifts.first;
      if (from < 0 || from >= length) return 1;
      return static_cast<double>(
                 values[offset + static_cast<u32>(from) * width + (i - offset) % width]) +
             1;
    });
  }
}

template <class T>
void gather_and_scatter(Slice<const T> in, Slice<const u32> order, Slice<T> out) {
  const U32 i = absolute_pos();
  out[order[i]] = in[2 * i] + in[order[i]] + in[3] + in[199 - i];
}

TEMPLATE_TEST_CASE("units reach any element", "[memory]", i8, u32, i64) {
  using T = TestType;
  const u32 width = GENERATE(1U, 4U), step = GENERATE(1U, 37U);
  std::vector<u32> order(100);
  std::vector<u32> unit_of(100);
  for (u32 i = 0; i < 100; ++i) unit_of[order[i] = i * step % 100] = i;
  const Buffer<T> out = device().zeros<T>(std::size_t{100} * width);
  device().launch<gather_and_scatter<Vec<T>>>(
      units(100), device().upload(counting<T>(std::size_t{200} * width)).vectorized(width),
      device().upload(order), out.vectorized(width));
  check_each(out.read(), [&](u32 i) {
    const u32 unit = unit_of[i / width];
    return (2 * unit + i / width + 3 + 199 - unit) * width + 4 * (i % width);
  });
}

TEST_CASE("any integer type indexes, and a negative index is outside", "[memory]") {
  const auto kernel = [](Slice<const u32> in, I64 far, I8 minus_one, Slice<u32> out) {
    out[0] = in[far + 2];
    out[1] = in[minus_one];
    out[2] = in[U8(minus_one)];
    out[3] = in[I16(minus_one) + 3];
    out[4] = in[U64(far) >> 32];
    out[5] = in[-1] + in[u64{1} << 32];
    out[far] = 9;
    out[I64(minus_one)] = 9;
  };
  const Buffer<u32> out = device().zeros<u32>(6);
  device().launch(kernel, units(1), device().upload(counting(300, 1000U)), i64{1} << 32, -1, out);
  CHECK(out.read() == std::vector<u32>{0, 0, 1255, 1002, 1001, 0});
}

TEMPLATE_TEST_CASE("shared, local and constant arrays are checked too", "[memory]", u8, i16, u32,
                   i64) {
  using T = TestType;
  const auto kernel = [](Slice<T> out) {
    const U32 i = unit_pos();
    Slice<T> before = shared<T>(3, 50), mine = shared<T>(5), after = shared<T>(3, 60);
    Slice<T> own = local<T>(7, 2), next = local<T>(300, 4);
    mine[i] = Val<T>(i + 1);
    own[i] = 9;
    sync_cube();
    out[i] = mine[i ^ 1] + before[i] + after[i - 3] + own[i] + own[3] + next[i * 20] +
             constant<T>({10, 20, 30})[i - 8];
  };
  check_each(run<T>(cubes(1, 20), 20, kernel), [](u32 i) {
    return ((i ^ 1) < 5 ? (i ^ 1) + 1 : 0) +
           (i < 3   ? 50
            : i < 6 ? 60
                    : 0) +
           (i < 7 ? 9 : 0) + (i == 3 ? 9 : 2) + (i < 15 ? 4 : 0) + (i - 8 < 3 ? 10 * (i - 7) : 0);
  });
}

TEST_CASE("each unit has its own local array, across barriers too", "[memory]") {
  const auto kernel = [](Slice<const Vec<u32>> in, Slice<Vec<u32>> out) {
    const U32 i = absolute_pos();
    Slice<Vec<u32>> own = local<Vec<u32>>(9), tile = shared<Vec<u32>>(cube_dim());
    for (U32 k : range(9)) own[k] = in[i] * k;
    tile[unit_pos()] = own[i % 9];
    sync_cube();
    out[i] = own[(i + 1) % 9] + tile[cube_dim() - 1 - unit_pos()];
  };
  const Buffer<u32> out = device().zeros<u32>(400);
  device().launch(kernel, cubes(2, 100), device().upload(counting(400)).vectorized(2),
                  out.vectorized(2));
  check_each(out.read(), [](u32 at) {
    const u32 i = at / 2, mirror = i / 100 * 100 + 99 - i % 100;
    return at * ((i + 1) % 9) + (2 * mirror + at % 2) * (mirror % 9);
  });
}

/// Fills a row of its own, stores at an index that falls as `x` rises, and reads the row back.
template <class T>
void store_backwards(Slice<u32> out, u32 form, bool is_local) {
  constexpr u32 length = 12;
  const U32 unit = unit_pos(), x = unit % 6, first = is_local ? U32(0) : unit * length;
  const Slice<T> row = is_local ? local<T>(length) : shared<T>(32 * length);
  for (u32 i = 0; i < length; ++i) row[first + i] = Val<T>(unit + i);
  const std::array<U32, 4> falling{x * -2U + 10, (5 - x) * 2, (~x + 6) << 1, U32(I32(x) * -2 + 10)};
  row[first + falling.at(form)] = 99;
  for (u32 i = 0; i < length; ++i) out[unit * length + i] = U32(row[first + i]);
}

TEMPLATE_TEST_CASE("a store at an index that falls is seen by loads at constant ones", "[memory]",
                   u32, u64) {
  for (const bool is_local : {true, false}) {
    for (u32 form = 0; form < 4; ++form) {
      CAPTURE(is_local, form);
      const Buffer<u32> out = device().zeros<u32>(384);
      device().launch<store_backwards<TestType>>(cubes(1, 32), out, form, is_local);
      check_each(out.read(),
                 [](u32 i) { return i % 12 == 10 - i / 12 % 6 * 2 ? 99 : i / 12 + i % 12; });
    }
  }
}

TEST_CASE("a remainder picks four elements of a local array", "[memory]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 unit = unit_pos();
    const Slice<u32> row = local<u32>(20);
    for (u32 i = 0; i < 20; ++i) row[i] = i;
    const U32 first = (unit * 2654435761U >> 7) % 5 * 4;
    for (u32 lane = 0; lane < 4; ++lane) row[first + lane] = 99;
    out[unit] = row[12] + row[15];
  };
  check_each(run_on_zeros(cubes(1, 64), 64, kernel),
             [](u32 i) { return (i * 2654435761U >> 7) % 5 == 3 ? 198U : 27U; });
}

TEST_CASE("a slice of a slice has its own bounds", "[memory]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out) {
    const U32 i = absolute_pos();
    const Slice<const u32> part = in.slice(i, 6).slice(1, 100);
    out[3 * i] = part.len();
    for (auto x : part) out[3 * i + 1] += x;
    const Val<Vec<u32>> pair = part.vectorized(2)[1];
    out[3 * i + 2] = pair.extract(0) + pair.extract(1) + part[5];
  };
  const Buffer<u32> out = device().zeros<u32>(36);
  device().launch(kernel, units(12), device().upload(counting(10)), out);
  check_each(out.read(), [](u32 at) {
    const u32 first = at / 3 + 1, length = first > 10 ? 0 : std::min(5U, 10 - first);
    const u32 sum = length * (2 * first + length - 1) / 2;
    return std::array{length, sum, length >= 4 ? 2 * first + 5 : 0}[at % 3];
  });
}

TEST_CASE("a unit sees its own stores through any parameter", "[memory]") {
  const auto kernel = [](Slice<const u32> a, Slice<u32> b, Slice<u32> out) {
    const U32 i = absolute_pos(), before = a[i];
    b[i] = before + 1;
    out[i] = a[i] - before;
  };
  const Buffer<u32> x = device().zeros<u32>(80), out = device().zeros<u32>(40);
  device().launch(kernel, units(40), x.slice(0, 40), x.slice(40, 40), out);
  CHECK(out.read() == std::vector<u32>(40, 0));
  device().launch(kernel, units(40), x.slice(20, 40), x.slice(20, 40), out);
  CHECK(out.read() == std::vector<u32>(40, 1));
}

TEST_CASE("a store outside a slice is not read back", "[memory]") {
  const auto kernel = [](Slice<u32> in, Slice<u32> out) {
    const U32 i = absolute_pos();
    out[i] = in[i];
    in[i] = 50;
    out[i] += in[i];
  };
  const Buffer<u32> out = device().zeros<u32>(64);
  device().launch(kernel, cubes(1, 64), device().upload(counting(37)), out);
  check_each(out.read(), [](u32 i) { return i < 37 ? i + 50 : 0; });
}

TEST_CASE("checks can be turned off for a slice or a launch", "[memory]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out) {
    out[0] = in[3];
    out.unchecked()[1] = in.unchecked()[1];
  };
  const Buffer<u32> all = device().upload<u32>({5, 6, 7, 8}), out = device().zeros<u32>(2);
  device().launch(kernel, units(1), all.slice(0, 2), out);
  CHECK(out.read() == std::vector<u32>{0, 6});
  device().launch(kernel, units(1).unchecked(), all, out);
  CHECK(out.read() == std::vector<u32>{8, 6});

  const auto checks = [&](const Grid& grid) {
    const std::string text = device().trace<decltype(kernel){}>(grid, all, out);
    return std::pair(text.find("load_if") != text.npos, text.find("store_if") != text.npos);
  };
  CHECK(checks(units(1)) == std::pair(true, true));
  CHECK(checks(units(1).unchecked()) == std::pair(false, false));
}

void add_one(Slice<const u8> in, Slice<u8> out) { out[absolute_pos()] = in[absolute_pos()] + 1; }

TEST_CASE("launches on the bytes of one word keep each other's results", "[memory]") {
  const Buffer<u8> bytes = device().zeros<u8>(1024);
  for (u32 first = 511; first < 517; ++first)
    device().launch<add_one>(units(2), bytes.slice(first - 2, 2), bytes.slice(first + 1, 2));
  check_each(bytes.read(), [](u32 i) { return i < 512 || i > 518 ? 0 : (i - 509) / 3; });
}

TEST_CASE("wrapped memory that ends inside a word is used or refused", "[memory][interop]") {
  const auto memory = std::make_shared<std::array<u32, 2>>();
  u8* const bytes = reinterpret_cast<u8*>(memory->data());
  try {
    const Buffer<u8> two = device().wrap(Pointer::host, bytes + 1, 2, memory);
    device().launch<add_one>(units(2), two, two);
    device().wait();
    CHECK(*memory == std::array<u32, 2>{0x10100, 0});
    CHECK_FALSE(Config::standard().registry().settings.mask.is_all);
  } catch (const Error& error) {
    INFO(error.what());
    const bool is_for_the_word =
        std::string_view(error.what()).find("wrap whole words") != std::string_view::npos;
    CHECK((is_for_the_word || error.code() == ErrorCode::unsupported));
  }
}

TEST_CASE("units that miss a buffer, or stay out of a load, touch no page beside it",
          "[memory][interop]") {
  const auto page = static_cast<u32>(sysconf(_SC_PAGESIZE));
  const std::size_t size = std::size_t{3} * page;
  const std::shared_ptr<void> pages(
      mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      [size](void* start) { munmap(start, size); });
  u8* const bytes = static_cast<u8*>(pages.get()) + page;
  REQUIRE(mprotect(bytes, page, PROT_READ | PROT_WRITE) == 0);
  for (u32 i = 0; i < page; ++i) bytes[i] = static_cast<u8>(i % 251 + 1);
  Buffer<u8> in;
  try {
    in = device().wrap(Pointer::host, bytes, page, pages);
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::unsupported);
    return;
  }
  const auto kernel = [](Slice<const u8> from, Slice<u32> out) {
    const U32 i = absolute_pos();
    If (i % 3 != 0) {
      out[i] = U32(from[i - 69]);
    }
  };
  const Buffer<u32> out = device().zeros<u32>(page + 256);
  device().launch(kernel, units(page + 256), in, out);
  check_each(out.read(),
             [&](u32 i) { return i % 3 != 0 && i - 69 < page ? (i - 69) % 251 + 1 : 0; });
}

TEST_CASE("empty buffers and empty grids are fine", "[memory]") {
  const auto kernel = [](Slice<u8> empty, Slice<u32> out) {
    empty[0] = 1;
    out[0] += U32(empty[0]) + empty.len() + 1;
  };
  const Buffer<u32> out = device().zeros<u32>(1);
  device().launch(kernel, units(0), Buffer<u8>(), out);
  device().launch(kernel, Grid{.cube_count = {3, 0}}, Buffer<u8>(), out);
  device().launch(kernel, units(1), device().zeros<u8>(0), out);
  CHECK(out.read()[0] == 1);
  CHECK(device().upload(std::vector<f32>()).read().empty());
}

TEST_CASE("all of the shared memory can be used, and no more", "[memory]") {
  const auto kernel = [](Slice<u32> out, u32 words) {
    Slice<u32> all = shared<u32>(words);
    for (U32 i : range(unit_pos(), words, cube_dim())) all[i] = i;
    sync_cube();
    out[unit_pos()] = all[words - 1 - unit_pos()];
  };
  const u32 words = limits().max_shared_bytes / 4;
  const Buffer<u32> out = device().zeros<u32>(64);
  device().launch(kernel, cubes(1, 64), out, words);
  check_each(out.read(), [&](u32 i) { return words - 1 - i; });
  check_error(ErrorCode::unsupported, {"shared memory", "smaller"},
              [&] { device().launch(kernel, cubes(1, 64), out, words + 1); });
}

TEST_CASE("a buffer's bytes are read, written and taken as another type", "[memory]") {
  const AnyBuffer halves = device().alloc(ElementType::f16, 4);
  const std::array<f16, 4> given{f16(1.0f), f16(2.0f), f16(-2.0f), f16(0.0f)};
  halves.write(std::as_bytes(std::span(given)));
  const Buffer<u32> words = halves.reinterpret(ElementType::u32).as<u32>();
  CHECK(words.read() == std::vector<u32>{0x40003c00, 0x0000c000});
  device().launch([](Slice<u8> bytes) { bytes[3] = 7; }, units(1),
                  words.slice(1, 1).reinterpret<u8>());
  std::array<std::byte, 2> last{};
  halves.slice(3, 1).read(last);
  CHECK(last == std::array{std::byte{0}, std::byte{7}});
  check_error(ErrorCode::invalid_argument, {"reinterpret: 6 bytes", "slice"},
              [&] { halves.slice(0, 3).reinterpret(ElementType::f32); });
  check_error(ErrorCode::invalid_argument, {"aligned", "slice"},
              [&] { halves.slice(1, 2).reinterpret(ElementType::f32); });
  check_error(ErrorCode::invalid_argument, {"no ElementType"}, [&] { halves.reinterpret({}); });
  check_error(ErrorCode::invalid_argument, {"read", "8", "2"}, [&] { halves.read(last); });
}

TEST_CASE("buffers above 4 GiB work", "[memory]") {
  constexpr u64 far = (u64{1} << 32) + 5;
  if (device().info().max_allocation_bytes < far + 100) {
    check_error(ErrorCode::out_of_memory, {"allocating"}, [] { device().alloc<u8>(far + 100); });
    return;
  }
  const Buffer<u8> large = device().alloc<u8>(far + 100);
  for (const u64 at : {u64{0}, far - 8}) large.slice(at, 16).fill(0);
  const auto kernel = [](Slice<u8> bytes, U32 highest) {
    bytes[bytes.len64() - 100] = 1;
    bytes[highest] = 2;
    bytes[I32(highest)] = 3;
    bytes.slice(far, 10U)[1] = U8(bytes.slice(far, 10U).len());
  };
  device().launch(kernel, units(1), large, UINT32_MAX);
  CHECK(large.slice(far - 6, 8).read() == std::vector<u8>{2, 0, 0, 0, 0, 0, 1, 10});
  CHECK(large.slice(0, 16).read() == std::vector<u8>(16, 0));
  check_error(ErrorCode::invalid_argument, {"len()", "len64()"}, [&] {
    device().launch([](Slice<u8> bytes) { bytes[bytes.len() - 1] = 0; }, units(1), large);
  });
}

}  // namespace
}  // namespace cubist::conformance
