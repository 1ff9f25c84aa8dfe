#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

void with_ptx(Slice<u64> out) {
  const U32 i = absolute_pos();
  const U32 lane = inline_ptx<u32>("mov.u32 %0, %%laneid;");
  const auto [product, is_odd] = inline_ptx<u64, bool>(
      ".reg .b32 low; mul.wide.u32 %0, %2, %2; and.b32 low, %2, 1; setp.ne.u32 %1, low, 0;",
      i << 16);
  inline_ptx("membar.cta;");
  const F32 picked = inline_ptx<f32>("selp.f32 %0, %1, 0f00000000, %2;", F32(3), i % 2 == 1);
  out[i] = product + U64(lane) + U64(picked) + U64(is_odd);
}

TEST_CASE("inline PTX runs where the device has it", "[features]") {
  const Buffer<u64> out = device().zeros<u64>(70);
  const auto launch = [&] { device().launch<with_ptx>(units(70), out); };
  if (!limits().has(Feature::ptx)) {
    check_error(ErrorCode::unsupported, {"assembly.cpp", "\"ptx\""}, launch);
    testing::skip("the device has no ptx");
  }
  launch();
  check_each(out.read(), [](u64 i) { return (i * i << 32) + i % 32 + i % 2 * 3; });
}

}  // namespace
}  // namespace cubist::conformance
