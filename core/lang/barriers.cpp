#include <cubist/lang/barrier.hpp>
#include <cubist/lang/operators.hpp>
#include <cubist/lang/topology.hpp>

#include "lang/tiles.hpp"

#include <fmt/format.h>

namespace cubist::lang {

using detail::Tracer;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

namespace {

u32 cubes_in_cluster() { return cluster_dim().x * cluster_dim().y * cluster_dim().z; }

/// Makes barriers ready at the kernel's very start, where no unit has terminated.
void start_barriers(Tracer& tracer, u32 root, u32 count, u32 arrivals) {
  ir::Builder& out = tracer.out;
  out.append_at(1, [&] {
    const Value is_first = out.with(Opcode::eq, out.emit(Opcode::unit_id, Scalar::u32), 0);
    out.emit_if(is_first, out.region([&] {
      for (u32 i = 0; i < count; ++i) {
        out.emit_effect(Opcode::barrier_init, {out.constant(Scalar::u32, i)}, {root, arrivals});
      }
    }));
    out.emit_effect(cubes_in_cluster() > 1 ? Opcode::sync_cluster : Opcode::sync_cube);
  });
}

}  // namespace

namespace detail {

BarrierData new_barriers(u32 count, u32 arrivals, Where where) {
  Tracer& tracer = Tracer::at(where);
  if (tracer.is_in_loop()) {
    tracer.refuse("a barrier starts once, when its cube does; declare it before the loop");
  }
  if (count - 1 >= 1024 || arrivals - 1 >= 1024) {
    tracer.refuse(fmt::format("{} barriers of {} arrivals cannot be made; use 1 to 1024 of each",
                              count, arrivals));
  }
  const Handle memory = new_array(Storage::shared, {.type = Scalar::u64}, count, where);
  start_barriers(tracer, tracer.span(memory).root, count, arrivals);
  return {memory, tracer.add(tracer.out.constant(Scalar::u32, 0))};
}

BarrierData barrier_at(BarrierData barriers, Handle index, Where where) {
  Tracer& tracer = Tracer::at(where);
  const auto count = static_cast<u32>(tracer.span(barriers.memory).static_length.value_or(1));
  return {barriers.memory, tracer.add(wrapped(tracer, index, count))};
}

void apply(Opcode code, const BarrierData& barrier, std::optional<Handle> operand, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Values operands{tracer.read(barrier.index)};
  if (code == Opcode::barrier_arrive_remote && cubes_in_cluster() == 1) {
    code = Opcode::barrier_arrive;
    operands.push_back(tracer.out.constant(Scalar::u32, 0));
  } else if (operand && code == Opcode::barrier_wait) {
    operands.push_back(tracer.out.convert(tracer.read(*operand), Scalar::u32));
  } else if (operand) {
    const u32 count = code == Opcode::barrier_arrive_remote ? cubes_in_cluster() : 1 << 20;
    operands.push_back(wrapped(tracer, *operand, count));
  }
  tracer.out.emit_effect(code, operands, {tracer.span(barrier.memory).root});
}

void copy_element(Handle to, Handle from, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Place target = place_of(tracer, to), source = place_of(tracer, from);
  const ir::Attributes &a = target.attributes, &b = source.attributes;
  const ir::Space to_space = out.kernel.roots[a[0]].space,
                  from_space = out.kernel.roots[b[0]].space;
  if (to_space != ir::Space::shared || from_space != ir::Space::global) {
    tracer.refuse(
        fmt::format("copy_async goes from a buffer to shared memory, and not from {} to {} memory; "
                    "assign instead",
                    ir::to_string(from_space), ir::to_string(to_space)));
  }
  if (target.type != source.type) {
    tracer.refuse(
        fmt::format("copy_async from {} to {} would convert; make the types and widths equal",
                    ir::to_string(source.type), ir::to_string(target.type)));
  }
  const auto guard = [&](const Place& place) {
    if (place.is_checked) return place.is_inside;
    out.emit_effect(Opcode::note_bounds, {place.is_inside});
    return out.constant(Scalar::bool_, 1);
  };
  const Scalar bits = ir::integer(8 * target.type.element().bytes(), false);
  const Value has_target = guard(target);
  out.emit_if(has_target, out.region([&] {
    out.emit_effect(Opcode::copy_async, {target.index, source.index, guard(source)},
                    {a[0], a[1], a[2], b[0], b[1], b[2], static_cast<u64>(bits), target.type.lanes,
                     std::min(a[3], b[3])});
  }));
}

void copy_slice(Handle to, Handle from, Where where) {
  for (const U32& i : range(U32(length(to, Scalar::u32, where)), where)) {
    const Handle target = reference(to, i.handle(), where);
    copy_element(target, reference(from, i.handle(), where), where);
  }
}

}  // namespace detail

void copy_commit(Where where) { Tracer::at(where).out.emit_effect(Opcode::copy_commit); }

void copy_wait(u32 pending, Where where) {
  Tracer::at(where).out.emit_effect(Opcode::copy_wait, {}, {pending});
}

// By the plane, which shows that it is uniform there.
U32 group_pos(Where where) { return plane_pos(where) / (group_dim / plane_dim()); }

U32 unit_pos_group(Where where) { return unit_pos(where) % group_dim; }

void sync_group(Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  require_whole(tracer, group_dim, "sync_group");
  const u32 groups = cube_dim() / group_dim;
  if (groups == 1) return sync_cube(where);
  if (!tracer.group_barriers) {
    const u32 root =
        out.kernel.add_root({.space = ir::Space::shared, .size = 8ULL * groups, .align = 8});
    tracer.group_barriers = {root, out.kernel.add_variable(Scalar::u32)};
    start_barriers(tracer, root, groups, group_dim);
  }
  const auto [root, phase] = *tracer.group_barriers;
  const Value group = tracer.read(group_pos(where).handle()), now = out.get(phase);
  out.emit_effect(Opcode::barrier_arrive, {group, out.constant(Scalar::u32, 0)}, {root});
  out.emit_effect(Opcode::barrier_wait, {group, now}, {root});
  out.set(phase, out.with(Opcode::add, now, 1));
}

void set_group_registers(u32 count, Where where) {
  Tracer& tracer = Tracer::at(where);
  require_whole(tracer, group_dim, "set_group_registers");
  if (count % 8 != 0 || count < 24 || count > 256) {
    tracer.refuse(
        fmt::format("set_group_registers({}): use a multiple of 8 from 24 to 256", count));
  }
  if (tracer.is_in_loop()) tracer.refuse("a group sets its registers once; do so before the loop");
  tracer.out.emit_effect(Opcode::group_registers, {}, {count});
}

Dim3 cluster_dim() { return Tracer::at().signature.shape.cluster(); }

U32 cube_pos_cluster(Where where) {
  const Dim3 size = cluster_dim();
  const U32 z = cube_pos_z(where) % size.z, y = cube_pos_y(where) % size.y;
  const U32 row = z * size.y + y, x = cube_pos_x(where) % size.x;
  return row * size.x + x;
}

void sync_cluster(Where where) {
  Tracer::at(where).out.emit_effect(cubes_in_cluster() > 1 ? Opcode::sync_cluster
                                                           : Opcode::sync_cube);
}

}  // namespace cubist::lang
