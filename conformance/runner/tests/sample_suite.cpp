// A suite with a case for each way in which one can end.
#include "testing.hpp"

#include <cubist/cubist.hpp>

namespace cubist {
namespace {

void check_copy() {
  const Buffer<u8> from = Device::select().upload<u8>({1, 2}), to = Device::select().zeros<u8>(2);
  to.copy_from(from);
  CHECK(to.read() == std::vector<u8>{1, 2});
}

TEST_CASE("it's a copy, [of] \"bytes\"", "[copies]") { check_copy(); }

TEST_CASE("a launch", "[planes]") {
  const Buffer<u32> out = Device::select().zeros<u32>(1);
  Device::select().launch([](Slice<u32> x) { x[0] = plane_sum(x[0] + 7); }, units(1), out);
  CHECK(out.read()[0] == 7);
  testing::note_error("guess", "f32", 1.25);
  testing::note_error("guess", "f32", 0.5);
}

TEST_CASE("doubles") {
  if (!Device::select().info().capabilities.has(Feature::float64)) testing::skip("it lacks f64");
  CHECK(Device::select().upload<f64>({0.1}).read()[0] == 0.1);
}

TEST_CASE("a copy before the end", "[.][exit]") { check_copy(); }

TEST_CASE("lazy", "[.]") { testing::skip("it is too hard"); }

TEST_CASE("false excuse", "[.]") { testing::skip("it lacks f64"); }

TEST_CASE("failed before its skip", "[.]") {
  FAIL_CHECK("wrong");
  testing::skip("it lacks f64");
}

TEST_CASE("empty", "[.]") {}

TEST_CASE("only in full", "[.]") { CHECK(testing::is_full()); }

TEST_CASE("only with planes", "[.][planes]") {
  CHECK(Device::select().info().capabilities.plane_dim > 1);
}

}  // namespace
}  // namespace cubist
