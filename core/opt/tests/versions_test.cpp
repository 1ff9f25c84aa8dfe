// The passes that add a quicker copy of some code. That it computes the same is for the suite.
#include "ir/tests/text_check.hpp"
#include "ir/uniformity.hpp"
#include "opt/passes.hpp"

#include <fmt/format.h>

namespace cubist::opt {
namespace {

using namespace testing;
using ir::Opcode;

/// Root 1 is an input and root 2 an output, and `%length` is the length of both.
ir::Kernel kernel_with(const std::string& body, const std::string& promise = " unaliased") {
  ir::Kernel kernel = kernel_of("root 1: global align=4 offset=8 read_only" + promise +
                                "\nroot 2: global align=4 offset=16" + promise + R"(
    {
      %length: u32 = argument offset=24
      %n: u32 = argument offset=28
      %zero: u32 = constant 0
      %one: u32 = constant 1
      %size: u32 = constant 64
      %cube: u32 = cube_id axis=0
      %unit: u32 = unit_pos axis=0
      %first: u32 = mul %cube, %size
      %own: u32 = add %first, %unit
    )" + body + "\n}");
  kernel.plane_dim = 8;
  optimize(kernel);
  return kernel;
}

/// out[own] += in[index], for each k below n.
std::string sum_over(const std::string& index) {
  return R"(loop %zero (%k: u32) {
      %done: bool = le %n, %k
      break_if %done
      %next: u32 = add %k, %one
      )" +
         index + R"(
      %is_in: bool = lt %i, %length
      %x: u32 = load_if %i, %is_in root=1 stride=4 align=4
      %is_out: bool = lt %own, %length
      %old: u32 = load_if %own, %is_out root=2 stride=4 align=4
      %sum: u32 = add %old, %x
      store_if %own, %sum, %is_out root=2 stride=4 align=4
      yield %next
    })";
}

std::string down_column() { return sum_over("%row: u32 = mul %k, %n\n%i: u32 = add %row, %own"); }

/// How many such ops each loop has, in program order.
std::vector<std::ptrdiff_t> in_loops(const ir::Kernel& kernel, Opcode code) {
  ir::verify(kernel);
  std::vector<std::ptrdiff_t> counts;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    if (op.code == Opcode::loop)
      counts.push_back(std::ranges::count(op.regions[0].ops, code, &ir::Op::code));
  });
  return counts;
}

using Counts = std::vector<std::ptrdiff_t>;

TEST_CASE(
    "version_loops unrolls a copy that has no checks, one product, and its sum in a register") {
  ir::Kernel kernel = kernel_with(down_column());
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::load) == Counts{8, 4, 3, 0});
  CHECK(in_loops(kernel, Opcode::load_if) == Counts{0, 0, 0, 2});
  CHECK(in_loops(kernel, Opcode::mul) == Counts{1, 1, 1, 1});
  CHECK(in_loops(kernel, Opcode::store) == Counts{0, 0, 0, 0});
}

TEST_CASE("version_loops leaves a sum in memory that may overlap the input") {
  ir::Kernel kernel = kernel_with(down_column(), "");
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::store) == Counts{8, 4, 3, 0});
}

TEST_CASE("version_loops keeps the check of an index that is loaded") {
  ir::Kernel kernel = kernel_with(sum_over("%i: u32 = load %k root=0 stride=4 align=4"));
  version_loops(kernel, Planes::parallel);
  // The second copy is for indices that are aligned.
  CHECK(in_loops(kernel, Opcode::load_if) == Counts{8, 8, 4, 3, 2});
}

TEST_CASE("version_loops adds an aligned copy for a walk along a row") {
  ir::Kernel kernel = kernel_with(sum_over("%row: u32 = mul %own, %n\n%i: u32 = add %row, %k"));
  version_loops(kernel, Planes::parallel);
  std::vector<u64> alignments;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    if (op.code == Opcode::load && alignments.size() < 9) alignments.push_back(op.align());
  });
  CHECK(alignments == std::vector<u64>{16, 4, 8, 4, 16, 4, 8, 4, 4});
}

TEST_CASE("version_loops gives serial planes a count that their whole cube shares") {
  ir::Kernel kernel = kernel_with(down_column());
  version_loops(kernel, Planes::serial);
  CHECK(count_ops(kernel, Opcode::if_) == 0);
  CHECK(in_loops(kernel, Opcode::load) == Counts{4, 1, 0});
}

