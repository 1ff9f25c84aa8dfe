// The faults that asynchronous copies and products invite, each as one slip in a correct kernel.
#include "checker.hpp"

namespace cubist {
namespace {

enum class Slip : u8 {
  none,
  reads_early,
  refills_early,
  frees_early,
  expects_less,
  expects_more,
  counts_more,
  takes_sum_early,
  reuses_store,
};

/// One unit loads three tiles into one stage, and a group multiplies each by itself.
void pipeline(TensorMap<const f16, 2> in, TensorMap<f32, 2> out, Slip slip) {
  const Tile<f16> stage(64, 16);
  const Tile<f32> result(64, 8);
  const Barrier filled(1), freed(slip == Slip::counts_more ? group_dim + 1 : group_dim);
  If (unit_pos() == group_dim) {
    for (U32 step : range(3)) {
      if (slip != Slip::refills_early) freed.wait(step - 1);
      filled.arrive_expecting(stage.bytes() + (slip == Slip::expects_more ? 16 : 0) -
                              (slip == Slip::expects_less ? 16 : 0));
      mark(0);
      in.load(filled, stage, {64 * step, 0});
      if (slip == Slip::refills_early) filled.wait(step);
    }
  }
  If (group_pos() == 0) {
    Accumulator<f32> sum(64, 8, HeldBy::group);
    for (U32 step : range(3)) {
      if (slip != Slip::reads_early) filled.wait(step);
      mark(1);
      group_mma(sum, stage, stage.part(8, 16, 0, 0).transposed());
      if (slip == Slip::frees_early) freed.arrive();
      if (slip != Slip::takes_sum_early) group_wait();
      sum.store(result);
      if (slip != Slip::frees_early) freed.arrive();
      sync_group();
      If (unit_pos() == 0) {
        out.store(result, {64 * step, 0});
        copy_commit();
        if (slip != Slip::reuses_store) copy_wait();
      }
      sync_group();
    }
  }
}

std::string report_of(Slip slip, u32 plane_dim) {
  const Device device = checker(plane_dim);
  device.launch<pipeline>(cubes(1, 2 * group_dim), device.zeros<f16>(2400).tensor({150, 16}),
                          device.zeros<f32>(1200).tensor({150, 8}), slip);
  return report(device);
}

TEST_CASE("each slip in a pipeline is named", "[pipelines]") {
  const u32 plane_dim = GENERATE(1U, 8U, 32U);
  const auto check = [&](Slip slip, std::string_view fault, std::string_view cure) {
    INFO("slip " << static_cast<int>(slip) << " in planes of " << plane_dim);
    check_contains(report_of(slip, plane_dim), {fault, cure});
  };
  CHECK(report_of(Slip::none, plane_dim).empty());
  check(Slip::reads_early, at_mark(1, "unit 0"), "never written");
  check(Slip::refills_early, "a wait for the wrong phase", "phase 0 while phase 3 is under way");
  check(Slip::frees_early, "a write to memory that is still in use", "after group_wait()");
  check(Slip::frees_early, at_mark(0, "unit 128"), at_mark(1, "unit "));
  check(Slip::reuses_store, "a write to memory that is still in use", "copy_wait()");
  check(Slip::expects_less, "a wrong byte count", "expects 2032 bytes and gets 2048");
  check(Slip::expects_more, "a wrong byte count", "expects 2064 bytes and gets 2048");
  check(Slip::counts_more, "a deadlock", "lacks 1 of its 129 arrivals");
  check(Slip::takes_sum_early, "a use of a product before it has finished", "group_wait()");
}

TEST_CASE("a tile is read only after its barrier", "[pipelines]") {
  const auto kernel = [](Slice<u32> out, TensorMap<const u32, 1> in, bool waits) {
    const Tile<u32> tile(1, 32);
    const Barrier filled(1);
    If (unit_pos() == 0) {
      filled.arrive_expecting(tile.bytes());
      mark(0);
      in.load(filled, tile, {0});
    }
    sync_cube();  // which does not wait for a copy
    if (waits) filled.wait(0);
    mark(1);
    out[unit_pos()] = tile[{0, unit_pos()}];
  };
  const Device device = checker();
  const TensorBuffer<u32> in = device.zeros<u32>(32).tensor({32});
  CHECK(report(device, cubes(1, 32), kernel, in, true).empty());
  const std::string text = report(device, cubes(1, 32), kernel, in, false);
  check_contains(text, {"a use of memory before its copy has finished", at_mark(0, "unit 0"),
                        at_mark(1, "unit 0"), "wait for the copy's barrier"});
}

TEST_CASE("a wait covers all batches of copies but the pending ones", "[pipelines]") {
  const auto kernel = [](Slice<u32> out, Slice<const u32> in, u32 pending) {
    const Slice<u32> tile = shared<u32>(2);
    for (u32 i = 0; i < 2; ++i) {
      copy_async(tile.ref(i), in.ref(i));
      copy_commit();
    }
    copy_wait(pending);
    out[0] = tile[0];
  };
  const Device device = checker();
  CHECK(report(device, cubes(1, 1), kernel, device.zeros<u32>(2), 1U).empty());
  check_contains(report(device, cubes(1, 1), kernel, device.zeros<u32>(2), 2U),
                 {"a use of memory before its copy has finished"});
}

TEST_CASE("a load is expected in time, and waited for", "[pipelines]") {
  const auto kernel = [](Slice<u32> /*out*/, TensorMap<const u32, 1> in, U32 expecting,
                         bool waits) {
    const Barrier filled(1);
    If (unit_pos() == expecting) {
      filled.expect(128);
    }
    If (unit_pos() == 32) {
      in.load(filled, Tile<u32>(1, 32), {0});
      filled.arrive();
      if (waits) filled.wait(0);
    }
  };
  const Device device = checker();
  const TensorBuffer<u32> in = device.zeros<u32>(32).tensor({32});
  CHECK(report(device, cubes(1, 64), kernel, in, 32, true).empty());
  check_contains(report(device, cubes(1, 64), kernel, in, 0, true),
                 {"before it expects its bytes"});
  check_contains(report(device, cubes(1, 64), kernel, in, 32, false), {"ends before its load"});
}

TEST_CASE("a group runs its ops as one, and each group gives its hint", "[pipelines]") {
  const auto kernel = [](Slice<u32> /*out*/, U32 hinting, U32 multiplying, U32 per_tile) {
    const Tile<f32> tile(64, 8);
    If (unit_pos() < 64) {
      for (u32 column = 0; column < 8; ++column) tile[{unit_pos(), column}] = 1.0f;
    }
    sync_cube();
    If (unit_pos() < hinting) {
      set_group_registers(64);
    }
    If (unit_pos() < multiplying) {
      Accumulator<f32> sum(64, 8, HeldBy::group);
      group_mma(sum, tile, tile.part(8, 8, unit_pos() / per_tile, 0));
      group_wait();
    }
  };
  const Device device = checker();
  constexpr std::string_view fault = "an op that a group does not run as one";
  CHECK(report(device, cubes(2, 256), kernel, 256, 256, 128).empty());
  check_contains(report(device, cubes(2, 256), kernel, 256, 192, 128), {fault});
  check_contains(report(device, cubes(2, 256), kernel, 256, 256, 32), {fault});
  check_contains(report(device, cubes(2, 256), kernel, 128, 256, 128), {"group 1 does so never"});
}

TEST_CASE("a plane runs a matrix op as one", "[pipelines]") {
  const auto kernel = [](Slice<u32> /*out*/, U32 units, U32 per_tile) {
    const Tiles<f32> tiles(2, 8, 8);
    If (unit_pos() < units) {
      Accumulator<f32>(8, 8).store(tiles[unit_pos() / per_tile]);
    }
  };
  const Device device = checker();
  constexpr std::string_view fault = "a matrix op that a plane does not run as one";
  CHECK(report(device, cubes(1, 64), kernel, 64, 32).empty());
  check_contains(report(device, cubes(1, 64), kernel, 40, 32), {fault});
  check_contains(report(device, cubes(1, 64), kernel, 32, 16), {fault});
}

}  // namespace
}  // namespace cubist
