// Blocks: matrices that a whole cube holds. A handle names one as it names any other variable.
#pragma once

#include <cubist/trace/views.hpp>

#include <functional>

namespace cubist::detail::trace {

struct BlockSize {
  u32 rows = 0, columns = 0;
};

BlockSize block_size(Handle block, Site where);
void assign_block(Handle variable, Handle value);

/// Traces the code for one element, from its u32 row and column, and gives the element if any.
using ElementCode = std::function<std::optional<Handle>(Handle row, Handle column)>;
/// Gives a block if the code gives an element.
Handle for_elements(BlockSize size, const ElementCode& code, Site where);

/// The code for one element, which also gets an element of each operand.
using CombiningCode =
    std::function<std::optional<Handle>(std::span<const Handle>, Handle row, Handle column)>;
/// The operands are blocks and scalars, which are broadcast to one size.
Handle combine_blocks(Operands operands, const CombiningCode& code, Site where);
/// As `apply`, for each element.
Handle apply_to_blocks(Opcode code, Operands operands, Site where);

/// It is 0 outside the block.
Handle block_element(Handle block, Handle row, Handle column, Site where);
Handle block_part(Handle block, BlockSize size, Handle i, Handle j, Site where);
Handle transposed_block(Handle block, Site where);

/// The block lies along the storage's last two axes, or along its only one.
Handle load_block(const ViewStorage& storage, const Coordinates& first, BlockSize size,
                  std::optional<Handle> fill, Site where);
void store_block(const ViewStorage& storage, const Coordinates& first, Handle block, Site where);

Handle multiply_blocks(Handle a, Handle b, Site where);
Handle multiply_scaled_blocks(Handle a, Handle a_scales, Handle b, Handle b_scales, Site where);
/// Along axis 0, the result has one row.
Handle reduce_block(Opcode code, Handle block, u32 axis, Site where);
/// Each element becomes the combination of all up to it on that axis.
Handle scan_block(Opcode code, Handle block, u32 axis, Site where);

void hint_schedule(u32 stages, u32 units, Site where);

/// How many blocks of that size cover the storage.
Handle count_blocks(const ViewStorage& storage, BlockSize size, Site where);
/// Where one of them starts. Call it in the loop over them, which it marks as having no order.
Coordinates start_of_block(const ViewStorage& storage, BlockSize size, Handle number, Site where);

}  // namespace cubist::detail::trace
