#include "global_order.hpp"

#include "ir/export.hpp"
#include "ir/text.hpp"
#include "testing.hpp"

namespace cubist::spirv {
namespace {

/// A letter for each barrier: `g` if it orders global memory, else `s`. Root 1 never changes.
std::string barriers_of(const std::string& body) {
  const ir::Kernel kernel = ir::parse(R"(cubist-ir 1
    kernel "barriers" cube=16,1,1 plane=16 arguments=48
    root 0: global align=4 offset=32
    root 1: global align=4 offset=40 read_only unaliased
    {
      %u: u32 = unit_id
      %n: u32 = argument offset=0
      %c: bool = lt %n, %n
    )" + body + "\n}");
  const ir::Export exported(kernel, false);
  const sdk::Reader reader(*exported.get());
  const auto global = find_global_barriers(reader);
  std::string letters;
  sdk::walk(reader.body(), [&](const sdk::Op& op) {
    if (sdk::code(op) == sdk::Opcode::sync_cube || sdk::code(op) == sdk::Opcode::sync_plane)
      letters += global.contains(&op) ? 'g' : 's';
  });
  return letters;
}

TEST_CASE("only the first barrier between two global accesses orders them") {
  const std::string store = "store %u, %u root=0 align=4\n", sync = "sync_cube\n";
  CHECK(barriers_of(sync + store + sync + sync + store + sync) == "sgss");
  CHECK(barriers_of("%x: u32 = load %u root=1 align=4\n" + sync + store) == "s");
  CHECK(barriers_of(store + "sync_plane\n" + sync + sync + store) == "ggs");
  CHECK(barriers_of(store + "if %c {\n" + sync + "}\n" + sync + sync + store) == "ggs");
  CHECK(barriers_of("loop {\n" + sync + sync + "break_if %c\n" + store + "}") == "gs");
  CHECK(barriers_of("loop {\n" + store + "break_if %c\n" + sync + "}\n" + sync + store) == "gg");
}

}  // namespace
}  // namespace cubist::spirv
