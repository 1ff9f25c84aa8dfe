// What lowered kernels look like. That they compute the same is for the conformance suite.
#include "lower/lower.hpp"
#include "ir/tests/text_check.hpp"
#include "lower/stages.hpp"

#include <fmt/format.h>

namespace cubist::lower {
namespace {

using namespace testing;
using ir::Opcode;

Target target(u32 plane_dim, std::function<bool(const cubist_op_query&)> claims = nullptr) {
  if (!claims) claims = [](const cubist_op_query& /*op*/) { return false; };
  return {"test", {plane_dim, 64, 64, 1024, 1024, 256}, claims};
}

ir::Kernel lowered(std::string_view text, const Target& to) {
  ir::Kernel kernel = kernel_of(text);
  lower(kernel, to);
  return kernel;
}

TEST_CASE("a guarded load becomes a branch") {
  const std::string start = "{\n%u: u32 = unit_id\n%c: bool = lt %u, %u\n";
  check_pass([](ir::Kernel& kernel) { lower_bounds_checks(kernel, target(1)); },
             start + "%x: f32 = load_if %u, %c root=0 align=4\n}", start + R"(%x: f32 = if %c {
      %loaded: f32 = load %u root=0 align=4
      yield %loaded
    } else {
      %zero: f32 = constant 0
      yield %zero
    }
  })");
}

TEST_CASE("a long run of checked loads shares one branch") {
  const auto plain_loads_in_first_branch = [](int count) {
    std::string body = "{\n%i0: u32 = unit_id\n%length: u32 = argument offset=8\n";
    for (int k = 0; k < count; ++k) {
      body += fmt::format(R"(%c{0}: bool = lt %i{0}, %length
        %x{0}: u32 = load_if %i{0}, %c{0} root=0 align=4
        %sum{1}: u32 = add %x{0}, {2}
        %i{1}: u32 = add %i{0}, %length
        )",
                          k, k + 1, k == 0 ? "%i0" : fmt::format("%sum{}", k));
    }
    ir::Kernel kernel =
        kernel_of(body + fmt::format("store %i0, %sum{} root=0 align=4\n}}", count));
    lower_bounds_checks(kernel, target(1));
    ir::verify(kernel);
    const auto first = std::ranges::find(kernel.body.ops, ir::Opcode::if_, &ir::Op::code);
    REQUIRE(first != kernel.body.ops.end());
    return std::ranges::count(first->regions[0].ops, ir::Opcode::load, &ir::Op::code);
  };
  CHECK(plain_loads_in_first_branch(8) == 1);
  CHECK(plain_loads_in_first_branch(9) == 9);
}

TEST_CASE("no division by a constant is left, whatever its type") {
  for (const char* type : {"u8", "i16", "u32", "i32", "u64", "i64"}) {
    CAPTURE(type);
    const ir::Kernel kernel = lowered(fmt::format(R"({{
      %u: u32 = unit_id
      %real: f32 = argument offset=8
      %x: {0} = to_int %real
      %seven: {0} = constant 7
      %left: {0} = rem %x, %seven
      %word: u32 = convert %left
      store %u, %word root=0 align=4
    }})",
                                                  type),
                                      target(1));
    CHECK(count_ops(kernel, Opcode::div_unchecked) == 0);
  }
}

TEST_CASE("neighbouring loads are merged where they are aligned, and not past a store") {
  const auto widths_around = [](const std::string& factor, const std::string& between) {
    ir::Kernel kernel = kernel_of(R"(root 1: shared size=1024 align=16
    {
      %u: u32 = unit_id
      %one: u32 = constant 1
      %factor: u32 = constant )" + factor +
                                  R"(
      %i: u32 = mul %u, %factor
      %j: u32 = add %i, %one
      %a: u32 = load %j root=1 stride=4 align=4
      )" + between + R"(
      %b: u32 = load %i root=1 stride=4 align=4
    })");
    merge_accesses(kernel);
    ir::verify(kernel);
    std::vector<u32> widths;
    ir::walk(kernel.body, [&](const ir::Op& op) {
      if (op.code == Opcode::load) widths.push_back(kernel.types[op.result()].lanes);
    });
    return widths;
  };
  CHECK(widths_around("2", "store %u, %a root=0 align=4") == std::vector<u32>{2});
  CHECK(widths_around("3", "") == std::vector<u32>{1, 1});
  CHECK(widths_around("2", "store %u, %a root=1 stride=4 align=4") == std::vector<u32>{1, 1});
}

