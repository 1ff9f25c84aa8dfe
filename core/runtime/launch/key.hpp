#pragma once

#include "runtime/cache/kernel_cache.hpp"
#include "trace/signature.hpp"

#include <bit>
#include <cstring>

namespace cubist::runtime {

/// All that a launch's kernel depends on: its identity, the plain values, the parameters and the
/// shape, in that order.
class LaunchKey {
 public:
  explicit LaunchKey(u64 identity) { add(identity, 0); }

  /// `position` is the argument that the word comes from; 0 for the grid.
  void add(u64 word, u32 position) {
    positions_[count_] = static_cast<u16>(position);
    words_[count_++] = word;
  }

  // The size of a struct is left out, since the identity fixes that.
  void add(const ir::Parameter& parameter, u32 position) {
    static_assert(offsetof(ir::Parameter, tensor) == sizeof(u64));
    u64 head = 0;
    std::memcpy(&head, &parameter, sizeof head);
    add(head, position);
    if (parameter.kind >= ir::ParameterKind::tensor)
      add(std::bit_cast<u64>(parameter.tensor), position);
  }

  // It is read by fields, since a wider read would wait for those that have just been written.
  void add(const detail::trace::LaunchShape& shape) {
    const auto& [cube, counts_units, is_checked, is_unaliased, is_large, cluster] = shape;
    add(cube.x | u64{cube.y} << 32, 0);
    add(cube.z | u64{counts_units} << 32 | u64{is_checked} << 33 | u64{is_unaliased} << 34 |
            u64{is_large} << 35,
        0);
    add(std::bit_cast<u64>(cluster), 0);
  }

  u32 size() const { return count_; }
  void shorten_to(u32 count) { count_ = count; }

  KernelKey words() const { return {words_.data(), count_}; }
  std::vector<u64> copy() const { return {words_.begin(), words_.begin() + count_}; }
  u32 position_of(std::size_t word) const { return positions_.at(word); }

 private:
  static constexpr std::size_t max_words = 2 + 2 * ir::max_parameters + 3;

  // These are not cleared, which would take longer than all the rest of a launch.
  std::array<u64, max_words> words_;
  std::array<u16, max_words> positions_;
  u32 count_ = 0;
};

}  // namespace cubist::runtime
