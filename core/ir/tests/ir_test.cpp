#include "ir/export.hpp"
#include "ir/fingerprint.hpp"
#include "ir/tests/text_check.hpp"
#include "ir/uniformity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace cubist::ir {
namespace {

using namespace testing;

TEST_CASE("text prints as it was parsed, and each part of it is in the fingerprint") {
  const std::string text = R"(cubist-ir 1
kernel "a \22name\22\0a" cube=4,2,1 plane=8 arguments=24
root 0: global align=16 offset=8 read_only unaliased
root 1: constant size=2 align=2 data="00ff"
variable 0: f32x4
{
  %0: u32 = unit_pos axis=0 at "a.cpp":1
  %1: bool = constant true at "a.cpp":2
  %2: i8 = constant -128 at "b \5c.cpp":3
  %3: f32 = constant -0 at "a.cpp":4
  %4: f64 = constant 0x7ff8000000000001 at "a.cpp":5
  %5: f32 = constant 1e-45 at "a.cpp":6
  %6: f32x4 = load_if %0, %1 root=0 stride=16 align=16 at "a.cpp":7
  set %6 variable=0 at "a.cpp":8
  %7: f32 = loop %3 at "a.cpp":9 (%8: f32) {
    %9: f32 = if %1 at "a.cpp":10 {
      %10: f32 = add %8, %5 strict at "a.cpp":11
      yield %10
    } else {
      yield %8
    }
    break_if %1, %9 at "a.cpp":12
    yield %9
  }
}
)";
  CHECK(print(parse(text)) == text);

  const std::string original = fingerprint(parse(text));
  CHECK(fingerprint(parse(text)) == original);
  for (const auto& [from, to] : {std::pair("\\22name", "\\22mane"),
                                 {"4,2,1", "2,4,1"},
                                 {" unaliased", ""},
                                 {"00ff", "ff00"},
                                 {"axis=0", "axis=1"},
                                 {"constant -0", "constant 0"},
                                 {"%8, %5 strict", "%5, %8 strict"},
                                 {" strict", ""},
                                 {"yield %10", "yield %8"},
                                 {"\"a.cpp\":2", "\"b.cpp\":2"},
                                 {"\"a.cpp\":2", "\"a.cpp\":3"}}) {
    INFO(to);
    std::string changed = text;
    changed.replace(text.find(from), std::strlen(from), to);
    CHECK(fingerprint(parse(changed)) != original);
  }
}

TEST_CASE("text may have comments, CRLF and a BOM") {
  const Kernel kernel = parse(
      "\xEF\xBB\xBF// note\r\ncubist-ir 1\r\n\r\nkernel \"k\" cube=2\r\n{\r\n"
      "\t%x:u32=unit_id // note\r\n}");
  CHECK(count_ops(kernel, Opcode::unit_id) == 1);
}

TEST_CASE("bad text is refused at its line") {
  const auto refuses = [](std::string_view body, std::string_view message) {
    check_error(ErrorCode::invalid_kernel, {message}, [&] {
      kernel_of("{\n%u: u32 = unit_id\n%c: bool = lt %u, %u\n" + std::string(body) + "\n}");
    });
  };
  refuses("frobnicate", "<text>:7: expected an op, but found \"frobnicate\"");
  refuses("%u: u32 = unit_id", "%u is defined twice");
  refuses("%x: u32 = add %u, %y", "expected a value that has been defined");
  refuses("%x: u31 = unit_id", "expected a type");
  refuses("%x: i8 = constant 128", "expected a constant of type i8");
  refuses("%x: u8 = constant 256", "fits its type");
  refuses("%x: f32 = add %u, %u", "<text>:7: add: it cannot take (u32, u32) and give (f32)");
  refuses("%x: u32 = add %u", "it cannot take (u32)");
  refuses("%x: u32 = add %x, %u", "before its definition");
  refuses("%x: u32 = argument offset=64", "inside the argument block");
  refuses("%x: u64 = bitcast %u", "the sizes must be equal");
  refuses("%x: u32x2 = construct %u", "one scalar for each lane");
  refuses("store %u, %u root=1 align=4", "no such root");
  refuses("store %u, %u root=0 align=2", "alignment");
  refuses("set %u variable=0", "no such variable");
  refuses("break_if %c", "outside any loop");
  refuses("if %u {}", "one bool");
  refuses("%x: u32 = if %c {\nyield %u\n}", "both regions must yield");
  refuses("if %c {\n%x: u32 = unit_id\n}\nstore %x, %x root=0 align=4", "outside its region");
  refuses("%x: u32 = loop {\nbreak_if %c\n}", "must match the loop's results");
  refuses("loop %u (%i: u32) {\ncontinue_if %c\nyield %i\n}", "use variables");
  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += "loop {\n";
  testing::check_error(ErrorCode::unsupported, {"nest deeper"},
                       [&] { parse("cubist-ir 1\nkernel \"deep\" cube=1\n{\n" + deep); });
  check_error(ErrorCode::invalid_kernel, {"version 3", "reads versions up to 2"},
              [] { parse("cubist-ir 3"); });
}

