#include "architecture.hpp"
#include "emit.hpp"
#include "shapes.hpp"

#include <algorithm>

namespace cubist::cuda {

using namespace sdk;

namespace {

std::string type_name(const cubist_matrix_shape& shape, cubist_matrix_role role) {
  return suffix(sdk::type_in(shape, role));
}

void multiply_in_plane(Frame& frame, const Op& op) {
  const cubist_matrix_shape& shape = frame.target.matrix_shapes[attribute(op, "shape")];
  const Type type = sdk::type_in(shape, CUBIST_ROLE_A);
  if (type.is_float() && type.bits() == 8) frame.require_version(fp8_mma_version);
  const auto factors = operands(op).subspan(op.result_count);
  const std::size_t of_a = factors.size() * 2 / 3;  // it has twice the elements of `b`
  frame.line("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {4}, {5}, {6}, {7}", shape.depth,
             type_name(shape, CUBIST_ROLE_C), suffix(type), type_name(shape, CUBIST_ROLE_B),
             frame.list(results(op)), frame.list(factors.first(of_a)),
             frame.list(factors.subspan(of_a)), frame.list(operands(op).first(op.result_count)));
}

/// A matrix descriptor for each step of the depth. It counts in 16 bytes.
std::vector<std::string> describe(Frame& frame, const GroupProduct& product,
                                  const GroupProduct::Side& side, const Value* place) {
  const cubist_tile_form tile = side.tile;
  const std::uint32_t mode = tile.swizzle == 128 ? 1 : tile.swizzle == 64 ? 2 : 3;
  const std::uint32_t to_next_panel = side.has_depth_in_rows ? 1 : tile.pitch / 16;
  const std::uint32_t to_next_8_rows = 8 * tile.swizzle / 16;
  // A part starts at a multiple of its own width, and so may start inside a panel and leave it.
  const std::uint32_t bytes = product.depth * element_of(tile).bytes();
  const bool is_ragged =
      side.has_depth_in_rows && bytes % tile.swizzle != 0 && tile.swizzle % bytes != 0;
  std::string start;
  std::vector<std::string> descriptors;
  for (std::uint32_t k = 0; k < product.depth; k += product.shape.depth) {
    if (k == 0 || is_ragged) {
      start = tile_address(frame, side.root, tile, place, k);
      frame.line("bfe.u32 {0}, {0}, 4, 14", start);
    }
    const std::uint32_t offset = is_ragged                ? 0
                                 : side.has_depth_in_rows ? column_offset(tile, k)
                                                          : k * tile.swizzle;
    const std::string low = frame.new_register(Scalar::u32);
    frame.line("add.u32 {}, {}, {}", low, start, offset / 16 + (to_next_panel << 16));
    frame.line("mov.b64 {}, {{{}, {}}}", descriptors.emplace_back(frame.new_register(Scalar::u64)),
               low, to_next_8_rows + (mode << 30));
  }
  return descriptors;
}

void multiply_in_group(Frame& frame, const Op& op) {
  const GroupProduct product(frame.target, op);
  const cubist_matrix_shape& shape = product.shape;
  const Type type = sdk::type_in(shape, CUBIST_ROLE_A);
  if (type.is_integer() && type != sdk::type_in(shape, CUBIST_ROLE_B))
    frame.require_version(fp8_mma_version);

  const std::vector<std::string> b = describe(frame, product, product.b, op.operands);
  std::vector<std::string> a;
  if (product.has_a_tile) a = describe(frame, product, product.a, op.operands + 2);
  for (std::uint32_t i = 4 + op.result_count; i < op.operand_count; i += 4) {
    a.push_back(frame.list(operands(op).subspan(i, 4)));
  }
  std::string options = type.is_float() ? ", 1, 1" : "";  // it negates nothing
  if (type.bits() == 16 && product.has_a_tile)
    options += product.a.has_depth_in_rows ? ", 0" : ", 1";
  if (type.bits() == 16) options += product.b.has_depth_in_rows ? ", 0" : ", 1";

  // Sums that start as zeros need no registers cleared: the first step overwrites them.
  const auto sums = operands(op).subspan(4, op.result_count);
  const bool starts_empty =
      std::ranges::all_of(sums, [&](Value sum) { return frame.kernel.constant(sum) == 0U; });
  for (std::uint32_t i = 0; i < op.result_count && !starts_empty; ++i) {
    frame.move(Scalar::u32, frame[op.results[i]], frame[sums[i]]);
  }
  frame.line("wgmma.fence.sync.aligned");
  for (std::size_t step = 0; step < b.size(); ++step) {
    frame.line("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, {}{}", product.columns,
               shape.depth, type_name(shape, CUBIST_ROLE_C), suffix(type),
               type_name(shape, CUBIST_ROLE_B), frame.list(results(op)), a.at(step), b[step],
               step == 0 && starts_empty ? 0 : 1, options);
  }
  frame.line("wgmma.commit_group.sync.aligned");
}

/// A group that asks for more than the others give up would wait for ever, so then no hint counts.
void set_registers(Frame& frame, const Op& op) {
  const std::uint64_t groups = frame.unit_count() / group_dim;
  const std::uint64_t at_start = (std::uint64_t{64} << 10) / frame.unit_count() / 8 * 8;
  std::uint64_t hints = 0, total = 0, most = at_start;
  walk(frame.kernel.body(), [&](const Op& hint) {
    if (code(hint) != Opcode::group_registers) return;
    ++hints;
    total += attribute(hint, "count");
    most = std::max(most, attribute(hint, "count"));
  });
  if (at_start > 255 || hints > groups || total + (groups - hints) * most > groups * at_start)
    return;
  frame.sets_registers = true;
  frame.line("setmaxnreg.{}.sync.aligned.u32 {}", attribute(op, "count") > at_start ? "inc" : "dec",
             attribute(op, "count"));
}

void move_blocks(Frame& frame, const Op& op) {
  const bool is_load = code(op) == Opcode::load_blocks;
  const auto blocks = is_load ? results(op) : operands(op).subspan(1);
  const std::string at =
      "[" + address_in(frame, attribute(op, "tile_root"), op.operands[0], 1) + "]";
  const std::string words = frame.list(blocks);
  frame.line("{}matrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {}", is_load ? "ld" : "st",
             blocks.size(), attribute(op, "transposed") != 0 ? ".trans" : "", is_load ? words : at,
             is_load ? at : words);
}

}  // namespace

void emit_matrix_op(Frame& frame, const Op& op) {
  switch (code(op)) {
    case Opcode::matrix_mma: return multiply_in_plane(frame, op);
    case Opcode::matrix_group_mma: return multiply_in_group(frame, op);
    case Opcode::group_registers: return set_registers(frame, op);
    case Opcode::group_wait:
      if (frame.has(Opcode::matrix_group_mma))
        frame.line("wgmma.wait_group.sync.aligned {}", attribute(op, "pending"));
      return;
    default: return move_blocks(frame, op);
  }
}

}  // namespace cubist::cuda
