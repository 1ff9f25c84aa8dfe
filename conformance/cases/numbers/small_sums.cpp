// Whatever adds many small floats does so in f32, and rounds once.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

using Floats = std::vector<f32>;

TEST_CASE("a cube adds and multiplies small floats in f32", "[barriers][planes]") {
  const u32 size = std::min(limits().max_cube_dim, 1000U);
  const auto kernel = [](Slice<f32> out) {
    const U32 i = unit_pos();
    const Bool is_early = i < 64, is_late = i >= 64 && i < 128;
    const Val<f16> large(select(is_early, 60000.0f, select(is_late, -60000.0f, 1.0f)));
    const Val<f16> factor(select(is_early, 2.0f, select(is_late, 0.5f, 1.0f)));
    const std::array results{F32(cube_sum(Val<bf16>(1.01f))), F32(cube_sum(large)),
                             F32(cube_prod(factor)),
                             F32(cube_sum(broadcast(Val<e5m2>(1.25f), 2)).extract(1))};
    If (i == 0) {
      for (u32 k = 0; k < results.size(); ++k) out[k] = results[k];
    }
  };
  const auto count = static_cast<f32>(size);
  CHECK(run<f32>(cubes(1, size), 4, kernel) ==
        Floats{bf16(count * bf16(1.01f)), count - 128, 1, e5m2(count * 1.25f)});
}

TEST_CASE("a vector's small floats are added in f32", "[vectors]") {
  const auto kernel = [](Slice<const Vec<f16>> in, Slice<f32> out) {
    out[0] = F32(in[0].sum());
    out[1] = F32(dot(in[0], in[1]));
  };
  const Output<f32> out(2);
  const Buffer<f16> in = device().upload<f16>({60000, 60000, -60000, -59968, 2, 2, 2, 2});
  device().launch(kernel, units(1), in.vectorized(4), out.buffer());
  CHECK(out.read() == Floats{32, 64});
}

TEST_CASE("a fragment's small floats are added in f32", "[matrices]") {
  const auto kernel = [](View<f32, 2> out) {
    Accumulator<bf16> terms(8, 64);
    const auto term = [](const Val<bf16>& /*zero*/, const U32& /*row*/, const U32& column) {
      return Val<bf16>(select(column < 8, 256.0f, 1.0f));
    };
    terms.map(term).row_sum().cast<f32>().store(out, {0, 0});

    // Each block adds 1, which a bf16 of 256 would drop.
    Accumulator<bf16> sums(8, 8);
    FragmentA<f16> a(8, 32);
    FragmentB<f16> b(32, 8);
    sums.fill(256);
    a.fill(1);
    b.fill(0.125f);
    const View<const f32, 2> ones = View<const f32, 1>(constant<f32>({1})).broadcast({8, 8});
    mma_scaled(sums, a, ones, b, ones, 8);
    sums.cast<f32>().store(out, {0, 1});
  };
  const Output<f32> out(16);
  device().launch(kernel, cubes(1, limits().plane_dim), out.buffer().tensor({8, 2}));
  check_each(out.read(), [](u32 i) { return i % 2 == 0 ? f32{bf16(2048.0f + 56)} : 260; });
}

}  // namespace
}  // namespace cubist::conformance
