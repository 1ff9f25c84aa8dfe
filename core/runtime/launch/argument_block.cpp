#include "runtime/launch/argument_block.hpp"

#include "runtime/memory/allocation.hpp"
#include "runtime/memory/tensor_runs.hpp"

#include <fmt/format.h>

namespace cubist::runtime {
namespace {

using ir::Part;

struct Division {
  u64 multiplier, first_shift, second_shift;
};

// After Granlund and Montgomery, "Division by invariant integers using multiplication".
Division division_by(u64 divisor, ir::Type type) {
  const u64 size = type.extend(divisor & type.mask()) < 0 && type.is_signed()
                       ? (0 - divisor) & type.mask()
                       : divisor;
  if (size == 0) return {0, type.bits() - 1, 1};  // these shift everything out
  __extension__ using Wide = unsigned __int128;
  const u64 log = std::bit_width(size - 1), first_shift = std::min<u64>(log, 1);
  return {static_cast<u64>((((Wide{1} << log) - size) << type.bits()) / size + 1), first_shift,
          log - first_shift};
}

/// The values of one parameter's fields, which are asked for in order.
class FieldValues {
 public:
  FieldValues(const ir::Parameter& parameter, const Given& given)
      : parameter_(parameter), given_(given) {
    if (parameter.tensor.run_count != 0) runs_.emplace(runs_of(*given.tensor));
  }

  [[gnu::always_inline]] u64 of(Part part, u32 axis, ir::Scalar type) {
    switch (part) {
      case Part::value:
        if (parameter_.kind == ir::ParameterKind::divisor)
          division_ = division_by(given_.bits, type);
        return given_.bits;
      case Part::multiplier: return division_.multiplier;
      case Part::first_shift: return division_.first_shift;
      case Part::second_shift: return division_.second_shift;
      case Part::address: return given_.bytes->count != 0 ? address_of(*given_.bytes) : 0;
      case Part::length: return given_.bytes->count;
      case Part::extent: return given_.tensor->shape[axis];
      case Part::stride: return given_.tensor->strides[axis];
      case Part::run_stride: return has_run(axis) ? runs_->strides[axis] : 0;
      default: {
        const u64 length = has_run(axis) ? runs_->lengths[axis] : 1;
        division_ = division_by(length, type);
        return length;
      }
    }
  }

 private:
  /// A kernel may take more runs than the tensor has. The others then have one element.
  bool has_run(u32 run) const { return runs_ && run < runs_->lengths.size(); }

  const ir::Parameter& parameter_;
  const Given& given_;
  std::optional<Runs> runs_;
  Division division_{};
};

}  // namespace

void ArgumentBlock::pack(const Arguments& arguments, const Refusals& refusals) {
  auto* const start = reinterpret_cast<std::byte*>(&block_);
  u32 size = sizeof block_.grid;
  const auto put = [&](auto word) {
    std::memcpy(start + size, &word, sizeof word);
    size += sizeof word;
  };
  for (std::size_t index = 0; index < arguments.given().size(); ++index) {
    const ir::Parameter& parameter = arguments.parameters()[index];
    FieldValues values(parameter, arguments.given()[index]);
    ir::for_each_field(parameter,
                       [&](Part part, u32 axis, ir::Scalar type) __attribute__((always_inline)) {
                         const u64 bits = values.of(part, axis, type);
                         if (ir::packed_bytes(type) == 4) return put(static_cast<u32>(bits));
                         if (size % 8 != 0) put(u32{0});  // so that equal arguments are equal bytes
                         if (part == Part::address)
                           address_offsets_[index] = static_cast<u16>(size);
                         put(bits);
                       });
    if (size <= ir::max_block_bytes) continue;
    refusals.refuse(ErrorCode::unsupported,
                    fmt::format("its arguments take more than {} bytes; pass some in a buffer",
                                ir::max_block_bytes));
  }
  size_ = size;
}

}  // namespace cubist::runtime