TEST_CASE("version_loops tests a loop's accesses only if it is long enough for a group") {
  ir::Kernel kernel = kernel_with(down_column());
  version_loops(kernel, Planes::parallel);
  const auto is_long = std::ranges::find(kernel.body.ops, Opcode::if_, &ir::Op::code);
  REQUIRE(is_long != kernel.body.ops.end());
  CHECK(std::ranges::count(kernel.body.ops, Opcode::mul_hi, &ir::Op::code) == 0);
  CHECK(std::ranges::count(is_long->regions[0].ops, Opcode::mul_hi, &ir::Op::code) == 1);
}

TEST_CASE("version_loops leaves a search as it is, where planes are parallel") {
  ir::Kernel kernel = kernel_with(sum_over(R"(%i: u32 = load %k root=0 stride=4 align=4
    %is_found: bool = eq %i, %own
    break_if %is_found)"));
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::load) == Counts{1});
}

/// Stores k at own + k, where that is below a width. `start` begins the loop.
ir::Kernel window(const std::string& start) {
  return kernel_with(start + R"( (%k: u32) {
      %done: bool = le %n, %k
      break_if %done
      %next: u32 = add %k, %one
      %i: u32 = add %own, %k
      %width: u32 = argument offset=32
      %is_inside: bool = lt %i, %width
      if %is_inside {
        %is_out: bool = lt %i, %length
        store_if %i, %k, %is_out root=2 stride=4 align=4
      }
      yield %next
    })");
}

TEST_CASE("version_loops gives a window a copy for the cubes that lie away from its edges") {
  ir::Kernel kernel = window("loop %zero");
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::store) == Counts{4, 1, 0, 0, 0});
  CHECK(in_loops(kernel, Opcode::if_) == Counts{0, 0, 4, 3, 1});
}

TEST_CASE("version_loops takes no loop for a window that has a hint, or a count for each unit") {
  for (const char* start : {"loop %zero unroll=4", "loop %unit"}) {
    CAPTURE(start);
    ir::Kernel kernel = window(start);
    version_loops(kernel, Planes::parallel);
    CHECK(in_loops(kernel, Opcode::if_) == Counts{4, 1});
  }
}

TEST_CASE("version_loops has shorter groups where an iteration has many loads") {
  std::string index = "%i0: u32 = add %own, %k\n";
  for (int step = 0; step < 5; ++step) {
    index += fmt::format("%i{}: u32 = load %i{} root=1 stride=4 align=4\n", step + 1, step);
  }
  ir::Kernel kernel = kernel_with(sum_over(index + "%i: u32 = add %i5, %k"));
  version_loops(kernel, Planes::parallel);
  CHECK(std::ranges::max(in_loops(kernel, Opcode::load)) == 10);  // two iterations
}

TEST_CASE("version_loops leaves no loop for a remainder that a constant count lacks") {
  ir::Kernel kernel = kernel_with(R"(%count: u32 = constant 40
    loop %zero (%k: u32) {
      %done: bool = le %count, %k
      break_if %done
      %next: u32 = add %k, %one
      %row: u32 = mul %k, %n
      store %row, %k root=2 stride=4 align=4
      yield %next
    })");
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::store) == Counts{8});
}

TEST_CASE("version_loops takes a signed step to rise, and then drops all exits but one") {
  // As a range traces it.
  ir::Kernel kernel = kernel_with(R"(%step: i32 = argument offset=32
    %end: i32 = convert %n
    %begin: i32 = convert %own
    %nought: i32 = constant 0
    %highest: i32 = constant 2147483647
    %rises: bool = lt %nought, %step
    %yes: bool = constant true
    loop %begin, %yes (%k: i32, %is_whole: bool) {
      %is_below: bool = lt %k, %end
      %is_inside: bool = and %rises, %is_below
      %goes_on: bool = and %is_inside, %is_whole
      %done: bool = not %goes_on
      break_if %done
      %next: i32 = add %k, %step
      %last: i32 = sub %highest, %step
      %is_past: bool = lt %last, %k
      %wraps: bool = and %rises, %is_past
      %stays_whole: bool = not %wraps
      %i: u32 = convert %k
      %is_out: bool = lt %i, %length
      store_if %i, %n, %is_out root=2 stride=4 align=4
      yield %next, %stays_whole
    })");
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::store) == Counts{8, 4, 0});
  CHECK(in_loops(kernel, Opcode::break_if) == Counts{1, 1, 1});
}

/// The units share out the first n elements of a shared array of so many.
ir::Kernel sharing_out(u32 elements, const std::string& value) {
  ir::Kernel kernel = kernel_with(fmt::format(R"(%elements: u32 = constant {}
    loop %unit (%k: u32) {{
      %done: bool = le %n, %k
      break_if %done
      %next: u32 = add %k, %size
      %is_in: bool = lt %k, %elements
      %i: u32 = load_if %k, %is_in root=1 stride=4 align=4
      {}
      store %k, %x root=2 stride=4 align=4
      yield %next
    }})",
                                              elements, value));
  kernel.roots[1] = {.space = ir::Space::shared, .size = u64{4} * elements, .align = 4};
  return kernel;
}

