#include "common/choice.hpp"

#include <algorithm>

namespace cubist::kernels {
namespace {

/// Below this, the launch itself takes most of the time.
constexpr u64 least_tuned_bytes = 4 << 20;

thread_local bool is_in_candidate = false;

/// Marks this thread as running a candidate, until the end of a scope.
struct InCandidate {
  InCandidate() { is_in_candidate = true; }
  ~InCandidate() { is_in_candidate = false; }
  InCandidate(const InCandidate&) = delete;
  InCandidate& operator=(const InCandidate&) = delete;
};

}  // namespace

Machine::Machine(const AnyTensorBuffer& tensor) : device(tensor.buffer().device()) {}

u32 Machine::largest_cube() const {
  return std::bit_floor(std::min(limits.max_cube_dim, 32 * limits.plane_dim));
}

u32 Machine::usual_cube() const { return std::min(largest_cube(), 256U); }

const MatrixShape* Machine::shape_for(ElementType a, ElementType b, ElementType sum,
                                      bool is_group) const {
  const auto found = std::ranges::find_if(limits.matrix_shapes, [&](const MatrixShape& shape) {
    return shape.a == a && shape.b == b && shape.accumulator == sum && shape.is_group == is_group;
  });
  return found != limits.matrix_shapes.end() ? &*found : nullptr;
}

void Machine::run_best(std::string_view name, const std::vector<u64>& key, u64 bytes,
                       const std::vector<Candidate>& candidates) const {
  if (is_in_candidate) return candidates[0].run();
  const InCandidate inside;
  if (bytes < least_tuned_bytes) return candidates[0].run();
  device.tune(name, key, candidates);
}

}  // namespace cubist::kernels
