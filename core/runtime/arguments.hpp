#pragma once

#include "lang/literal.hpp"
#include "runtime/work.hpp"

namespace cubist::runtime {

/// The name of a call's kernel.
std::string name_of(const detail::Call& call);

/// One launch's argument block and kernel key. It lives on the stack.
class Arguments {
 public:
  Arguments(const OpenDevice& device, const Grid& grid, const detail::Call& call);

  void next_argument() { ++position_; }
  void add_slice(const detail::Bytes& bytes, ir::Scalar type, bool is_vector, bool is_read_only);
  void add_scalar(ir::Scalar type, const detail::Literal& value);
  void add_divisor(ir::Scalar type, const detail::Literal& value);
  void add_plain_number(u64 bits);
  void add_struct(StructValue value);
  void bind_placeholder(u32 placeholder, ir::Scalar type);
  void add_placeholder_scalar(u32 placeholder, const detail::Literal& value);
  [[noreturn]] void refuse_argument(const std::string& fault) const;

  /// For a kernel with messages, once its key has been taken.
  void add_log(Block& log, u64 first_message);

  KernelKey key() const;
  /// The words of the key, for buffers that are unaligned and overlap.
  std::vector<u64> general_words() const;
  /// Makes the launch one of those.
  void generalise();
  bool has_memory() const { return range_count_ != 0; }
  /// The argument that gives a part of the key, as KernelCache counts them; 0 for the grid.
  u32 position_of(std::size_t part) const;
  lang::Signature signature() const;
  /// Refuses a launch that overflows a 32-bit form that the kernel uses.
  void require_fit(const lang::NarrowForms& forms) const;

  Dim3 cluster_dim() const { return shape_.cluster(); }
  lang::GridArguments& grid() { return block_.grid; }
  /// All but its program and its cube count.
  cubist_launch launch() const;
  std::span<const Use> uses() const { return {uses_.data(), range_count_}; }
  std::span<const Touch> touches() const { return {touches_.data(), range_count_}; }

 private:
  static constexpr std::size_t max_parameters = 256;

  [[noreturn]] void refuse(ErrorCode code, const std::string& message) const;
  void set_grid(const Grid& grid);
  void set_cluster(Dim3 cluster);
  void count_parameter();
  void require_fit(ir::Scalar type, const detail::Literal& value) const;
  void type_waiting_scalars();
  template <class Value>
  void add_parameter(lang::Parameter parameter, const Value& value);
  void add_to_key(u64 word) {
    word_positions_[key_words_] = static_cast<u16>(position_);
    key_[key_words_++] = word;
  }
  bool is_unaliased() const;

  const OpenDevice& device_;
  const detail::Call& call_;
  lang::LaunchShape shape_;
  lang::detail::Bindings bindings_{};

  /// A scalar whose placeholder a later slice may bind.
  struct WaitingScalar {
    u32 placeholder, position, parameter;
    detail::Literal value;
  };
  std::vector<WaitingScalar> waiting_;

  // The arrays are not cleared, which would take longer than all the rest.
  struct {
    lang::GridArguments grid;
    std::array<std::byte, (max_parameters + 1) * sizeof(lang::SliceArgument)> parameters;
  } block_;
  /// The kernel, a word for each parameter, and the shape.
  std::array<u64, 1 + max_parameters + 3> key_;
  std::array<lang::Parameter, max_parameters> parameters_;
  std::array<cubist_range, max_parameters + 1> ranges_;
  std::array<Use, max_parameters + 1> uses_;
  std::array<Touch, max_parameters + 1> touches_;
  std::array<StructValue, max_parameters> structs_;
  /// The argument behind each word and each struct, and the word of each parameter.
  std::array<u16, 1 + max_parameters + 3> word_positions_;
  std::array<u16, max_parameters> struct_positions_, parameter_words_;
  u32 block_bytes_ = sizeof(lang::GridArguments);
  u32 key_words_ = 0;
  u32 position_ = 0;
  u32 part_count_ = 0;
  u32 parameter_count_ = 0;
  u32 range_count_ = 0;
  u32 struct_count_ = 0;
};

}  // namespace cubist::runtime
