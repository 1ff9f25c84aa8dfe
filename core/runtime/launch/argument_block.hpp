// Packs a launch's arguments, as ir/parameters.hpp lays them out.
#pragma once

#include "runtime/launch/arguments.hpp"

namespace cubist::runtime {

/// What it takes to divide by a number with a multiplication.
struct Division {
  u64 multiplier, first_shift, second_shift;
};

Division division_by(u64 divisor, ir::Type type);

/// The values of one parameter's fields, which must be asked for in order.
class FieldValues {
 public:
  FieldValues(const ir::Parameter& parameter, const Given& given)
      : parameter_(parameter), given_(given) {}

  [[gnu::always_inline]] u64 of(ir::Part part, u32 axis, ir::Scalar type) {
    using enum ir::Part;
    switch (part) {
      case value: return divisor_ = given_.bits;
      case multiplier:
        return (division_ =
                    division_by(divisor_, parameter_.has_memory() ? type : parameter_.scalar))
            .multiplier;
      case first_shift: return division_.first_shift;
      case second_shift: return division_.second_shift;
      case address: return given_.bits;
      case length: return given_.bytes->count;
      case extent: return given_.tensor->shape.begin()[axis];
      case stride: return given_.tensor->strides.begin()[axis];
      case run_stride: return run_of(*given_.tensor, axis).stride;
      default: return divisor_ = run_of(*given_.tensor, axis).length;
    }
  }

 private:
  struct Run {
    u64 length, stride;
  };
  /// A kernel may take more runs than the tensor has. The others then have one element.
  static Run run_of(const detail::TensorBytes& tensor, u32 run);

  const ir::Parameter& parameter_;
  const Given& given_;
  u64 divisor_ = 0;
  Division division_{};
};

class ArgumentBlock {
 public:
  /// Gives the offset of the parameter's address, if it has memory. The block must not be past its
  /// limit.
  [[gnu::always_inline]] u32 add(const ir::Parameter& parameter, const Given& given) {
    auto* const start = reinterpret_cast<std::byte*>(&block_);
    u32 size = size_, address = 0;
    const auto put = [&](auto word) {
      std::memcpy(start + size, &word, sizeof word);
      size += sizeof word;
    };
    FieldValues values(parameter, given);
    for_each_field(parameter,
                   [&](ir::Part part, u32 axis, ir::Scalar type) __attribute__((always_inline)) {
                     const u64 bits = values.of(part, axis, type);
                     if (ir::packed_bytes(type) == 4) return put(static_cast<u32>(bits));
                     if (size % 8 != 0) put(u32{0});  // so that equal arguments are equal bytes
                     if (part == ir::Part::address) address = size;
                     put(bits);
                   });
    size_ = size;
    return address;
  }

  ir::GridArguments& grid() { return block_.grid; }
  const void* data() const { return &block_; }
  u32 size() const { return size_; }

 private:
  /// One more parameter fits past the limit, so that the limit is tested once for each.
  static constexpr u32 max_parameter_bytes = 512;

  // It is not cleared, which would take longer than all the rest of a launch.
  struct {
    ir::GridArguments grid;
    std::array<std::byte, ir::max_block_bytes + max_parameter_bytes> rest;
  } block_;
  u32 size_ = sizeof(ir::GridArguments);
};

}  // namespace cubist::runtime
