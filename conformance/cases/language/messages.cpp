// Printing and assertions.
#include "harness/harness.hpp"

#include <algorithm>
#include <sstream>

namespace cubist::conformance {
namespace {

/// Takes what the device prints while it exists.
class Printed {
 public:
  Printed() {
    device().on_print([this](std::string_view more) { text += more; });
  }
  ~Printed() { device().on_print({}); }
  Printed(const Printed&) = delete;
  Printed& operator=(const Printed&) = delete;

  std::string text;
};

TEST_CASE("print formats every kind of value", "[messages]") {
  const Printed printed;
  const auto kernel = [](I32 n, F32 x) {
    print("{} {:#x} {} {}|", I8(n), U64(n), I64(n) << 40, n < 0);
    println("{:.2f} {} {:>5} {}", x, F16(x), Val<e4m3>(x), cast<e2m1x2>(vec(x, -6)));
    println("{1:03} {0} {{}}", vec(x, 0, -x, 1) > 0, vec(U16(n), 7));
    println("{} {} {} {} {:s}{}", "host", -4, 0.1f, 2.5, true, '!');
    println("");
  };
  device().launch(kernel, units(1), -2, 1.5);
  device().launch([] { print("next"); }, units(1));
  device().wait();
  CHECK(printed.text ==
        "-2 0xfffffffffffffffe -2199023255552 true|1.50 1.5   1.5 [1.5, -6]\n"
        "[65534, 007] [true, false, false, true] {}\n"
        "host -4 0.1 2.5 true!\n\nnext");
}

TEST_CASE("each unit's prints keep their order, and a read shows them", "[messages]") {
  const Printed printed;
  const auto kernel = [](Slice<u32> out) {
    for (U32 k : range(absolute_pos() % 4)) println("{} {}", absolute_pos(), k);
    out[absolute_pos()] = 1;
  };
  run(units(1000), 1000, kernel);
  std::vector<u32> counts(1000);
  std::istringstream lines(printed.text);
  bool is_in_order = true;
  for (u32 unit = 0, k = 0; lines >> unit >> k;) is_in_order &= counts.at(unit)++ == k;
  CHECK(is_in_order);
  check_each(counts, [](u32 unit) { return unit % 4; });
}

TEST_CASE("a full log says so, and still has room for an assertion", "[messages]") {
  Printed printed;
  const auto kernel = [] {
    for (U64 k : range(300)) print("{1}", broadcast(k, 16), "x");
    Assert(absolute_pos() != 255, "late");
  };
  device().launch(kernel, units(256));
  check_error(ErrorCode::kernel_fault, {": late"}, [] { device().wait(); });
  CHECK(std::ranges::count(printed.text, 'x') > 60000);
  CHECK(printed.text.find("the log is full") != std::string::npos);

  printed.text.clear();
  device().launch([] { print("again"); }, units(1));
  device().wait();
  CHECK(printed.text == "again");
}

constexpr u32 assertion_line = __LINE__ + 4;
void copy_below(Slice<const u32> in, Slice<u32> out, U32 limit) {
  const U32 i = absolute_pos();
  for (U32 round : range(2)) {
    Assert(in[i] < limit, "{} is not below {}", in[i], limit);
    sync_cube();
    out[i] += round + 1;
  }
}

TEST_CASE("a failed assertion ends its unit, and the next wait throws", "[messages][barriers]") {
  const Buffer<u32> in = device().upload(counting(60)), out = device().zeros<u32>(60);
  device().launch<copy_below>(cubes(3, 20), in, out, 59);
  check_error(ErrorCode::kernel_fault,
              {fmt::format("messages.cpp:{}: kernel ", assertion_line), "copy_below",
               "in unit 19 of cube (2, 0, 0): 59 is not below 59"},
              [] { device().wait(); });
  check_each(out.read(), [](u32 i) { return i < 59 ? 3 : 0; });
  device().launch<copy_below>(cubes(3, 20), in, out, 60);
  check_each(out.read(), [](u32 i) { return i < 59 ? 6 : 3; });
}

}  // namespace
}  // namespace cubist::conformance
