#include "harness/harness.hpp"

#include <algorithm>

namespace cubist::conformance {

using cubist::detail::Bytes;

Device device() {
  static const Device selected = Device::select();
  return selected;
}

bool has_type(ElementType type) {
  if (type != ElementType::f64 || limits().has(Feature::float64)) return true;
  check_error(ErrorCode::unsupported, {"f64"}, [] {
    device().launch([](Slice<f64> x) { x[0] += 1; }, units(1), device().zeros<f64>(1));
  });
  return false;
}

void require_type(ElementType type) {
  if (!has_type(type)) testing::skip("the device lacks f64");
}

void poison(const Bytes& bytes) {
  bytes.fill(std::vector<u8>(bytes.lane_size, poison_byte).data());
}

void check_guards(const Bytes& whole, const Bytes& inside) {
  const auto is_intact = [](const Bytes& guard) {
    std::vector<u8> bytes(guard.size());
    guard.read(bytes.data(), guard.scalars());
    return std::ranges::all_of(bytes, [](u8 byte) { return byte == poison_byte; });
  };
  const u64 begin = (inside.offset - whole.offset) / whole.lane_size,
            end = begin + inside.scalars();
  const bool is_intact_before = is_intact(whole.slice(0, begin));
  const bool is_intact_after = is_intact(whole.slice(end, whole.count - end));
  CHECK(is_intact_before);
  CHECK(is_intact_after);
}

}  // namespace cubist::conformance
