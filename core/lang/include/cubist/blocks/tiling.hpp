// How a tensor is cut into blocks, and how those are dealt to cubes.
#pragma once

#include <cubist/blocks/block.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/topology.hpp>

namespace cubist::blocks {

/// The numbers by which a kernel with blocks is tuned. Pass it as a plain parameter.
struct Tiling {
  /// Of a block of the result.
  u32 rows = 0, columns = 0;
  /// Of one step of the kernel's loop: a product's depth, or attention's keys.
  u32 depth = 0;
  /// How many steps are loaded ahead. Cubist takes fewer if they do not fit, and picks for 0.
  u32 stages = 0;
  /// How many units compute. Cubist picks for 0, or if the device cannot have so many.
  u32 units = 0;

  bool operator==(const Tiling&) const = default;
};

/// Returns a good tiling for a large matmul of that type on a device. `products` is how many sums
/// the kernel keeps for each block, such as 2 for SwiGLU.
Tiling matmul_tiling(const Capabilities& device, ElementType factors, u32 products = 1);
/// Returns a good tiling for attention. Its rows count queries, and its columns are the head size.
Tiling attention_tiling(const Capabilities& device, ElementType inputs, u32 head_size);

/// Asks for a tiling's stages and units. `blocks_of` does so too.
inline void hint(const Tiling& tiling, Where where = Where::current()) {
  detail::hint_schedule(tiling.stages, tiling.units, where);
}

namespace detail {

template <std::size_t Rank>
class Blocks {
 public:
  Blocks(StoragePointer storage, Size size, Where where)
      : storage_(std::move(storage)),
        size_(size),
        numbers_(lang::range(lang::cube_pos(where), lang::U32(count_blocks(*storage_, size, where)),
                             lang::cube_count(where), where)) {}

  struct Iterator {
    typename Range<u32>::Iterator number;
    const Blocks& blocks;

    lang::Coords<Rank> operator*() const {
      return typed<lang::Coords<Rank>>(
          start_of_block(*blocks.storage_, blocks.size_, number.counter(), number.where()));
    }
    void operator++() { ++number; }
    bool operator!=(CountedLoop::End end) const { return number != end; }
  };
  Iterator begin() const { return {numbers_.begin(), *this}; }
  CountedLoop::End end() const { return {}; }

 private:
  StoragePointer storage_;
  Size size_;
  Range<u32> numbers_;
};

}  // namespace detail

/// Makes a device loop over this cube's share of the blocks that cover a view, as in
/// `for (auto [row, column] : blocks_of(c, tiling))`. It gives the coordinates at which each block
/// starts, in an order that suits the caches. Blocks have the tiling's rows and columns on the last
/// two axes, and one element on the others.
///
/// Any number of cubes covers the view. No block may touch memory that another writes.
template <class T, std::size_t Rank>
detail::Blocks<Rank> blocks_of(const lang::View<const T, Rank>& view, const Tiling& tiling,
                               Where where = Where::current()) {
  static_assert(Rank >= 2, "blocks_of needs two axes; reshape the view to one row");
  hint(tiling, where);
  return {view.target(where), {tiling.rows, tiling.columns}, where};
}

}  // namespace cubist::blocks