TEST_CASE("serial planes fit a cube's rows, unless the kernel can tell") {
  Target serial = target(8);
  serial.has_serial_planes = true;
  serial.plane_dims = 31;
  const auto size_for = [&](Dim3 cube, const std::string& position) {
    ir::Kernel kernel = kernel_of("{\n%u: u32 = " + position + "\nstore %u, %u root=0 align=4\n}");
    kernel.cube_dim = cube;
    lower(kernel, serial);
    return kernel.plane_dim;
  };
  CHECK(size_for({64}, "unit_pos axis=0") == 16);
  CHECK(size_for({4, 16}, "unit_pos axis=0") == 4);
  CHECK(size_for({7, 9}, "unit_pos axis=0") == 8);
  CHECK(size_for({64}, "lane_id") == 8);
}

TEST_CASE("edge cases cost nothing where constants or ranges rule them out") {
  check_pass([](ir::Kernel& kernel) { lower(kernel, target(1)); }, R"({
    %u: u32 = unit_id
    %n: u32 = argument offset=8
    %one: u32 = constant 1
    %count: u32 = shr %u, %one
    %divisor: u32 = add %u, %one
    %shifted: u32 = shl %n, %count
    %r: u32 = div %shifted, %divisor
    store %u, %r root=0 align=4
  })",
             R"({
    %u: u32 = plane_id
    %one: u32 = constant 1
    %n: u32 = argument offset=8
    %count: u32 = shr_unchecked %u, %one
    %divisor: u32 = add %u, %one
    %shifted: u32 = shl_unchecked %n, %count
    %r: u32 = div_unchecked %shifted, %divisor
    store %u, %r root=0 align=4
  })");
}

TEST_CASE("a vector access is split into the widest pieces that the target takes") {
  const Target pairs = target(1, [](const cubist_op_query& op) { return op.type.lanes == 2; });
  check_pass([&](ir::Kernel& kernel) { lower(kernel, pairs); }, R"({
    %u: u32 = plane_id
    %v: f32x4 = load %u root=0 stride=16 align=16
    store %u, %v root=0 stride=32 align=4
  })",
             R"({
    %u: u32 = plane_id
    %low: f32x2 = load %u root=0 stride=16 align=16
    %high: f32x2 = load %u root=0 stride=16 offset=8 align=8
    store %u, %low root=0 stride=32 align=4
    store %u, %high root=0 stride=32 offset=8 align=4
  })");
}

TEST_CASE("a plane sum looks for missing units only where there can be some") {
  const auto sum_after = [](const std::string& exit) {
    return lowered("{\n%u: u32 = unit_id\n%n: u32 = argument offset=8\n%c: bool = lt %n, %u\n" +
                       exit + "%s: u32 = plane_sum %u\nstore %u, %s root=0 align=4\n}",
                   target(32));
  };
  CHECK(count_ops(sum_after(""), Opcode::shuffle_unchecked) == 5);
  CHECK(count_ops(sum_after(""), Opcode::ballot) == 0);
  CHECK(count_ops(sum_after("terminate_if %c\n"), Opcode::ballot) == 1);
}

TEST_CASE("only a barrier that the target cannot run makes a kernel resumable") {
  const auto is_resumable = [](const std::string& input, const std::string& use,
                               u64 highest_arrival) {
    const Target to = target(32, [=](const cubist_op_query& op) {
      return op.code == CUBIST_OP_SYNC_CUBE && sdk::attribute(op, "arrival") <= highest_arrival;
    });
    const std::string start =
        "{\n%x: u32 = " + input + "\n%n: u32 = argument offset=8\n%c: bool = lt %x, %n\n";
    return count_ops(lowered(start + use + "\n}", to), Opcode::loop) == 1;
  };
  const std::string inside = "if %c {\nsync_cube\n}", after = "terminate_if %c\nsync_cube";
  CHECK_FALSE(is_resumable("cube_id axis=0", inside, CUBIST_ARRIVAL_ALL));
  CHECK_FALSE(is_resumable("cube_id axis=0", after, CUBIST_ARRIVAL_ALL));
  CHECK(is_resumable("unit_id", after, CUBIST_ARRIVAL_ALL));
  CHECK_FALSE(is_resumable("unit_id", after, CUBIST_ARRIVAL_SURVIVORS));
  CHECK(is_resumable("plane_id", inside, CUBIST_ARRIVAL_SURVIVORS));
  CHECK_FALSE(is_resumable("plane_id", inside, CUBIST_ARRIVAL_PLANES));
  CHECK(is_resumable("unit_id", inside, CUBIST_ARRIVAL_PLANES));
}

