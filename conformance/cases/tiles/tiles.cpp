#include "harness/tiles.hpp"

namespace cubist::conformance {
namespace {

using Any = AnyNumber<0>;

TEST_CASE("a tile keeps its elements under every swizzle", "[tiles]") {
  using Choice = std::pair<ElementType, Swizzle>;
  const auto [type, swizzle] = GENERATE(
      Choice(ElementType::u8, Swizzle::bytes32), Choice(ElementType::f16, Swizzle::bytes64),
      Choice(ElementType::f32, Swizzle::bytes128), Choice(ElementType::u64, Swizzle::automatic),
      Choice(ElementType::i16, Swizzle::none));
  const auto kernel = [](Slice<const f32> in, Slice<f32> out, ElementType element, Swizzle mixed) {
    bind_type<Any>(element);
    const Tiles<Any> tiles(2, 16, 64, mixed);
    read_in(tiles[3], in);
    write_out(tiles[cube_pos() + 1].part(8, 32, 1, 1).transposed().part(16, 8, cube_pos() + 1, 0),
              out);
  };
  const std::vector<f32> in = small_numbers(1024, 0, 200, 1);
  const Output<f32> out(128);
  device().launch(kernel, cubes(1, 40), device().upload(in), out.buffer(), type, swizzle);
  check_each(out.read(), [&](u32 i) { return in[(8 + i % 8) * 64 + 48 + i / 8]; });
}

TEST_CASE("a tile has vectors and a view, and is checked by its own size", "[tiles]") {
  const auto kernel = [](Slice<u32> out) {
    const Tile<u32> whole(8, 32);
    const Tile<Vec<u32>> vectors = whole.vectorized(4);
    for_each_position(vectors, [&](const U32& row, const U32& column) {
      vectors[{row, column}] = broadcast(row * 8 + column, 4);
    });
    sync_cube();
    const Tile<u32> part = whole.part(8, 16, 0, 0);
    const U32 row = unit_pos() / 20, column = unit_pos() % 20;
    out[unit_pos()] = part[{row, column}];
    out[180 + unit_pos()] = part.view().read_masked({row, column}, 99);
    sync_cube();
    part.view().write_checked({row, column}, 1000);
    sync_cube();
    out[360 + unit_pos()] = whole.view().read({row, column});
  };
  check_each(run(cubes(1, 180), 540, kernel), [](u32 i) {
    const u32 row = i % 180 / 20, column = i % 20, first = row * 8 + column / 4;
    if (i >= 360) return row == 8 ? 0 : column < 16 ? 1000 : first;
    return row < 8 && column < 16 ? first : i < 180 ? 0 : 99;
  });
}

TEST_CASE("a whole cube waits at a barrier object, phase after phase", "[barrier objects]") {
  const u32 size = GENERATE(1U, 100U);
  const auto kernel = [](Slice<u32> out) {
    Slice<u32> ring = shared<u32>(cube_dim());
    const Barrier written(cube_dim()), read(cube_dim());
    U32 value = unit_pos();
    for (U32 phase : range(cube_pos() + 3)) {
      read.wait(phase - 1);
      ring[unit_pos()] = value;
      written.arrive();
      written.wait(phase);
      value = ring[(unit_pos() + 1) % cube_dim()];
      read.arrive();
    }
    out[absolute_pos()] = value;
  };
  check_each(run(cubes(2, size), std::size_t{2} * size, kernel),
             [&](u32 i) { return (i + i / size + 3) % size; });
}

TEST_CASE("one plane produces for the others through a ring of stages", "[barrier objects]") {
  const auto kernel = [](Slice<u32> out, U32 steps) {
    Slice<u32> stages = shared<u32>(3);
    const Barriers filled(3, 1), freed(3, cube_dim() - plane_dim());
    U32 sum = 0;
    If (plane_pos() == 0) {
      If (unit_pos() == 0) {
        for (U32 step : range(steps)) {
          freed[step].wait(step / 3 - 1);
          stages[step % 3] = step + cube_pos();
          filled[step].arrive();
        }
      }
    } else {
      for (U32 step : range(steps)) {
        filled[step].wait(step / 3);
        sum = 3 * sum + stages[step % 3];
        freed[step].arrive();
      }
    }
    sync_cube();
    out[absolute_pos()] = plane_sum(sum);
  };
  const u32 plane = limits().plane_dim, size = 3 * plane;
  const Output<u32> out(std::size_t{2} * size);
  device().launch(kernel, cubes(2, size), out.buffer(), 11);
  check_each(out.read(), [&](u32 i) {
    u32 sum = 0;
    for (u32 step = 0; step < 11; ++step) sum = 3 * sum + step + i / size;
    return i % size < plane ? 0 : sum * plane;
  });
}

TEST_CASE("an arrival counts after its unit has terminated", "[barrier objects]") {
  const auto kernel = [](Slice<u32> out) {
    Slice<u32> values = shared<u32>(64);
    const Barrier written(64);
    If (unit_pos() >= 64) {
      values[unit_pos() - 64] = 3 * unit_pos();
      written.arrive();
      Terminate();
    }
    written.wait(0);
    out[unit_pos()] = values[63 - unit_pos()];
  };
  check_each(run(cubes(1, 128), 64, kernel), [](u32 i) { return 3 * (127 - i); });
}

TEST_CASE("a ring's index wraps around below 0 too", "[tiles]") {
  const auto kernel = [](Slice<u32> out) {
    const Tiles<u32> tiles(3, 1, 1);
    for (u32 i = 0; i < 3; ++i) tiles[i][{0, 0}] = i;
    out[0] = tiles[-1][{0, 0}];
    out[1] = tiles[unit_pos() - 2][{0, 0}];
    out[2] = tiles[I64(unit_pos()) - 4][{0, 0}];
    out[3] = tiles[unit_pos() + 1000000000][{0, 0}];
  };
  CHECK(run(cubes(1, 1), 4, kernel) == std::vector<u32>{2, 1, 2, 1});
}

TEST_CASE("a failed assertion does not leave others waiting", "[barrier objects]") {
  const auto kernel = [](Slice<u32> out) {
    const Barrier done(1);
    If (unit_pos() == 64) {
      Assert(out.len() == 0, "the producer gives up");
      done.arrive();
    } else If (unit_pos() < 64) {
      done.wait(0);
      out[unit_pos()] = 1;
    }
  };
  check_error(ErrorCode::kernel_fault, {"tiles.cpp", "the producer gives up"},
              [&] { run(cubes(1, 128), 64, kernel); });
}

TEST_CASE("groups trade registers, and keep their values", "[barrier objects]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 before = out[unit_pos()] + 3 * unit_pos();
    If (group_pos() == 0) {
      set_group_registers(40);
      out[unit_pos()] = before + 1;
    } else {
      set_group_registers(232);
      out[unit_pos()] = before + 2;
    }
  };
  const u32 count = std::min(limits().max_cube_dim / group_dim, 3U) * group_dim;
  check_each(run_on_zeros(cubes(1, count), count, kernel),
             [](u32 i) { return 3 * i + (i < group_dim ? 1 : 2); });
}

TEST_CASE("each group has a barrier of its own", "[barrier objects]") {
  const auto kernel = [](Slice<u32> out) {
    Slice<u32> ring = shared<u32>(cube_dim()).slice(group_pos() * group_dim, group_dim);
    U32 value = unit_pos();
    for ([[maybe_unused]] U32 turn : range(2 * group_pos() + 1)) {
      ring[unit_pos_group()] = value;
      sync_group();
      value = ring[(unit_pos_group() + 33) % group_dim];
      sync_group();
    }
    out[unit_pos()] = value;
  };
  check_each(run(cubes(1, 256), 256, kernel),
             [](u32 i) { return i < 128 ? (i + 33) % 128 : 128 + (i + 99) % 128; });
}

template <class T>
void copy_in_batches(Slice<const Vec<T>> in, Slice<Vec<T>> out) {
  Slice<Vec<T>> stages = shared<T>(3 * cube_dim() * in.width()).vectorized(in.width());
  for (u32 stage = 0; stage < 3; ++stage) {
    const U32 i = stage * cube_dim() + unit_pos();
    copy_async(stages.ref(i), in.ref(i));
    copy_commit();
  }
  for (u32 stage = 0; stage < 3; ++stage) {
    copy_wait(2 - stage);
    sync_cube();
    const U32 i = (stage + 1) * cube_dim() - 1 - unit_pos();
    out[i] = stages[i];
  }
}

TEMPLATE_TEST_CASE("asynchronous copies end batch by batch, with zeros past the end", "[copies]",
                   u8, u32) {
  const u32 width = GENERATE(1U, 4U, 8U), offset = GENERATE(0U, 1U);
  const u32 count = 100 * width;
  const auto in = device().upload(counting<TestType>(count + 1, 1)).slice(offset, count);
  const Output<TestType> out(std::size_t{120} * width);
  device().launch<copy_in_batches<TestType>>(cubes(1, 40), in.vectorized(width),
                                             out.buffer().vectorized(width));
  check_each(out.read(), [&](u32 i) { return i < count ? i + offset + 1 : 0; });
}

TEST_CASE("a unit arrives once its copies have finished", "[copies]") {
  const auto kernel = [](Slice<const u32> in, Slice<u32> out) {
    Slice<u32> stage = shared<u32>(192);
    const Barrier filled(64);
    If (unit_pos() < 64) {
      copy_async(stage.slice(3 * unit_pos(), 3), in.slice(2 * unit_pos(), 2));
      filled.arrive_after_copies();
    } else {
      filled.wait(0);
      out[unit_pos() - 64] = stage[unit_pos() - 64];
    }
  };
  const Output<u32> out(192);
  device().launch(kernel, cubes(1, 256), device().upload(counting(128, 1U)), out.buffer());
  check_each(out.read(), [](u32 i) { return i % 3 == 2 ? 0 : i / 3 * 2 + i % 3 + 1; });
}

}  // namespace
}  // namespace cubist::conformance
