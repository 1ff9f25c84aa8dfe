// Buffers, arguments, the queue and the kernel cache.
#include "harness/harness.hpp"

#include <atomic>
#include <thread>

namespace cubist::conformance {
namespace {

/// How many kernels have been loaded since the last call.
int newly_loaded() {
  static u64 before = 0;
  const KernelCounts counts = device().kernel_counts();
  const u64 now = counts.compiled + counts.from_disk;
  return static_cast<int>(now - std::exchange(before, now));
}

struct Tile {
  int rows;
  std::string label;
  bool operator==(const Tile&) const = default;
};

enum class Sign : u8 { plus, minus };

void specialised(Slice<f32> out, F32 run_time, Sign sign, const Tile& tile, float plain) {
  const F32 sum = run_time + tile.rows + tile.label.size() + plain;
  out[0] = sign == Sign::plus ? sum : -sum;
}

TEST_CASE("plain parameters specialise a kernel, and nothing else does", "[launches]") {
  const auto result = [](u32 length, f32 run_time, Sign sign, const Tile& tile, float plain) {
    const Buffer<f32> out = device().zeros<f32>(length);
    device().launch<specialised>(units(1), out, run_time, sign, tile, plain);
    return std::pair(out.read()[0], newly_loaded());
  };
  newly_loaded();
  CHECK(result(1, 1, Sign::plus, {10, "a"}, 100) == std::pair(112.0f, 1));
  CHECK(result(9, 2, Sign::plus, {10, "a"}, 100) == std::pair(113.0f, 0));
  CHECK(result(1, 1, Sign::minus, {10, "a"}, 100) == std::pair(-112.0f, 1));
  CHECK(result(1, 1, Sign::plus, {10, "ab"}, 100) == std::pair(113.0f, 1));
  CHECK(result(1, 1, Sign::plus, {10, "a"}, 200) == std::pair(212.0f, 1));
  CHECK(result(1, 3, Sign::plus, {10, "ab"}, 100) == std::pair(115.0f, 0));
}

TEST_CASE("scalars of every type arrive", "[launches]") {
  const auto kernel = [](I8 a, U64 b, U8 c, I16 d, F32 e, I64 f, Bool g, U16 h, I32 i,
                         Slice<i64> out) {
    u32 column = 0;
    for (const I64& value : {I64(a), I64(b), I64(c), I64(d), I64(e), f, I64(g), I64(h), I64(i)}) {
      out[column++] = value;
    }
  };
  const Buffer<i64> out = device().zeros<i64>(9);
  device().launch(kernel, units(1), -128, UINT64_MAX, 255, -300, 1e9, INT64_MIN, true, 65535, -7,
                  out);
  CHECK(out.read() == std::vector<i64>{-128, -1, 255, -300, 1000000000, INT64_MIN, 1, 65535, -7});
  check_error(ErrorCode::invalid_argument, {"argument 3 is 256", "u8"},
              [&] { device().launch(kernel, units(1), 0, 0, 256, 0, 0, 0, false, 0, 0, out); });
}

TEST_CASE("transfers take their turn among launches", "[launches]") {
  const auto step = [](Slice<u32> x) { x[absolute_pos()] = 3 * x[absolute_pos()] + 1; };
  constexpr u32 count = 100003;
  const Buffer<u32> x = device().alloc<u32>(count, 2), saved = device().alloc<u32>(count);
  device().launch(step, units(count), x);
  saved.copy_from(x);
  x.slice(1, 2).write({0, 1});
  for (int i = 0; i < 2000; ++i) device().launch(step, units(3), x);
  x.slice(1, 3).copy_from(x.slice(0, 3));

  check_each(saved.read(), [](u32 /*i*/) { return 7; });
  check_each(x.read(), [](u32 i) {
    u32 value = i < 2 ? 7 : i - 2;
    for (int turn = 0; i < 4 && turn < 2000; ++turn) value = 3 * value + 1;
    return i < 4 ? value : 7;
  });
}

TEST_CASE("a buffer lives until the work that uses it has finished", "[launches]") {
  const auto add = [](Slice<const u32> in, Slice<u32> total) {
    total[absolute_pos()] += in[absolute_pos()];
  };
  constexpr u32 count = 1 << 20;
  const Buffer<u32> total = device().zeros<u32>(count);
  for (u32 i = 1; i <= 20; ++i)
    device().launch(add, units(count), device().alloc<u32>(count, i), total);
  check_each(total.read(), [](u32 /*i*/) { return 210; });
}

TEST_CASE("mistakes with buffers name the cause and the cure", "[launches]") {
  const Buffer<f32> ten = device().zeros<f32>(10);
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  check_error(invalid, {"vectorized(4): length 10 is not a multiple of 4; use width 2 or 1"},
              [&] { ten.vectorized(4); });
  check_error(invalid, {"vectorized(5)", "power of two"}, [&] { ten.vectorized(5); });
  check_error(invalid, {"slice(8, 3)", "10 elements"}, [&] { ten.slice(8, 3); });
  check_error(invalid, {"slice(1, "}, [&] { ten.slice(1, SIZE_MAX); });
  check_error(invalid, {"write", "10 values", "other side 2"}, [&] { ten.write({1, 2}); });
  check_error(invalid, {"units(-1)"}, [] { units(-1); });
  check_error(invalid, {"-2 is not a size"}, [] { return Dim3(1, -2); });
  check_error(ErrorCode::out_of_memory, {"allocating"}, [] { device().alloc<f32>(SIZE_MAX); });
  CHECK(ten.read() == std::vector<f32>(10, 0));
}

TEST_CASE("many threads share a device, and each kernel is compiled once", "[launches]") {
  const auto add = [](Slice<u32> own, Slice<u32> total, u32 amount) {
    own[absolute_pos()] += amount;
    total.atomic(0).fetch_add(1);
  };
  newly_loaded();
  const Buffer<u32> total = device().zeros<u32>(1);
  std::atomic<int> right_results = 0;
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 20; ++round) {
          const Device same = Device::select();
          const Buffer<u32> own = same.zeros<u32>(500);
          for (u32 amount = 1; amount <= 4; ++amount)
            same.launch(add, units(500), own, total, amount);
          if (own.read() == std::vector<u32>(500, 10)) ++right_results;
        }
      });
    }
  }
  CHECK(right_results == 8 * 20);
  CHECK(total.read()[0] == 8 * 20 * 4 * 500);
  CHECK(newly_loaded() == 4);
}

}  // namespace
}  // namespace cubist::conformance
