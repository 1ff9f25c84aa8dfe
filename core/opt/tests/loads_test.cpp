// The passes that drop loads, or move them.
#include "ir/tests/text_check.hpp"
#include "opt/passes.hpp"

#include <fmt/format.h>

namespace cubist::opt {
namespace {

using namespace testing;

/// Roots 0 and 1 may overlap, and root 2 overlaps neither. Root 3 is shared.
std::string with_roots(const std::string& body) {
  return R"(root 1: global align=4 offset=8
    root 2: global align=4 offset=16 unaliased
    root 3: shared size=256 align=4
    {
      %u: u32 = unit_id
      %c: bool = lt %u, %u
    )" + body +
         "\n}";
}

void check_change(void (*pass)(ir::Kernel&), const std::string& before, const std::string& after) {
  check_pass(pass, with_roots(before), with_roots(after));
}

void check_no_change(void (*pass)(ir::Kernel&), const std::string& body) {
  check_change(pass, body, body);
}

TEST_CASE("reuse_loads looks past a store to another buffer, and into a branch") {
  const std::string start = "%x: u32 = load %u root=0 align=4\nstore %u, %x root=2 align=4\n";
  check_change(reuse_loads, start + R"(if %c {
      %y: u32 = load %u root=0 align=4
      store %u, %y root=1 align=4
    })",
               start + "if %c {\nstore %u, %x root=1 align=4\n}");
}

TEST_CASE("reuse_loads gives what was stored, or 0 where the guard failed") {
  const std::string start = "store_if %u, %u, %c root=0 align=4\n";
  check_change(reuse_loads,
               start + "%x: u32 = load_if %u, %c root=0 align=4\nstore %u, %x root=2 align=4",
               start + "%z: u32 = constant 0\n%x: u32 = select %c, %u, %z\n" +
                   "store %u, %x root=2 align=4");
}

TEST_CASE("reuse_loads keeps a load that may see another value") {
  const std::string first = "%x: u32 = load %u root=0 align=4\n";
  const std::string second = "%y: u32 = load %u root=0 align=4\n";
  for (const char* between : {"store %x, %u root=0 align=4\n", "store %u, %u root=1 align=4\n",
                              "sync_cube\n", "if %c {\nstore %x, %u root=0 align=4\n}\n"}) {
    check_no_change(reuse_loads, fmt::format("{}{}{}", first, between, second));
  }
  check_no_change(reuse_loads,
                  first + "loop {\n" + second + "break_if %c\nstore %y, %u root=0 align=4\n}");
  check_no_change(reuse_loads, first + "%y: u32 = load_if %u, %c root=0 align=4");
  check_no_change(reuse_loads, first + "%y: f32 = load %u root=0 align=4");
}

TEST_CASE("start_loads_early passes a division, and a store to another buffer") {
  const std::string first = "%x: f32 = load %u root=0 align=4\n";
  const std::string late = "%q: f32 = fdiv %x, %x\nstore %u, %q root=2 align=4\n";
  const std::string early = "%i: u32 = add %u, %u\n%y: f32 = load %i root=1 align=4\n";
  check_change(start_loads_early, first + late + early, first + early + late);
}

TEST_CASE("start_loads_early passes a branch, unless the load depends on what that does") {
  const auto branch = [](const std::string& inner) {
    return "%r: u32 = if %c {\n" + inner + "\nyield %u\n} else {\nyield %u\n}\n";
  };
  const std::string load = "%y: u32 = load %u root=0 align=4\n";
  const std::string harmless = branch("store %u, %u root=2 align=4");
  check_change(start_loads_early, harmless + load, load + harmless);
  check_no_change(start_loads_early, harmless + "%y: u32 = load %r root=0 align=4");
  check_no_change(start_loads_early, branch("store %u, %u root=1 align=4") + load);
  check_no_change(start_loads_early, branch("sync_cube") + load);
}

TEST_CASE("start_loads_early keeps the order of vectors, and of a pipeline through shared memory") {
  check_no_change(start_loads_early,
                  "store %u, %u root=0 align=4\n%y: u32x2 = load %u root=2 align=4");
  check_no_change(start_loads_early,
                  "store %u, %u root=3 align=4\n%y: u32 = load %u root=2 align=4");
}

TEST_CASE("start_loads_early leaves a load behind what it depends on") {
  const std::string load = "%y: u32 = load %u root=0 align=4";
  check_no_change(start_loads_early, "store %u, %u root=1 align=4\n" + load);
  check_no_change(start_loads_early, "store %u, %u root=2 align=4\nsync_cube\n" + load);
  check_no_change(start_loads_early, R"(%x: f32 = load %u root=2 align=4
    %root: f32 = sqrt %x
    %i: u32 = bitcast %root
    %y: u32 = load %i root=0 align=4)");
}

}  // namespace
}  // namespace cubist::opt
