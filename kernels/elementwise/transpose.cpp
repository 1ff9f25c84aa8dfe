#include "elementwise/transpose.hpp"

#include "common/choice.hpp"
#include "common/numbers.hpp"

#include <cubist/cubist.hpp>

namespace cubist::kernels {
namespace {

struct Word : AnyInteger<> {};
using Bits = Vec<Word>;

/// A shorter axis would leave most of a tile empty.
constexpr u64 least_side = 8;

/// A unit turns squares of vectors in its registers, so every access is a whole vector. Each row of
/// squares is rotated in the tile, which spreads a column over the banks.
void transpose_tiles(View<const Bits, 3> in, View<Bits, 3> out, u32 side) {
  const u32 width = in.width(), squares = side / width;
  const Slice<Bits> tile = shared<Word>(u64{side} * side).vectorized(width);
  const U32 batch = cube_pos_z(), down = cube_pos_y(), across = cube_pos_x();

  for (u32 first = 0; first < squares * squares; first += cube_dim()) {
    const U32 row = (first + unit_pos()) / squares, column = unit_pos() % squares;
    std::vector<Val<Bits>> square;
    for (u32 i = 0; i < width; ++i) {
      square.push_back(
          in.read_checked({batch, down * side + row * width + i, across * squares + column}));
    }
    for (u32 lane = 0; lane < width; ++lane) {
      std::vector<Val<Word>> turned;
      for (const Val<Bits>& line : square) turned.push_back(line.extract(lane));
      tile[(column * width + lane) * squares + (row ^ column)] = vec(turned);
    }
  }
  sync_cube();
  for (u32 first = 0; first < side * squares; first += cube_dim()) {
    const U32 row = (first + unit_pos()) / squares, column = unit_pos() % squares;
    out.write_checked({batch, across * side + row, down * squares + column},
                      tile[row * squares + (column ^ row / width)]);
  }
}

void transpose_batch(const AnyTensorBuffer& x, const AnyTensorBuffer& out) {
  const Machine machine(out);
  const Dims shape = x.shape();
  const u32 size = size_of(x.type()), width = common_width({x, out}, 8);
  Choice choice(machine, 2 * x.size() * size);
  for (const u32 side : {64U, 32U, 128U}) {
    const u32 squares = side / width, cube = std::min(machine.usual_cube(), squares * squares);
    const bool fits = side * side * size <= machine.limits.max_shared_bytes;
    if (!fits || cube < squares || squares * squares / cube * width > 32) continue;
    const Grid grid{.cube_count = {ceil_div(shape[2], side), ceil_div(shape[1], side), shape[0]},
                    .cube_dim = {cube}};
    const auto run = [&, grid, side] {
      launch_own<transpose_tiles>(machine.device, grid, x.vectorized(width), out.vectorized(width),
                                  side);
    };
    if (choice.offer(run, "{}", side)) return;
  }
  choice.tune("kernels::transpose",
              {bucket(shape[0]), bucket(shape[1]), bucket(shape[2]), size, width});
}

}  // namespace

bool copy_by_tiles(const Strided& x, const Strided& out) {
  const Dims &shape = x.shape, &strides = x.strides;
  const u32 last = shape.size() - 1;
  const auto along_x = static_cast<u32>(std::ranges::find(strides, 1) - strides.begin());
  if (along_x >= last || strides[last] <= 1 || std::min(shape[along_x], shape[last]) < least_side) {
    return false;
  }
  std::array both{out, x};
  for (Strided& tensor : both) tensor.move_last(along_x);
  for_each_batch(both, 1, 2, [](std::span<Strided> batch) {
    transpose_batch(batch[1].tensor(), batch[0].transpose().tensor());
  });
  return true;
}

}  // namespace cubist::kernels
