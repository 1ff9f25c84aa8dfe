#include "tile_ops.hpp"

namespace cubist::reference {

void Copies::run(const TileCall& call, u32 lane) {
  const u32 unit = call.first_unit + lane;
  const Event event = order_.event(unit, call.op.place);
  const auto barrier = [&] {
    return Barriers::Name(call.attribute("barrier_root"), call.value(0, lane));
  };
  switch (call.op.code) {
    case Opcode::barrier_init:
      return barriers_.start(barrier(), static_cast<u32>(call.attribute("count")));
    case Opcode::barrier_expect: return barriers_.expect(barrier(), call.word(1, lane), event);
    case Opcode::barrier_arrive:
      return barriers_.arrive(barrier(), call.word(1, lane), order_.past_of(unit), event);
    case Opcode::barrier_complete:
      return barriers_.complete(barrier(), call.word(1, lane), order_.past_of(unit), event);
    case Opcode::barrier_arrive_after_copies:
      return barriers_.arrive(barrier(), 0, order_.end_of(copy_stream, unit), event);
    case Opcode::copy_commit:
      return batches_[unit].ends.push_back(order_.end_of(copy_stream, unit));
    case Opcode::copy_wait:
      return order_.learn(unit, batches_[unit].wait(call.attribute("pending")));
    case Opcode::copy_async: return copy_vector(call, lane);
    default: return copy_box(call, lane);
  }
}

void Copies::copy_vector(const TileCall& call, u32 lane) {
  const Event event = order_.event(call.first_unit + lane, call.op.place, copy_stream);
  const u32 size = Type(static_cast<Scalar>(call.attribute("scalar"))).bytes();
  const u64 to = call.value(0, lane) * call.attribute("to_stride") + call.attribute("to_offset");
  const u64 from =
      call.value(1, lane) * call.attribute("from_stride") + call.attribute("from_offset");
  for (u64 byte = 0; byte < call.attribute("lanes") * size; byte += size) {
    const u64 bits = call.value(2, lane) != 0
                         ? accesses_.load({call.attribute("from_root"), from + byte, size}, event)
                         : 0;
    accesses_.store({call.attribute("to_root"), to + byte, size}, bits, event);
  }
}

void Copies::copy_box(const TileCall& call, u32 lane) {
  const sdk::TensorCopy copy(call.tile_op.attributes.data());
  const bool is_store = call.op.code == Opcode::tensor_store;
  const u32 unit = call.first_unit + lane, last = copy.rank() - 1,
            size = sdk::element_of(copy.tile).bytes();
  const Barriers::Name barrier(copy.barrier_root,
                               is_store ? 0 : call.value(copy.barrier_operand(), lane));
  const Event start = order_.event(unit, call.op.place);
  const Event event = order_.event(unit, call.op.place,
                                   is_store ? copy_stream : barriers_.stream_of(barrier, start));
  const auto argument = [&](u32 offset) {
    i64 value = 0;
    std::memcpy(&value, arguments_ + offset, sizeof value);
    return value;
  };

  // The box moves as an odometer does. A plain one is windows of one pixel that start where it
  // does.
  struct Axis {
    i64 at, first, end, step, offset;
  };
  std::vector<Axis> axes;
  for (u32 axis = 0; axis <= last; ++axis) {
    const i64 at = static_cast<std::int32_t>(call.word(copy.first_coordinate + axis, lane));
    axes.push_back({at, at, at + sdk::on_axis(copy.box, axis), 1, 0});
    if (call.op.code != Opcode::tensor_im2col || axis == 0 || axis == last) continue;
    const i64 padding = sdk::on_axis(copy.padding, axis);
    axes.back() = {at, -padding,
                   argument(copy.size_offset(axis)) + padding - sdk::on_axis(copy.span, axis) + 1,
                   sdk::on_axis(copy.step, axis), call.word(copy.barrier_operand() + axis, lane)};
  }
  for (u32 i = 0; i < copy.rows() * copy.columns(); ++i) {
    u64 index = 0;
    bool is_inside = true;
    for (u32 axis = 0; axis <= last; ++axis) {
      const i64 at = axes[axis].at + axes[axis].offset;
      is_inside &= at >= 0 && at < argument(copy.size_offset(axis));
      index += static_cast<u64>(at) * static_cast<u64>(argument(copy.stride_offset(axis)));
    }
    const Accesses::Bytes in_tensor{copy.tensor_root, index * size, size};
    const Accesses::Bytes in_tile{
        copy.tile_root, call.tile("tile", 0, lane).offset(i / copy.columns(), i % copy.columns()),
        size};
    if (!is_store) {
      accesses_.store(in_tile, is_inside ? accesses_.load(in_tensor, event) : copy.fill, event);
    } else if (is_inside) {
      accesses_.store(in_tensor, accesses_.load(in_tile, event), event);
    }
    for (auto axis = axes.rbegin(); axis != axes.rend() && (axis->at += axis->step) >= axis->end;
         ++axis) {
      axis->at = axis->first;
    }
  }
  if (!is_store) barriers_.complete(barrier, copy.bytes(), {}, start);
}

}  // namespace cubist::reference