TEST_CASE("version_short_loops drops the checks by a test of the loop's end") {
  ir::Kernel kernel = sharing_out(500, "%x: u32 = mul %i, %k");
  version_short_loops(kernel);
  version_loops(kernel, Planes::parallel);
  CHECK(in_loops(kernel, Opcode::load) == Counts{1, 0});
  const auto choice = std::ranges::find(kernel.body.ops, Opcode::if_, &ir::Op::code);
  REQUIRE(choice != kernel.body.ops.end());
  CHECK(ir::Uniformity(kernel).of(choice->operands[0]) == CUBIST_CUBE_UNIFORM);
}

TEST_CASE("version_short_loops leaves a loop that may be long, or that loads global memory") {
  for (ir::Kernel kernel : {sharing_out(600, "%x: u32 = mul %i, %k"),
                            sharing_out(500, "%x: u32 = load %i root=0 stride=4 align=4")}) {
    version_short_loops(kernel);
    CHECK(in_loops(kernel, Opcode::load_if) == Counts{1});
  }
}

TEST_CASE("version_cubes decides the check of a position that is halved, with a sign or without") {
  for (const char* type : {"u32", "i32"}) {
    CAPTURE(type);
    ir::Kernel kernel = kernel_with(fmt::format(R"(%position: {0} = bitcast %own
      %two: {0} = constant 2
      %half: {0} = div %position, %two
      %i: u32 = bitcast %half
      %is_out: bool = lt %i, %length
      store_if %i, %n, %is_out root=2 stride=4 align=4)",
                                                type));
    version_cubes(kernel, 1024);
    const auto interior = std::ranges::find(kernel.body.ops, Opcode::if_, &ir::Op::code);
    REQUIRE(interior != kernel.body.ops.end());
    const std::vector<ir::Op>& ops = interior->regions[0].ops;
    CHECK(ops.back().code == Opcode::store);
    CHECK(std::ranges::count(ops, Opcode::div, &ir::Op::code) == 0);
  }
}

TEST_CASE("version_cubes expects no sign of a number that is not an index") {
  ir::Kernel kernel = kernel_with(R"(%from_centre: u32 = sub %own, %n
    %distance: i32 = bitcast %from_centre
    %two: i32 = constant 2
    %half: i32 = div %distance, %two
    %is_out: bool = lt %own, %length
    store_if %own, %half, %is_out root=2 stride=4 align=4)");
  version_cubes(kernel, 1024);
  CHECK(count_ops(kernel, Opcode::div) == 2);
}

TEST_CASE("version_cubes decides the edges, the clamps and the checks") {
  ir::Kernel kernel = kernel_with(R"(%is_inside: bool = lt %own, %n
    if %is_inside {
      %after: u32 = add %own, %one
      %i: u32 = min %after, %n
      %is_in: bool = lt %i, %length
      %x: u32 = load_if %i, %is_in root=1 stride=4 align=4
      %is_out: bool = lt %own, %length
      store_if %own, %x, %is_out root=2 stride=4 align=4
    })");
  version_cubes(kernel, 1024);
  ir::verify(kernel);
  const auto interior = std::ranges::find(kernel.body.ops, Opcode::if_, &ir::Op::code);
  REQUIRE(interior != kernel.body.ops.end());
  std::vector<Opcode> codes;
  for (const ir::Op& op : interior->regions[0].ops) codes.push_back(op.code);
  CHECK(codes == std::vector{Opcode::add, Opcode::add, Opcode::load, Opcode::store});
  CHECK(interior[1].code == Opcode::terminate_if);
}

TEST_CASE("version_cubes takes a position plus a remainder for a position") {
  ir::Kernel kernel = kernel_with(R"(%colour: u32 = and %unit, %one
    %i: u32 = add %own, %colour
    %is_inside: bool = lt %i, %n
    if %is_inside {
      %is_out: bool = lt %i, %length
      store_if %i, %n, %is_out root=2 stride=4 align=4
    })");
  version_cubes(kernel, 1024);
  CHECK(count_ops(kernel, Opcode::store) == 1);
}

TEST_CASE("version_cubes gives planes a copy too, where a position is split into rows") {
  ir::Kernel kernel = kernel_with(R"(%row: u32 = div %own, %n
    %is_below_top: bool = lt %zero, %row
    if %is_below_top {
      %above: u32 = sub %own, %n
      %is_out: bool = lt %above, %length
      store_if %above, %row, %is_out root=2 stride=4 align=4
    })");
  version_cubes(kernel, 1024);
  ir::verify(kernel);
  const ir::Uniformity uniformity(kernel);
  std::vector<cubist_uniformity> rows;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    if (op.code == Opcode::store) rows.push_back(uniformity.of(op.operands[1]));
  });
  CHECK(rows == std::vector{CUBIST_CUBE_UNIFORM, CUBIST_PLANE_UNIFORM});
}

