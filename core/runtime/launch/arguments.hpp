// Collects a launch's arguments, each with the parameter that it makes.
#pragma once

#include "runtime/launch/key.hpp"
#include "runtime/launch/plain_values.hpp"
#include "runtime/launch/refusals.hpp"
#include "runtime/memory/allocation.hpp"

namespace cubist::runtime {

/// It points into the caller's own arguments.
struct Given {
  /// For a parameter that has memory.
  const detail::Bytes* bytes;
  /// For a tensor or a tensor map.
  const detail::TensorBytes* tensor;
  /// A number in the parameter's type, or the memory's address. That is 0 if it is empty.
  u64 bits;
  /// Among the caller's arguments, from 1. One of those may make several parameters.
  u32 position;
};

class Arguments {
 public:
  /// Plain values go straight into the key.
  /// A launch may have blocks if its cubes have one unit.
  Arguments(const Refusals& refusals, LaunchKey& key, bool may_have_blocks)
      : refusals_(refusals), key_(key), may_have_blocks_(may_have_blocks) {}

  PlainValues plain;

  void next_argument() { ++position_; }
  [[noreturn]] void refuse_argument(const std::string& fault) const {
    refusals_.refuse_argument(position_, fault);
  }

  /// For an identity of two words.
  void add_to_identity(u64 word) { key_.add(word, 0); }
  void add_plain(std::span<const u64> words) {
    count_one();
    for (const u64 word : words) key_.add(word, position_);
  }
  void add_number(ir::ParameterKind kind, ir::Scalar type, const detail::Literal& value);
  /// Where the next parameter is to be described. A copy would wait for each of its small stores.
  ir::Parameter& next_parameter() {
    count_one();
    return parameters_[count_];
  }
  /// Adds that. It has its best alignment, and gets that which the memory has.
  [[gnu::always_inline]] void add_memory(const detail::Bytes& bytes,
                                         const detail::TensorBytes* tensor) {
    ir::Parameter& added = parameters_[count_];
    const bool is_empty = bytes.count == 0;
    if ((!added.is_vector && bytes.width != 1) ||
        (!is_empty && bytes.allocation->device.get() != &refusals_.device)) {
      refuse_memory(bytes, added.is_vector);
    }
    const u64 address = is_empty ? 0 : address_of(bytes);
    given_[count_++] = {&bytes, tensor, address, position_};
    if (added.kind == ir::ParameterKind::tensor_map) return fit_tensor_map(added, *tensor);
    if (may_have_blocks_ && added.kind == ir::ParameterKind::tensor)
      find_regularity(added, *tensor);
    if ((address & (added.align - 1U)) != 0) added.align = added.least_align();
  }

  void bind_placeholder(const detail::PlaceholderId& placeholder, ir::Scalar type);
  /// Its type is known once all have been added.
  void add_placeholder_number(const detail::PlaceholderId& placeholder,
                              const detail::Literal& value);
  void finish() {
    if (!waiting_.empty()) type_waiting_numbers();
  }

  std::span<ir::Parameter> parameters() { return {parameters_.data(), count_}; }
  std::span<const ir::Parameter> parameters() const { return {parameters_.data(), count_}; }
  std::span<const Given> given() const { return {given_.data(), count_}; }

 private:
  struct WaitingNumber {
    const detail::PlaceholderId* placeholder;
    u32 index;
    detail::Literal value;
  };

  void count_one() {
    if (++count_with_plain_ > ir::max_parameters) refuse_count();
  }
  void add_bits(ir::ParameterKind kind, ir::Scalar type, u64 bits);
  [[noreturn]] void refuse_count() const;
  [[noreturn]] void refuse_memory(const detail::Bytes& bytes, bool takes_vectors) const;
  void fit_tensor_map(ir::Parameter& parameter, const detail::TensorBytes& tensor) const;
  /// A schedule of blocks copies such tensors in boxes or in wide vectors.
  static void find_regularity(ir::Parameter& parameter, const detail::TensorBytes& tensor);
  u64 bits_in(ir::Scalar type, const detail::Literal& value) const;
  void type_waiting_numbers();

  const Refusals& refusals_;
  LaunchKey& key_;
  bool may_have_blocks_;
  tracing::Bindings bindings_;
  boost::container::small_vector<WaitingNumber, 4> waiting_;

  // These are not cleared, which would take longer than all the rest of a launch.
  std::array<ir::Parameter, ir::max_parameters> parameters_;
  std::array<Given, ir::max_parameters> given_;
  u32 count_ = 0;
  u32 count_with_plain_ = 0;
  u32 position_ = 0;
};

/// What specialises a kernel for this very tensor.
ir::TensorKind kind_of(const detail::TensorBytes& tensor);

}  // namespace cubist::runtime
