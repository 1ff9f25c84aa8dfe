#include "common/choice.hpp"

#include "common/trials.hpp"

#include <algorithm>

namespace cubist::kernels {
namespace {

thread_local bool is_choosing = false;

}  // namespace

Machine::Machine(const AnyTensorBuffer& tensor) : device(tensor.device()) {}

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

Choice::Choice(const Machine& machine, u64 bytes)
    : device_(machine.device),
      is_in_candidate_(std::exchange(is_choosing, true)),
      is_tuned_(!is_in_candidate_ && is_worth_trials(bytes)) {}

Choice::~Choice() { is_choosing = is_in_candidate_; }

void Choice::add(Candidate candidate) {
  if (std::ranges::count(candidates_, candidate.name, &Candidate::name) != 0) return;
  candidates_.push_back(std::move(candidate));
}

void Choice::tune(std::string_view name, const std::vector<u64>& key) const {
  run_fastest(device_, name, key, candidates_);
}

}  // namespace cubist::kernels