TEST_CASE("split_exits gives each part of a loop's condition an exit") {
  const std::string start = "{\n%u: u32 = unit_id\n%a: bool = lt %u, %u\nloop {\n";
  const std::string second = "%x: u32 = load %u root=0 align=4\n%b: bool = lt %x, %u\n";
  const std::string third = "%y: u32 = load %u root=0 align=4\n%c: bool = lt %y, %u\n";
  check_pass(split_exits,
             start + "%ab: bool = if %a {\n" + second + "yield %b\n} else {\nyield %a\n}\n" +
                 "%abc: bool = if %ab {\n" + third + "yield %c\n} else {\nyield %ab\n}\n" +
                 "%done: bool = not %abc\nbreak_if %done\n}\n}",
             start + "%not_a: bool = not %a\nbreak_if %not_a\n" + second +
                 "%not_b: bool = not %b\nbreak_if %not_b\n" + third +
                 "%done: bool = not %c\nbreak_if %done\n}\n}");
}

TEST_CASE("predicate_loads makes a guard of a short branch") {
  const std::string start = "{\n%u: u32 = unit_id\n%c: bool = lt %u, %u\n%d: bool = le %u, %u\n";
  check_pass([](ir::Kernel& kernel) { predicate_loads(kernel, Planes::parallel); },
             start + R"(if %c {
      %x: u32 = load_if %u, %d root=0 align=4
      store %u, %x root=0 offset=4 align=4
    }
    sync_cube
  })",
             start + R"(%both: bool = and %c, %d
    %x: u32 = load_if %u, %both root=0 align=4
    store_if %u, %x, %c root=0 offset=4 align=4
    %unused: bool = not %c
    sync_cube
  })");
}

TEST_CASE("predicate_loads makes guards of a swap, and keeps the branch around it") {
  ir::Kernel kernel = kernel_with(R"(%other: u32 = xor %unit, %n
    %is_first: bool = lt %unit, %other
    if %is_first {
      %is_in: bool = lt %other, %size
      %x: u32 = load_if %other, %is_in root=2 stride=4 align=4
      %is_less: bool = lt %x, %n
      if %is_less {
        store_if %other, %n, %is_in root=2 stride=4 align=4
      }
    }
    sync_cube)");
  kernel.roots[2] = {.space = ir::Space::shared, .size = 256, .align = 4};
  predicate_loads(kernel, Planes::parallel);
  CHECK(count_ops(kernel, Opcode::if_) == 1);
}

TEST_CASE("predicate_loads takes from serial planes only a branch on loaded data") {
  const auto branches_left = [](const std::string& tested) {
    ir::Kernel kernel = kernel_with(tested + R"(
      %c: bool = lt %tested, %n
      %x: u32 = if %c {
        %loaded: u32 = load %unit root=1 stride=4 align=4
        yield %loaded
      } else {
        yield %zero
      }
      store %own, %x root=2 stride=4 align=4)");
    predicate_loads(kernel, Planes::serial);
    return count_ops(kernel, Opcode::if_);
  };
  CHECK(branches_left("%tested: u32 = load %own root=1 stride=4 align=4") == 0);
  CHECK(branches_left("%tested: u32 = add %own, %one") == 1);
}

TEST_CASE("gather_offsets adds an index's constants last") {
  const std::string start =
      "{\n%u: u32 = unit_id\n%n: u32 = argument offset=8\n%two: u32 = constant 2\n";
  check_pass(gather_offsets, start + R"(%a: u32 = add %u, %two
    %b: u32 = mul %a, %two
    %i: u32 = add %b, %n
    store %i, %n root=0 align=4
  })",
             start + R"(%b: u32 = mul %u, %two
    %rest: u32 = add %b, %n
    %four: u32 = constant 4
    %i: u32 = add %rest, %four
    store %i, %n root=0 align=4
  })");
}

TEST_CASE("compare_extremes needs an operand that is never a NaN") {
  const std::string start =
      "{\n%u: u32 = unit_id\n%x: f32 = argument offset=8\n%low: f32 = constant -inf\n";
  check_pass(compare_extremes, start + R"(%a: f32 = max %x, %low
    %b: f32 = max %x, %x
  })",
             start + R"(%wins: bool = lt %low, %x
    %a: f32 = select %wins, %x, %low
    %b: f32 = max %x, %x
  })");
}

}  // namespace
}  // namespace cubist::opt
