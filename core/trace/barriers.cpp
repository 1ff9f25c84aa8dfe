
#include "trace/term.hpp"
#include "trace/tiles.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {

using ir::Value;

namespace {

u32 cubes_in_cluster() { return cluster_size().x * cluster_size().y * cluster_size().z; }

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

BarrierData new_barriers(u32 count, u32 arrivals, Site where) {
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

BarrierData barrier_at(BarrierData barriers, Handle index, Site where) {
  Tracer& tracer = Tracer::at(where);
  const auto count = static_cast<u32>(tracer.span(barriers.memory).static_length.value_or(1));
  return {barriers.memory, tracer.add(wrapped(tracer, index, count))};
}

void apply(Opcode code, const BarrierData& barrier, std::optional<Handle> operand, Site where) {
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

void copy_element(Handle to, Handle from, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Place target = place_of(tracer, to), source = place_of(tracer, from);
  const ir::Space to_space = out.kernel.roots[target.root].space,
                  from_space = out.kernel.roots[source.root].space;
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
    out.emit_effect(
        Opcode::copy_async, {target.index, source.index, guard(source)},
        {target.root, target.stride, target.offset, source.root, source.stride, source.offset,
         static_cast<u64>(bits), target.type.lanes, std::min(target.align, source.align)});
  }));
}

void copy_slice(Handle to, Handle from, Site where) {
  const Term count(length(to, Scalar::u32, where));
  count_up(word(0), count, 1, where, [&](Handle i) {
    const Handle target = reference(to, i, where);
    copy_element(target, reference(from, i, where), where);
  });
}

void sync_own_group(Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  require_whole(tracer, sdk::group_dim, "sync_group");
  const u32 groups = out.kernel.unit_count() / sdk::group_dim;
  if (groups == 1) return emit_effect(Opcode::sync_cube, where);
  if (!tracer.group_barriers) {
    const u32 root =
        out.kernel.add_root({.space = ir::Space::shared, .size = 8ULL * groups, .align = 8});
    tracer.group_barriers = {root, out.kernel.add_variable(Scalar::u32)};
    start_barriers(tracer, root, groups, sdk::group_dim);
  }
  const auto [root, phase] = *tracer.group_barriers;
  const Value group = tracer.read(position(Position::group, std::nullopt, Scalar::u32, where)),
              now = out.get(phase);
  out.emit_effect(Opcode::barrier_arrive, {group, out.constant(Scalar::u32, 0)}, {root});
  out.emit_effect(Opcode::barrier_wait, {group, now}, {root});
  out.set(phase, out.with(Opcode::add, now, 1));
}

void hint_group_registers(u32 count, Site where) {
  Tracer& tracer = Tracer::at(where);
  require_whole(tracer, sdk::group_dim, "set_group_registers");
  if (count % 8 != 0 || count < 24 || count > 256) {
    tracer.refuse(
        fmt::format("set_group_registers({}): use a multiple of 8 from 24 to 256", count));
  }
  if (tracer.is_in_loop()) tracer.refuse("a group sets its registers once; do so before the loop");
  tracer.out.emit_effect(Opcode::group_registers, {}, {count});
}

void sync_own_cluster(Site where) {
  Tracer::at(where).out.emit_effect(cubes_in_cluster() > 1 ? Opcode::sync_cluster
                                                           : Opcode::sync_cube);
}

}  // namespace cubist::detail::trace
