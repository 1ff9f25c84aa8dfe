#include "emit.hpp"
#include "target.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::cuda {

using namespace sdk;

namespace {

void copy_vector(Frame& frame, const Op& op) {
  const std::uint64_t bytes =
      Type(static_cast<Scalar>(attribute(op, "scalar"))).bytes() * attribute(op, "lanes");
  const std::uint64_t piece = std::min<std::uint64_t>(bytes, 16);
  const std::string to =
      address_in(frame, attribute(op, "to_root"), op.operands[0], attribute(op, "to_stride"));
  const std::string from =
      address_in(frame, attribute(op, "from_root"), op.operands[1], attribute(op, "from_stride"));
  const std::string read = frame.new_register(Scalar::u32);
  frame.line("selp.u32 {}, {}, 0, {}", read, piece, frame[op.operands[2]]);
  for (std::uint64_t done = 0; done < bytes; done += piece) {
    frame.line("cp.async.{}.shared.global [{}+{}], [{}+{}], {}, {}", piece == 16 ? "cg" : "ca", to,
               attribute(op, "to_offset") + done, from, attribute(op, "from_offset") + done, piece,
               read);
  }
}

/// A register with its address.
std::string tensor_map(Frame& frame, const Op& op, const TensorCopy& copy) {
  const TensorMap map = tensor_map_for(op, frame.kernel.roots()[copy.tensor_root]);
  std::vector<TensorMap>& maps = frame.tensor_maps;
  if (std::ranges::count(maps, map) == 0) maps.push_back(map);
  if (maps.size() > max_tensor_maps) {
    throw Failure(CUBIST_UNSUPPORTED,
                  fmt::format("it has more than {} pairs of a tensor map and a box; use fewer",
                              max_tensor_maps));
  }
  std::string at = frame.new_register(Scalar::u64);
  frame.line("mov.u64 {}, {}{}", at, tensor_map_parameter,
             std::ranges::find(maps, map) - maps.begin());
  frame.line("cvta.param.u64 {0}, {0}", at);
  return at;
}

/// The innermost axis first, in 16 bits each.
std::string narrowed(Frame& frame, std::span<const Value> values) {
  std::vector<std::string> halves;
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    frame.line("cvt.u16.u32 {}, {}", halves.emplace_back(frame.new_register(Scalar::f16)),
               frame[*value]);
  }
  return fmt::to_string(fmt::join(halves, ", "));
}

void copy_box(Frame& frame, const Op& op) {
  const TensorCopy copy(op.attributes, op.attribute_count);
  const auto coordinates = operands(op).subspan(TensorCopy::first_coordinate, copy.rank());
  const std::string box =
      fmt::format("[{}, {}]", tensor_map(frame, op, copy),
                  frame.list(std::vector(coordinates.rbegin(), coordinates.rend())));
  const std::string tile = tile_address(frame, copy.tile_root, copy.tile, op.operands);
  if (code(op) == Opcode::tensor_store) {
    return frame.line("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, [{}]",
                      copy.rank(), box, tile);
  }
  const std::string barrier =
      address_in(frame, copy.barrier_root, op.operands[copy.barrier_operand()], 8);
  const std::string rest = narrowed(frame, operands(op).subspan(copy.barrier_operand() + 1));
  const bool is_im2col = code(op) == Opcode::tensor_im2col,
             is_multicast = code(op) == Opcode::tensor_multicast;
  // On sm_120, a copy that names the cluster becomes a call into the driver, which holds gigabytes.
  // Only the PTX of the architectures after Hopper can name the cube instead.
  const bool names_cube = !is_multicast && details_of(frame.target).architecture >= 100;
  frame.line(
      "cp.async.bulk.tensor.{}d.shared::{}.global{}.mbarrier::complete_tx::bytes{} [{}], {}, "
      "[{}]{}",
      copy.rank(), names_cube ? "cta" : "cluster", is_im2col ? ".im2col" : "",
      is_multicast ? ".multicast::cluster" : "", tile, box, barrier,
      is_im2col      ? ", {" + rest + "}"
      : is_multicast ? ", " + rest
                     : "");
}

}  // namespace

void emit_copy(Frame& frame, const Op& op) {
  if (code(op) == Opcode::copy_async) return copy_vector(frame, op);
  if (is_tensor_copy(code(op))) return copy_box(frame, op);
  // The hardware counts the batches of the two kinds apart.
  const std::string action = code(op) == Opcode::copy_commit
                                 ? "commit_group"
                                 : fmt::format("wait_group {}", attribute(op, "pending"));
  if (frame.has(Opcode::copy_async)) frame.line("cp.async.{}", action);
  if (frame.has(Opcode::tensor_store)) frame.line("cp.async.bulk.{}", action);
}

// A cube's shared memory goes to the next when it ends.
void emit_last_wait(Frame& frame, std::string_view guard) {
  if (frame.has(Opcode::copy_async)) frame.line("{}cp.async.wait_all", guard);
  if (!frame.has(Opcode::tensor_store)) return;
  frame.line("{}cp.async.bulk.commit_group", guard);
  frame.line("{}cp.async.bulk.wait_group.read 0", guard);
}

}  // namespace cubist::cuda
