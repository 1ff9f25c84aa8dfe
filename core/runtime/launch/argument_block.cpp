#include "runtime/launch/argument_block.hpp"

#include "runtime/memory/tensor_runs.hpp"

namespace cubist::runtime {

// After Granlund and Montgomery, "Division by invariant integers using multiplication".
Division division_by(u64 divisor, ir::Type type) {
  const bool is_negative = type.is_signed() && type.extend(divisor & type.mask()) < 0;
  const u64 size = is_negative ? (0 - divisor) & type.mask() : divisor;
  if (size == 0) return {0, type.bits() - 1, 1};  // these shift everything out
  __extension__ using Wide = unsigned __int128;
  const u64 log = std::bit_width(size - 1), first_shift = std::min<u64>(log, 1);
  return {static_cast<u64>((((Wide{1} << log) - size) << type.bits()) / size + 1), first_shift,
          log - first_shift};
}

FieldValues::Run FieldValues::run_of(const detail::TensorBytes& tensor, u32 run) {
  const Runs runs = runs_of(tensor);
  return run < runs.lengths.size() ? Run{runs.lengths[run], runs.strides[run]} : Run{1, 0};
}

}  // namespace cubist::runtime
