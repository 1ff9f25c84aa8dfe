#include "proxy_fences.hpp"

#include <utility>

namespace cubist::cuda {

using namespace sdk;

namespace {

/// Whether it takes the other path, or lets another unit go on to.
bool publishes(const Op& op) {
  switch (code(op)) {
    case Opcode::sync_plane:
    case Opcode::sync_cube:
    case Opcode::sync_cluster:
    case Opcode::fence:
    case Opcode::barrier_arrive:
    case Opcode::barrier_arrive_remote:
    case Opcode::barrier_complete:
    case Opcode::matrix_group_mma: return true;
    default:
      return is_tensor_copy(code(op)) ||
             (is_atomic(code(op)) && attribute(op, "order") != CUBIST_ORDER_RELAXED);
  }
}

}  // namespace

ProxyFences::ProxyFences(Frame& frame) : frame_(frame) {
  walk(frame.kernel.body(), [&](const Op& op) {
    if (code(op) == Opcode::matrix_group_mma)
      roots_.insert({attribute(op, "b_root"), attribute(op, "a_root")});
    if (!is_tensor_copy(code(op))) return;
    const TensorCopy copy(op.attributes, op.attribute_count);
    roots_.insert(copy.tile_root);
    if (code(op) == Opcode::tensor_store) return;
    roots_.insert(copy.barrier_root);
    reads_written_tensor_ |= !never_changes(frame.kernel.roots()[copy.tensor_root]);
  });
  walk(frame.kernel.body(), [&](const Op& op) {
    has_late_writes_ |= code(op) == Opcode::copy_async && roots_.contains(attribute(op, "to_root"));
    if (code(op) == Opcode::barrier_arrive_after_copies)
      copy_barriers_.insert(attribute(op, "barrier_root"));
  });
}

bool ProxyFences::writes(const Op& op) const {
  if (code(op) == Opcode::copy_wait) return has_late_writes_;
  if (code(op) == Opcode::barrier_wait)
    return has_late_writes_ && copy_barriers_.contains(attribute(op, "barrier_root"));
  if (code(op) == Opcode::barrier_init) return roots_.contains(attribute(op, "barrier_root"));
  if (code(op) == Opcode::store_blocks) return roots_.contains(attribute(op, "tile_root"));
  if (!is_access(code(op)) || info(code(op)).effect != CUBIST_EFFECT_WRITE) return false;
  const std::uint64_t root = attribute(op, "root");
  const bool is_global = frame_.kernel.roots()[root].space == CUBIST_SPACE_GLOBAL;
  return is_global ? reads_written_tensor_ : roots_.contains(root);
}

void ProxyFences::fence() {
  if (!std::exchange(is_due, false)) return;
  frame_.line("fence.proxy.async{}", reads_written_tensor_ ? "" : ".shared::cta");
}

void ProxyFences::before(const Op& op) {
  if (roots_.empty()) return;
  if (publishes(op)) fence();
  is_due |= writes(op);
}

void ProxyFences::before_loop(const Op& loop) {
  if (roots_.empty()) return;
  if (contains(loop, [&](const Op& op) { return writes(op); })) {
    is_due = true;
  } else if (contains(loop, publishes)) {
    fence();
  }
}

}  // namespace cubist::cuda
