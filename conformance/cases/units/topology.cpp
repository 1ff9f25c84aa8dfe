#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

void positions(Slice<u32> out) {
  u32 column = 0;
  for (const U32& value : {unit_pos(),
                           unit_pos_x(),
                           unit_pos_y(),
                           unit_pos_z(),
                           cube_pos(),
                           cube_pos_x(),
                           cube_pos_y(),
                           cube_pos_z(),
                           absolute_pos_x(),
                           absolute_pos_y(),
                           absolute_pos_z(),
                           plane_pos(),
                           unit_pos_plane(),
                           cube_count(),
                           cube_count_x(),
                           cube_count_y(),
                           cube_count_z(),
                           U32(absolute_pos64()),
                           U32(absolute_pos64_y()),
                           U32(cube_pos64() + cube_count64())}) {
    out[20 * absolute_pos() + column++] += value;  // a unit that ran twice would show
  }
}

TEST_CASE("positions count x fastest", "[topology]") {
  const Dim3 dim = GENERATE(Dim3(1), Dim3(100), Dim3(5, 3, 2), Dim3(64, 3), Dim3(32, 2, 3),
                            Dim3(4, 8), Dim3(1, 7), Dim3(1, 1, 40));
  CAPTURE(dim.x, dim.y, dim.z);
  const u32 size = dim.x * dim.y * dim.z, plane = limits().plane_dim;
  const Buffer<u32> out = device().zeros<u32>(std::size_t{20} * 24 * size);
  device().launch<positions>({.cube_count = {4, 3, 2}, .cube_dim = dim}, out);
  check_each(out.read(), [&](u32 at) {
    const u32 unit = at / 20 % size, cube = at / 20 / size;
    const u32 x = unit % dim.x, y = unit / dim.x % dim.y, z = unit / dim.x / dim.y;
    const u32 cube_x = cube % 4, cube_y = cube / 4 % 3, cube_z = cube / 12;
    return std::array<u32, 20>{unit,
                               x,
                               y,
                               z,
                               cube,
                               cube_x,
                               cube_y,
                               cube_z,
                               cube_x * dim.x + x,
                               cube_y * dim.y + y,
                               cube_z * dim.z + z,
                               unit / plane,
                               unit % plane,
                               24,
                               4,
                               3,
                               2,
                               at / 20,
                               cube_y * dim.y + y,
                               cube + 24}[at % 20];
  });
}

TEST_CASE("units(n) runs exactly n units", "[topology]") {
  const u32 count = GENERATE(1U, 31U, 256U, 257U, 100000U);
  check_each(
      run_on_zeros(units(count), count + 300, [](Slice<u32> out) { out[absolute_pos()] += 1; }),
      [&](u32 i) { return i < count ? 1 : 0; });
}

TEST_CASE("a grid past the device's limit on an axis is split", "[topology]") {
  const Dim3 count = GENERATE(Dim3(70000), Dim3(2, 70000), Dim3(1, 2, 70000));
  const auto kernel = [](Slice<u32> out) {
    out[cube_pos()] += cube_pos_x() + cube_pos_y() + cube_pos_z();
  };
  check_each(run_on_zeros({.cube_count = count}, std::size_t{count.x} * count.y * count.z, kernel),
             [&](u32 i) { return i % count.x + i / count.x % count.y + i / count.x / count.y; });
}

TEST_CASE("the largest cube runs, and a larger one is refused", "[topology]") {
  const auto kernel = [](Slice<u32> out) { out[unit_pos()] = cube_dim(); };
  const u32 largest = limits().max_cube_dim;
  check_each(run(cubes(1, largest), largest, kernel), [&](u32 /*unit*/) { return largest; });
  check_error(ErrorCode::unsupported, {"cannot run", "use 1 to"},
              [&] { run(cubes(1, largest + 1), 1, kernel); });
  check_error(ErrorCode::invalid_argument, {"0 x 1 x 1"}, [&] { run(cubes(1, 0), 1, kernel); });
}

TEST_CASE("a launch that overflows a 32-bit position is refused", "[topology]") {
  check_error(ErrorCode::invalid_argument, {"absolute_pos()", "absolute_pos64()"}, [] {
    run(units((u64{1} << 32) + 1), 1, [](Slice<u32> out) { out[absolute_pos()] = 1; });
  });
  check_error(ErrorCode::invalid_argument, {"cube_count()", "cube_count64()"}, [] {
    run({.cube_count = {65536, 65536}}, 1, [](Slice<u32> out) { out[0] = cube_count(); });
  });
}

}  // namespace
}  // namespace cubist::conformance