TEST_CASE("the op table is well formed, and its base set is small") {
  CHECK(std::ranges::is_sorted(sdk::all_ops, std::less_equal(), &sdk::OpInfo::code));
  CHECK(std::ranges::count(sdk::all_ops, CUBIST_SET_BASE, &sdk::OpInfo::set) <= 60);
  for (const OpInfo& op : all_ops) {
    CHECK(&info(op.code) == &op);
    const std::string_view longest = info(Opcode::tensor_im2col).attributes;
    if (sdk::is_tensor_copy(op.code)) CHECK(longest.starts_with(op.attributes));
    CHECK(is_access(op.code) == op.attributes.starts_with("root stride offset align"));
  }
}

TEST_CASE("a number that ops.def lacks is in no family") {
  for (const u32 number : {0U, 8U, 184U, 217U, 233U, u32{sdk::opcode_limit}, 65535U}) {
    const auto code = static_cast<Opcode>(number);
    CHECK(sdk::family(code) == Family::unknown);
    CHECK_FALSE((sdk::is_tile_op(code) || is_math(code) || is_access(code)));
  }
}

template <const char* name>
concept IsAttribute = requires { typename std::bool_constant<(AttributeName(name), true)>; };
constexpr char spelt[] = "stride", misspelt[] = "strides";  // NOLINT
static_assert(IsAttribute<spelt> && !IsAttribute<misspelt>);

TEST_CASE("an attribute is found by its name, wherever its op has it") {
  Op argument{.code = Opcode::argument}, atomic{.code = Opcode::atomic_add};
  argument.attribute("offset") = 8;
  atomic.attribute("offset") = 16;
  atomic.attribute("stride") = 4;
  CHECK(argument.attributes == Attributes{8});
  CHECK(atomic.attributes == Attributes{0, 4, 16});

  const cubist_op_query query{.code = CUBIST_OP_ATOMIC_ADD, .attributes = atomic.attributes.data()};
  CHECK(sdk::attribute(query, "offset") == 16);
  CHECK(sdk::attribute(Opcode::load, atomic.attributes, "stride") == 4);
}

TEST_CASE("the core's own ops are parsed, verified and printed, but never exported") {
  const auto polling = [](u32 root) {
    return kernel_of(fmt::format(R"(root 1: shared size=8 align=8
    {{
      %zero: u32 = constant 0
      barrier_poll %zero, %zero barrier_root={}
    }})",
                                 root));
  };
  Kernel kernel = polling(1);
  CHECK(kernel.body.ops.back().code == CoreOp::barrier_poll);
  CHECK(kernel.body.ops.back().family() == Family::barrier);
  CHECK(fingerprint(parse(print(kernel))) == fingerprint(kernel));
  check_error(ErrorCode::invalid_kernel, {"barrier_poll", "shared"}, [&] { polling(0); });
  kernel.plane_dim = 1;
  check_error(ErrorCode::unsupported, {"barrier_poll", "no plugin"},
              [&] { const Export exported(kernel, true); });
}

TEST_CASE("uniformity falls through a loop's parameters, and on through the next loop") {
  const Kernel kernel = kernel_of(R"({
    %cube: u32 = cube_id axis=0
    %plane: u32 = plane_id
    %first: u32 = loop %cube, %cube (%a: u32, %b: u32) {
      %stop: bool = le %cube, %cube
      break_if %stop, %a
      yield %b, %plane
    }
    %second: u32, %same: u32 = loop %cube (%c: u32) {
      %done: bool = le %cube, %cube
      break_if %done, %c, %cube
      %next: u32 = add %c, %first
      yield %next
    }
  })");
  const Uniformity uniformity(kernel);
  CHECK(uniformity.of(kernel.body.ops.back().results[0]) == CUBIST_PLANE_UNIFORM);
  CHECK(uniformity.of(kernel.body.ops.back().results[1]) == CUBIST_CUBE_UNIFORM);
}

TEST_CASE("uniformity follows data and control") {
  const Kernel kernel = kernel_of(R"({
    %cube: u32 = cube_id axis=0
    %plane: u32 = plane_id
    %unit: u32 = unit_id
    %loaded: u32 = load %plane root=0 stride=4 align=4
    %sum: u32 = plane_sum %unit
    %last: u32 = loop %cube (%i: u32) {
      %done: bool = le %unit, %i
      break_if %done, %i
      %next: u32 = add %i, %cube
      yield %next
    }
  })");
  const Uniformity uniformity(kernel);
  std::vector<int> levels;
  for (Value value = 0; value < kernel.types.size(); ++value)
    levels.push_back(uniformity.of(value));
  CHECK(levels == std::vector{2, 1, 0, 1, 1, 0, 2, 0, 2});
}

}  // namespace
}  // namespace cubist::ir
