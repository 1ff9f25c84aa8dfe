// Kernels as values: saved as text, loaded, and launched with other arguments than they saw.
#include "harness/tiles.hpp"

#include <cubist/kernel.hpp>

namespace cubist::conformance {
namespace {

using Kind = Kernel::Parameter::Kind;

template <auto Function, class... Args>
Kernel saved(const Device& tracer, const Grid& grid, const Args&... args) {
  const Kernel traced = Kernel::trace<Function>(tracer, grid, args...);
  const Kernel loaded = Kernel::parse(traced.text());
  CHECK(loaded == traced);
  return loaded;
}

/// A device whose planes differ from those of the one under test.
Device other_device() {
  const u32 planes = limits().plane_dim == 4 ? 8 : 4;
  return Device::open(
      "reference:0",
      Config::parse(fmt::format(R"({{"plugins": {{"reference": {{"plane_dim": {}}}}}}})", planes)));
}

struct Pair {
  u32 first;
  u16 second;
};

void mixed(Slice<i32> out, Slice<const Pair> pairs, I8 small, Bool flag, Divisor<i32> divisor,
           int plain, Val<Pair> pair, BF16 real) {
  const U32 i = absolute_pos();
  const I32 own = I32(pairs[i].field(&Pair::second)) + I32(pair.field(&Pair::first));
  out[i] = select(flag, own * I32(small), 0) / divisor + plain + I32(real);
}

TEST_CASE("a saved kernel takes numbers of every kind", "[launches][saved]") {
  const Kernel kernel =
      saved<mixed>(device(), units(1), Buffer<i32>(), Buffer<Pair>(), 0, false, 1, 1000, Pair{}, 0);
  std::vector<Pair> pairs;
  for (u16 i = 0; i < 300; ++i) pairs.push_back({9, i});
  const Output<i32> out(300);
  kernel.launch(device(), units(300),
                {out.buffer(), device().upload(pairs), -3, true, -7, 5, 0, 2.5});
  check_each(out.read(), [](u32 i) { return (static_cast<i32>(i) + 5) * -3 / -7 + 1002; });
}

void shifted(Slice<const Vec<u32>> in, Slice<Vec<u32>> out) {
  out[0] = in[0] + 1;
  out[1] = in[0] * 2;
}

TEST_CASE("a saved kernel takes buffers that are unaligned, or overlap", "[launches][saved]") {
  const Buffer<Vec<u32>> none = Buffer<u32>().vectorized(4);
  const Kernel kernel = saved<shifted>(device(), units(1), none, none);
  const u32 from = GENERATE(0U, 1U), to = GENERATE(0U, 1U, 16U, 19U);
  std::vector<u32> expected = counting(32);
  const Buffer<u32> memory = device().upload(expected);
  kernel.launch(device(), units(1),
                {memory.slice(from, 4).vectorized(4), memory.slice(to, 8).vectorized(4)});
  const std::vector<u32> before = expected;
  for (u32 lane = 0; lane < 4; ++lane) expected[to + lane] = before[from + lane] + 1;
  const std::vector<u32> between = expected;
  for (u32 lane = 0; lane < 4; ++lane) expected[to + 4 + lane] = between[from + lane] * 2;
  CHECK(memory.read() == expected);
}

TEST_CASE("a kernel from a signature takes tensors of any strides and types", "[tensors][saved]") {
  const ElementType type = GENERATE(ElementType::i16, ElementType::u32);
  const Kernel::Signature signature{.name = "scale",
                                    .parameters = {{Kind::tensor, type, true, 3},
                                                   {Kind::slice, ElementType::f32},
                                                   {Kind::scalar, type}},
                                    .is_large = GENERATE(false, true)};
  const Kernel kernel = Kernel::parse(
      Kernel::trace(device(), signature, [](const Kernel::Inputs& in) {
        const U32 i = absolute_pos();
        in.elements<f32>(1).write(i, in.elements<const f32>(0).read(i) * in.number<f32>(2));
      }).text());

  const AnyBuffer memory = type == ElementType::u32
                               ? AnyBuffer(device().upload(counting<u32>(120)))
                               : AnyBuffer(device().upload(counting<i16>(120)));
  const AnyTensorBuffer whole = memory.tensor({4, 5, 6});
  for (const AnyTensorBuffer& tensor :
       {whole, whole.permute({2, 0, 1}), whole.permute({2, 1, 0}), whole.slice(2, 0, 3),
        whole.slice({0, 0, 0}, {1, 1, 1}), whole.slice(0, 0, 1).broadcast({3, 5, 6})}) {
    const Output<f32> out(tensor.size());
    kernel.launch(device(), units(tensor.size()), {tensor, out.buffer(), 3});
    const Dims shape = tensor.shape(), strides = tensor.strides();
    check_each(out.read(), [&](u32 i) {
      return 3 * (i / shape[2] / shape[1] * strides[0] + i / shape[2] % shape[1] * strides[1] +
                  i % shape[2] * strides[2]);
    });
  }
}

void totals(Slice<const u32> in, Slice<u32> out) {
  const U32 total = cube_sum(in[absolute_pos()]);
  If (unit_pos() == 0) out[cube_pos()] = total;
}

void product(View<const f32, 2> a, View<f32, 2> out) {
  FragmentA<f32> left(8, 8);
  FragmentB<f32> right(8, 8);
  Accumulator<f32> sums(8, 8);
  left.load(a, {0, 0});
  right.load(a, {0, 0});
  mma(sums, left, right);
  If (plane_pos() == 0) sums.store(out, {0, 0});
}

TEST_CASE("a kernel that is saved on one device runs on another", "[launches][saved]") {
  const Kernel sum = saved<totals>(other_device(), cubes(1, 64), Buffer<u32>(), Buffer<u32>());
  const Output<u32> out(3);
  sum.launch(device(), cubes(3, 64), {device().upload(counting(192)), out.buffer()});
  check_each(out.read(), [](u32 cube) { return 64 * 64 * cube + 63 * 32; });

  const Device other = other_device();
  const TensorBuffer<f32> example = other.alloc_tensor<f32>({2, 2});
  const Kernel square = saved<product>(other, cubes(1, 64), example, example);
  const Output<f32> result(64);
  square.launch(
      device(), cubes(1, 64),
      {device().upload(counting<f32>(64)).tensor({8, 8}), result.buffer().tensor({8, 8})});
  check_each(result.read(), [](u32 i) {
    u32 total = 0;
    for (u32 k = 0; k < 8; ++k) total += (i / 8 * 8 + k) * (k * 8 + i % 8);
    return total;
  });
}

TEST_CASE("a saved kernel that has asked for a limit takes any plane size", "[launches][saved]") {
  constexpr auto ask = [](Slice<u32> out) {
    out[unit_pos()] = cube_sum(U32(capabilities().max_cube_dim >= 16 ? 2 : 3));
  };
  const Output<u32> out(16);
  saved<ask>(other_device(), cubes(1, 16), Buffer<u32>())
      .launch(device(), cubes(1, 16), {out.buffer()});
  check_each(out.read(), [](u32 /*unit*/) { return 32U; });
}

TEST_CASE("a saved kernel that has asked for the plane size needs that size", "[launches][saved]") {
  constexpr auto ask = [](Slice<u32> out) { out[0] = plane_dim(); };
  const Output<u32> out(1);
  check_error(ErrorCode::unsupported, {"was traced for planes of", "trace it for this target"},
              [&] {
                saved<ask>(other_device(), units(1), Buffer<u32>())
                    .launch(device(), units(1), {out.buffer()});
              });
  saved<ask>(device(), units(1), Buffer<u32>()).launch(device(), units(1), {out.buffer()});
  CHECK(out.read()[0] == limits().plane_dim);
}

void copy_box(TensorMap<const f32, 2> map, Slice<f32> out) {
  const Tile<f32> tile(8, 8);
  const Barrier loaded(1);
  If (unit_pos() == 0) {
    loaded.arrive_expecting(tile.bytes());
    map.load(loaded, tile, {1, 4});
  }
  loaded.wait(0);
  write_out(tile, out);
}

TEST_CASE("a saved kernel's tensor map takes any tensor", "[tensor_maps][saved]") {
  const Kernel kernel =
      saved<copy_box>(device(), cubes(1, 64), device().alloc_tensor<f32>({3, 3}), Buffer<f32>());
  const u32 columns = GENERATE(16U, 13U), skipped = GENERATE(0U, 1U);
  const Buffer<f32> memory = device().upload(counting<f32>(10 * columns + skipped));
  const Output<f32> out(64);
  kernel.launch(device(), cubes(1, 64),
                {memory.slice(skipped, u64{10} * columns).tensor({10, columns}), out.buffer()});
  check_each(out.read(), [&](u32 i) { return skipped + (i / 8 + 1) * columns + i % 8 + 4; });
}

void talk(U32 n) {
  println("{} {:.1f} {} {} {} {}", n, F32(n) / 2, vec(n, n + 1), -4, 0.25, "\"text\"");
  Assert(n < 5, "n is {}", n);
}

TEST_CASE("a saved kernel prints and asserts", "[messages][saved]") {
  const Kernel kernel = saved<talk>(device(), units(1), 0);
  std::string printed;
  device().on_print([&](std::string_view text) { printed += text; });
  kernel.launch(device(), units(1), {3});
  kernel.launch(device(), units(1), {7});
  check_error(ErrorCode::kernel_fault, {"saved_kernels.cpp:", "n is 7"}, [] { device().wait(); });
  device().on_print({});
  CHECK(printed == "3 1.5 [3, 4] -4 0.25 \"text\"\n7 3.5 [7, 8] -4 0.25 \"text\"\n");
}

}  // namespace
}  // namespace cubist::conformance