TEST_CASE("no region passes on a vector or a small float") {
  const Target to = target(32, [](const cubist_op_query& op) {
    return op.code != CUBIST_OP_SYNC_CUBE && op.code != CUBIST_OP_SELECT;
  });
  const std::string start =
      "{\n%u: u32 = unit_id\n%n: u32 = argument offset=8\n%c: bool = lt %u, %n\n";
  const std::string across_a_barrier = start + R"(%v: f32x4 = load %u root=0 stride=16 align=16
    %h: f16 = convert %u
    if %c {
      sync_cube
      %twice: f16 = add %h, %h
      store %u, %twice root=0 stride=2 align=2
      store %n, %v root=0 stride=16 align=16
    }
  })";
  // Its index is a constant only once the position has been lowered.
  const std::string in_an_array =
      "root 1: local size=32 align=16\n" + start + R"(%i: u32 = unit_pos axis=1
    %v: f32x4 = load %u root=0 stride=16 align=16
    if %c {
      store %i, %v root=1 stride=16 align=16
    }
    %w: f32x4 = load %i root=1 stride=16 align=16
    store %n, %w root=0 stride=16 align=16
  })";
  for (const std::string& text : {across_a_barrier, in_an_array}) {
    const ir::Kernel kernel = lowered(text, to);
    CHECK(kernel.bytes_in(ir::Space::local) == 0);
    ir::walk(kernel.body, [&](const ir::Op& op) {
      if (op.effect() != CUBIST_EFFECT_CONTROL) return;
      for (const ir::Values* values : {&op.operands, &op.results}) {
        for (const ir::Value value : *values) {
          CHECK(!kernel.types[value].is_vector());
          CHECK(!kernel.types[value].is_small_float());
        }
      }
    });
  }
}

TEST_CASE("math starts from estimates only where the target claims them and vouches for them") {
  const auto count = [](Opcode code, bool claims, bool vouches) {
    Target to = target(1, [=](const cubist_op_query& op) {
      return claims && (op.flags & CUBIST_OP_FLAG_FAST) != 0;
    });
    to.has_close_estimates = vouches;
    return count_ops(lowered(R"({
      %u: u32 = unit_id
      %x: f32 = load %u root=0 stride=4 align=4
      %power: f32 = exp %x
      %y: f32 = rsqrt %power
      store %u, %y root=0 stride=4 align=4
    })",
                             to),
                     code);
  };
  for (const bool claims : {false, true}) {
    for (const bool vouches : {false, true}) {
      CAPTURE(claims, vouches);
      CHECK((count(Opcode::exp2, claims, vouches) == 1) == (claims && vouches));
      CHECK((count(Opcode::rsqrt, claims, vouches) == 1) == (claims && vouches));
      CHECK((count(Opcode::sqrt, claims, vouches) == 0) == (claims && vouches));
    }
  }
}

TEST_CASE("what cannot be rewritten is refused") {
  check_error(ErrorCode::unsupported, {"<text>:6", "uses f64", "use f32"}, [] {
    lowered("{\n%u: u32 = unit_id\n%x: f64 = convert %u\nstore %u, %x root=0 align=8\n}",
            target(1));
  });
  check_error(ErrorCode::unsupported, {"planes of 8", "planes of 32"}, [] {
    ir::Kernel kernel = ir::parse("cubist-ir 1\nkernel \"k\" cube=8 plane=8\n{}");
    lower(kernel, target(32));
  });
}

}  // namespace
}  // namespace cubist::lower
