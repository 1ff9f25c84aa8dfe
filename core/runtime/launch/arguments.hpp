#pragma once

#include "lang/literal.hpp"
#include "runtime/queues/work.hpp"

#include <boost/container/small_vector.hpp>

#include <forward_list>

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
  void spell(const void* bytes, u64 size);
  void spell_pointer() { has_pointer_ = true; }
  void note_opaque(const void* bytes, u64 size);
  void end_plain_value();
  /// The last slice is that of this tensor, which has gaps.
  void space_out(const detail::TensorBytes& tensor);
  void bind_placeholder(u32 placeholder, ir::Scalar type);
  void add_placeholder_scalar(u32 placeholder, const detail::Literal& value);
  [[noreturn]] void refuse_argument(const std::string& fault) const;

  KernelKey key() const { return {key_.data(), key_words_}; }
  /// The same for buffers that are unaligned and overlap.
  std::vector<u64> general_key() const;
  /// Makes the launch one of those.
  void generalise();
  /// Whether a plain value points to host memory, which the key does not cover.
  bool has_pointer() const { return has_pointer_; }
  /// Whether a word of an opaque one is an address in this process. It asks the system.
  bool hides_pointer() const;
  /// The argument that gives a word of the key; 0 for the grid.
  u32 position_of(std::size_t word) const { return word_positions_.at(word); }
  lang::Signature signature() const;
  /// Notes which buffers the kernel only writes. Refuses a launch that overflows a 32-bit form that
  /// it uses.
  void fit_to(const CompiledKernel& kernel);

  Dim3 cluster_dim() const { return shape_.cluster(); }
  lang::GridArguments& grid() { return block_.grid; }
  /// All but its program and its cube count.
  cubist_launch launch() const;
  std::span<const Use> uses() const { return {uses_.data(), range_count_}; }
  std::span<const Touch> touches() const { return {touches_.data(), range_count_}; }

 private:
  static constexpr std::size_t max_parameters = 256;
  /// The kernel, up to two words for each parameter, and the shape.
  static constexpr std::size_t max_key_words = 1 + 2 * max_parameters + 3;

  [[noreturn]] void refuse(ErrorCode code, const std::string& message) const;
  void set_grid(const Grid& grid);
  Dim3 cubes_for_units(const Grid& grid);
  void set_cluster(Dim3 cluster);
  /// All that a lowered kernel may touch for these bytes.
  cubist_range reach_of(const detail::Bytes& bytes, bool is_written) const;
  void count_parameter();
  void require_fit(ir::Scalar type, const detail::Literal& value) const;
  void require_fit(const lang::NarrowForms& forms) const;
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
  std::forward_list<Spacing> spacings_;
  /// Of the plain value under way.
  boost::container::small_vector<char, 256> spelling_;
  bool has_pointer_ = false;
  std::vector<std::uintptr_t> opaque_words_;

  // The arrays are not cleared, which would take longer than all the rest.
  struct {
    lang::GridArguments grid;
    std::array<std::byte, max_parameters * sizeof(lang::SliceArgument)> parameters;
  } block_;
  std::array<u64, max_key_words> key_;
  std::array<lang::Parameter, max_parameters> parameters_;
  std::array<cubist_range, max_parameters> ranges_;
  std::array<Use, max_parameters> uses_;
  std::array<Touch, max_parameters> touches_;
  /// The argument behind each word, and the word of each parameter.
  std::array<u16, max_key_words> word_positions_;
  std::array<u16, max_parameters> parameter_words_;
  u32 block_bytes_ = sizeof(lang::GridArguments);
  u32 key_words_ = 0;
  u32 position_ = 0;
  u32 part_count_ = 0;
  u32 parameter_count_ = 0;
  u32 range_count_ = 0;
};

}  // namespace cubist::runtime
