#include "choice.hpp"

#include <algorithm>
#include <utility>

namespace cubist::kernels {
namespace {

/// Below this, the launch itself takes most of the time.
constexpr u64 least_tuned_bytes = 4 << 20;

struct Rehearsal {
  const DeviceInfo& info;
  std::size_t turn = 0, turns = 1;
};

thread_local Rehearsal* rehearsal = nullptr;
thread_local bool is_in_candidate = false;

/// Sets a variable until the end of a scope.
template <class T>
class Setting {
 public:
  Setting(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Setting() { variable_ = before_; }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  T& variable_;
  T before_;
};

}  // namespace

Machine::Machine(const AnyTensorBuffer& tensor)
    : device(tensor.buffer().device()),
      info(rehearsal != nullptr ? rehearsal->info : device.info()) {}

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
  const Setting inside(is_in_candidate, true);
  if (rehearsal != nullptr) {
    rehearsal->turns = std::max(rehearsal->turns, candidates.size());
    candidates[rehearsal->turn % candidates.size()].run();
  } else if (bytes < least_tuned_bytes) {
    candidates[0].run();
  } else {
    device.tune(name, key, candidates);
  }
}

void for_each_candidate(const DeviceInfo& pretended, const std::function<void()>& work) {
  Rehearsal own{pretended};
  const Setting active(rehearsal, &own);
  for (; own.turn < own.turns; ++own.turn) work();
}

}  // namespace cubist::kernels
