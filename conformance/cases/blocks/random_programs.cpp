// Random programs on blocks must give the same numbers on the device as on `reference`, which runs
// each op on blocks whole.
#include "harness/harness.hpp"
#include "random/blocks.hpp"
#include "runtime/plugins/registry.hpp"

namespace cubist::conformance::random {
namespace {

const runtime::Mask& mask() { return Config::standard().registry().settings.mask; }

/// To compare `reference` with itself says something only if it schedules the blocks, and it does
/// that once any op is masked.
Device subject() {
  const bool is_oracle =
      device().info().id == "reference:0" && !mask().is_all && mask().ops.empty();
  return is_oracle ? Device::open("reference:0", Config::parse(R"({"lower": ["erf"]})")) : device();
}

/// Returns whether the program's blocks fit the device. If not, the error must say so.
bool check_program(const Device& oracle, u32 seed) {
  CAPTURE(seed);
  std::vector<f32> found;
  try {
    found = run_block_program(subject(), seed);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    testing::check_contains(error.what(), {"use smaller blocks"});
    return false;
  }
  // The sign of a zero depends on the order of a sum, which is up to the device.
  for (f32& value : found) value += 0.0f;
  const std::vector<f32> expected = run_block_program(oracle, seed);
  REQUIRE(found.size() == expected.size());
  check_each(found, [&](u32 i) { return expected[i] + 0.0f; });
  return true;
}

TEST_CASE("random programs on blocks", "[random][blocks]") {
  const Device oracle = Device::open("reference:0", Config::parse(R"({"lower": []})"));
  // Compiling takes the time, so each of the suite's modes has seeds of its own.
  const u32 count = testing::is_full() ? 60 : 3;
  const u32 first = count * (mask().is_all ? 1 : mask().ops.empty() ? 0 : 2);
  // Every third program has only small blocks. Software drivers, which have narrow planes, take
  // long to compile the others.
  const u32 left_out = limits().plane_dim == 8 && !testing::is_full() ? 2 : 0;
  u32 fitting = 0;
  for (u32 seed = first + left_out; seed < first + count; ++seed)
    fitting += check_program(oracle, seed) ? 1 : 0;
  CHECK(fitting >= count / 3);
}

}  // namespace
}  // namespace cubist::conformance::random
