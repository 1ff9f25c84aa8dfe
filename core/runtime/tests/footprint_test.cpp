#include "runtime/memory/footprint.hpp"

#include "testing.hpp"

#include <algorithm>
#include <random>
#include <set>

namespace cubist::runtime {
namespace {

struct Sample {
  Footprint footprint;
  std::set<u64> bytes;
};

Sample random_sample(std::mt19937& random) {
  Spacing spacing{{}, u64{1} << random() % 3};
  const u64 offset = random() % 60;
  std::set<u64> bytes;
  while (bytes.size() < spacing.element_bytes) bytes.insert(offset + bytes.size());
  for (u64 axis = random() % 4; axis-- > 0;) {
    const u64 length = 2 + random() % 3, stride = random() % 24;
    spacing.runs.lengths.push_back(length);
    spacing.runs.strides.push_back(stride);
    for (const u64 byte : std::set(bytes)) {
      for (u64 i = 1; i < length; ++i) bytes.insert(byte + i * stride * spacing.element_bytes);
    }
  }
  return {Footprint(offset, *bytes.rbegin() + 1 - offset, &spacing), bytes};
}

TEST_CASE("footprints overlap just where they share a byte") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  int wrong = 0;
  for (int i = 0; i < 3000; ++i) {
    const Sample a = random_sample(random), b = random_sample(random);
    const bool share =
        std::ranges::any_of(a.bytes, [&](u64 byte) { return b.bytes.contains(byte); });
    wrong += a.footprint.overlaps(b.footprint) != share ? 1 : 0;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace cubist::runtime
