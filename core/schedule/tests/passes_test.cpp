// Which kernels the passes over blocks change. The suite checks what those then compute.
#include "schedule/passes.hpp"
#include "ir/tests/text_check.hpp"
#include "opt/passes.hpp"
#include "schedule/schedule.hpp"
#include "testing.hpp"

#include <cubist/blocks.hpp>

namespace cubist::schedule {
namespace {

using namespace blocks;
using Matrix = View<f32, 2>;

template <auto Body>
ir::Kernel traced(const Dims& strides = {64, 1}) {
  static const Device device = Device::open("reference:0");
  const auto matrix = [&] { return device.zeros<f32>(4096).tensor({64, 64}, strides); };
  return ir::parse(device.trace<Body>(Grid{.cube_count = {1}}, matrix(), matrix()));
}

/// How many ops of that code are left after the pass.
template <auto Body>
u32 count_after(void (*pass)(ir::Kernel&), ir::Opcode code, const Dims& strides = {64, 1}) {
  ir::Kernel kernel = traced<Body>(strides);
  normalize(kernel);
  opt::simplify(kernel);
  opt::merge_common_values(kernel);
  opt::remove_dead_code(kernel);
  predicate_maps(kernel);
  pass(kernel);
  u32 count = 0;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    count += op.code == code && (code == ir::Opcode::loop || op.results.empty()) ? 1U : 0U;
  });
  return count;
}

enum class Nest : u8 { perfect, triangular, with_stores };

template <Nest Kind>
void nest(View<const f32, 2> in, Matrix out) {
  Block<f32> sum(16, 16);
  for (U32 i : range(in.shape(0))) {
    for (U32 j : range(3)) {
      for (U32 k : range(0, Kind == Nest::triangular ? i + j : in.shape(1), 16)) {
        sum += dot(load(in, {i, k}, {16, 16}), load(in, {k, j}, {16, 16}));
        if (Kind == Nest::with_stores) store(out, {16, k}, sum);
      }
    }
  }
  store(out, {0, 0}, sum);
}

TEST_CASE("loops of products are joined unless they differ in length, or store") {
  CHECK(count_after<nest<Nest::perfect>>(join_loops, ir::Opcode::loop) == 1);
  CHECK(count_after<nest<Nest::triangular>>(join_loops, ir::Opcode::loop) == 2);
  CHECK(count_after<nest<Nest::with_stores>>(join_loops, ir::Opcode::loop) == 3);
}

template <u32 Gap>
void three_stores(Matrix first, Matrix second) {
  const U32 row = 16 * cube_pos();
  const Block<f32> x = cast<f32>(row_numbers(16) + column_numbers(16));
  store(first, {row, 0}, x);
  store(second, {row, 0}, x * x);
  store(first, {row + Gap, 0}, -x);
}

void two_transposes(View<const f32, 2> in, Matrix out) {
  for (const u32 row : {0U, 16U}) store(out, {row, 0}, transpose(load(in, {0, row}, {16, 16})));
}

TEST_CASE("stores are merged unless they may write the same element, or each needs a tile") {
  const ir::Opcode map = ir::opcode(ir::CoreOp::block_map);
  CHECK(count_after<three_stores<16>>(merge_stores, map) == 1);
  CHECK(count_after<three_stores<15>>(merge_stores, map) == 2);
  CHECK(count_after<three_stores<16>>(merge_stores, map, {4, 1}) == 2);
  CHECK(count_after<two_transposes>(merge_stores, map) == 2);
}

template <u32 Rows>
void halved_column(View<const f32, 2> in, Matrix out) {
  Block<f32> column(Rows, 1, in[{0, 0}]);
  for (U32 step : range(in.shape(0))) column = column / 2 + cast<f32>(step);
  store(out, {0, 0}, column);
}

// Attention has dozens of these, and past a size a CPU's kernel is hardly optimised.
TEST_CASE("a CPU's code for a block of one column does not grow with its rows") {
  const auto accesses_in = [](ir::Kernel kernel) {
    lower::Target cpu{
        "test", {16, 64, 64, 1 << 20, 1024, 256}, [](const cubist_op_query&) { return true; }};
    cpu.has_serial_planes = true;
    schedule_and_lower(kernel, cpu, {[](const std::string&) {}});
    u32 count = 0;
    ir::walk(kernel.body, [&](const ir::Op& op) { count += is_access(op.code) ? 1U : 0U; });
    return count;
  };
  CHECK(accesses_in(traced<halved_column<256>>()) == accesses_in(traced<halved_column<32>>()));
}

}  // namespace
}  // namespace cubist::schedule
