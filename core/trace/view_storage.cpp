// How an access to a view goes down to its storage.
#include "trace/views.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

using ir::Value;

/// Runs `action` where the condition holds, if there is one.
template <class Action>
void when(std::optional<Handle> condition, Site where, const Action& action) {
  if (!condition) return action();
  Tracer& tracer = Tracer::at(where);
  tracer.open_if(tracer.read(*condition));
  action();
  tracer.close();
}

/// The `count` values that `compute` gives where the condition holds, and else zeros.
template <class Compute>
std::vector<Handle> zeros_unless(Handle condition, u32 count, Site where, const Compute& compute) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const std::size_t depth = out.depth();
  std::vector<Handle> results(count);
  for (Handle& result : results) result = tracer.add(0);
  when(condition, where, [&] {
    const std::vector<Handle> values = compute();
    for (u32 i = 0; i < count; ++i) {
      // Only now is the type known.
      const ir::Type type = out.type(Tracer::at(where).read(values[i]));
      out.append_at(depth, [&] { tracer.slot(results[i]).binding.value = out.constant(type, 0); });
      tracer.write(results[i], values[i]);
    }
  });
  return results;
}

[[noreturn]] void refuse_memory(std::string_view operation, Site where) {
  Tracer::at(where).refuse(fmt::format(
      "{} a view of memory, and this one computes its elements; use read and write", operation));
}

class SliceStorage final : public ViewStorage {
 public:
  SliceStorage(Handle slice, const Span& span)
      : ViewStorage({.width = span.element.lanes, .is_checked = span.is_checked}), slice_(slice) {}

  Handle extent(u32 /*axis*/, Scalar type, Site where) const override {
    return length(slice_, type, where);
  }

  Handle accepts(const Coordinates& at, Site where) const override {
    Tracer& tracer = Tracer::at(where);
    return is_within(at, {tracer.add(tracer.span(slice_).length)}, where);
  }

  Handle read(const Coordinates& at, Guard guard, Site where) const override {
    return read_reference(*this, at, guard, where);
  }

  void write(const Coordinates& at, Handle value, Guard guard, Site where) const override {
    write_reference(*this, at, value, guard, where);
  }

  Handle reference(const Coordinates& at, Guard guard, Site where) const override {
    return guarded(trace::reference(slice_, at[0], where), guard, where);
  }

  Handle linear_slice(const Coordinates& first, const Coordinates& last, Handle has_any,
                      Site where) const override {
    Tracer& tracer = Tracer::at(where);
    ir::Builder& out = tracer.out;
    const ir::Values ends =
        widened(out, as_unsigned(out, tracer.read(first[0])), tracer.read(last[0]));
    const Value count = out.with(Opcode::add, out.apply(Opcode::sub, {ends[1], ends[0]}), 1);
    const Value is_forward =
        out.apply(Opcode::and_, {tracer.read(has_any), out.apply(Opcode::le, ends)});
    const Value taken = out.select(is_forward, count, out.constant(out.type(count), 0));
    return subslice(slice_, first[0], tracer.add(taken), where);
  }

 private:
  Handle slice_;
};

class PrefixStorage final : public MappedStorage {
 public:
  PrefixStorage(StoragePointer storage, Handle count)
      : MappedStorage(std::move(storage), 1, Reach::anywhere, false), count_(count) {}

  Handle extent(u32 /*axis*/, Scalar type, Site where) const override {
    return extent_as(count_, type, where);
  }

 private:
  Coordinates map(const Coordinates& at, Site /*where*/) const override { return at; }
  Handle contains(const Coordinates& at, Site where) const override {
    return is_within(at, {count_}, where);
  }

  Handle count_;
};

}  // namespace

Handle sized(const ViewStorage& storage, Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Value given = tracer.read(value, storage.traits.width);
  if (const u32 lanes = tracer.out.type(given).lanes; lanes != storage.traits.width) {
    tracer.refuse(
        fmt::format("a vector of {} lanes meets a view of {}; launch with one width, or move the "
                    "lanes with extract and insert",
                    lanes, storage.traits.width));
  }
  return tracer.add(given);
}

Handle both(std::optional<Handle> so_far, Handle more, Site where) {
  return so_far ? apply(Opcode::and_, {*so_far, more}, where) : more;
}

Handle guarded(Handle element, Guard guard, Site where) {
  Tracer& tracer = Tracer::at(where);
  Place& place = *tracer.slot(element).origin.place;
  if (guard.is_checked) guard.holds = both(guard.holds, tracer.add(place.is_inside), where);
  place.is_checked = guard.holds.has_value();
  place.expects_misses = guard.expects_misses;
  if (guard.holds) place.is_inside = tracer.read(*guard.holds);
  return element;
}

Handle read_reference(const ViewStorage& storage, const Coordinates& at, Guard guard, Site where) {
  const Handle element = storage.reference(at, guard, where);
  Tracer& tracer = Tracer::at(where);
  return tracer.add(tracer.read(element));
}

void write_reference(const ViewStorage& storage, const Coordinates& at, Handle value, Guard guard,
                     Site where) {
  const Handle stored = sized(storage, value, where);
  Tracer::at(where).write(storage.reference(at, guard, where), stored);
}

std::optional<Handle> condition_of(const ViewStorage& storage, const Coordinates& at, Guard guard,
                                   Site where) {
  if (!guard.is_checked) return guard.holds;
  const Handle holds = both(guard.holds, storage.accepts(at, where), where);
  Tracer& tracer = Tracer::at(where);
  if (!guard.expects_misses) tracer.out.emit_effect(Opcode::note_bounds, {tracer.read(holds)}, {1});
  return holds;
}

Handle chosen(Handle condition, Handle a, Handle b, Site where) {
  const u32 lanes = width(a, where);
  return apply(Opcode::select, {broadcast(condition, lanes, where), a, b}, where);
}

Handle ViewStorage::count(Scalar type, Site where) const {
  Handle product = extent(0, type, where);
  for (u32 axis = 1; axis < traits.rank; ++axis)
    product = saturated_product(product, extent(axis, type, where), where);
  return product;
}

void ViewStorage::write(const Coordinates& /*at*/, Handle /*value*/, Guard /*guard*/,
                        Site where) const {
  Tracer::at(where).refuse("this view cannot be written; write to a view of memory");
}

Handle ViewStorage::reference(const Coordinates& /*at*/, Guard /*guard*/, Site where) const {
  refuse_memory("[], ref and atomic need", where);
}

Handle ViewStorage::linear_slice(const Coordinates& /*first*/, const Coordinates& /*last*/,
                                 Handle /*has_any*/, Site where) const {
  refuse_memory("as_linear_slice needs", where);
}

MappedStorage::MappedStorage(StoragePointer storage, u32 rank, Reach reach, bool is_huge)
    : ViewStorage({rank, storage->traits.width, storage->traits.is_checked, is_huge}),
      inner(std::move(storage)),
      reach_(reach) {}

void MappedStorage::examine_map(Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  tracer.open_if(0);
  map(Coordinates(traits.rank, tracer.add(out.constant(Scalar::u32, 0))), where);
  const ir::Region traced = out.close();
  out.open();
  tracer.abandon();
  ir::walk(traced, [&](const ir::Op& op) { map_touches_memory_ |= ir::is_access(op.code); });
}

Coordinates MappedStorage::map_if(std::optional<Handle> holds, const Coordinates& at,
                                  Site where) const {
  if (!holds || !map_touches_memory_) return map(at, where);
  return zeros_unless(*holds, inner->traits.rank, where, [&] { return map(at, where); });
}

Guard MappedStorage::inner_guard(const Coordinates& at, Guard guard, Site where) const {
  if (!guard.is_checked) return guard;
  return {reach_ != Reach::inside, guard.expects_misses,
          both(guard.holds, contains(at, where), where)};
}

Handle MappedStorage::accepts(const Coordinates& at, Site where) const {
  const Handle is_contained = contains(at, where);
  if (reach_ == Reach::inside) return is_contained;
  return both(is_contained, inner->accepts(map_if(is_contained, at, where), where), where);
}

Handle MappedStorage::read(const Coordinates& at, Guard guard, Site where) const {
  guard = inner_guard(at, guard, where);
  return inner->read(map_if(guard.holds, at, where), guard, where);
}

void MappedStorage::write(const Coordinates& at, Handle value, Guard guard, Site where) const {
  guard = inner_guard(at, guard, where);
  inner->write(map_if(guard.holds, at, where), value, guard, where);
}

Handle MappedStorage::reference(const Coordinates& at, Guard guard, Site where) const {
  guard = inner_guard(at, guard, where);
  return inner->reference(map_if(guard.holds, at, where), guard, where);
}

Handle MappedStorage::linear_slice(const Coordinates& first, const Coordinates& last,
                                   Handle has_any, Site where) const {
  has_any = both(has_any, contains(first, where), where);
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Coordinates clipped;
  for (u32 axis = 0; axis < traits.rank; ++axis) {
    const Value wanted = tracer.read(last[axis]);
    const Value end = out.with(Opcode::sub, tracer.read(extent(axis, Scalar::u64, where)), 1);
    const Value nearer = out.apply(Opcode::min, widened(out, wanted, end));
    clipped.push_back(tracer.add(out.convert(nearer, out.type(wanted).scalar)));
  }
  const Coordinates from = map_if(has_any, first, where);
  return inner->linear_slice(from, map_if(has_any, clipped, where), has_any, where);
}

ComputedStorage::ComputedStorage(u32 rank, u32 width, bool is_huge, Site where)
    : ViewStorage({rank, width, Tracer::at(where).signature.shape.is_checked, is_huge}) {}

Handle ComputedStorage::read(const Coordinates& at, Guard guard, Site where) const {
  const auto value = [&] { return std::vector{sized(*this, compute(at, where), where)}; };
  const std::optional<Handle> holds = condition_of(*this, at, guard, where);
  return (holds ? zeros_unless(*holds, 1, where, value) : value()).front();
}

void ComputedStorage::write(const Coordinates& at, Handle value, Guard guard, Site where) const {
  const Handle stored = sized(*this, value, where);
  when(condition_of(*this, at, guard, where), where, [&] { consume(at, stored, where); });
}

Handle ComputedStorage::compute(const Coordinates& /*at*/, Site where) const {
  Tracer::at(where).refuse(
      "this view can only be written; give its virtual tensor a read(p), or read the view under "
      "map_writes");
}

void ComputedStorage::consume(const Coordinates& at, Handle value, Site where) const {
  ViewStorage::write(at, value, {}, where);
}

StoragePointer slice_storage(Handle slice, Site where) {
  const Handle own = refer(slice, where);
  return std::make_shared<SliceStorage>(own, Tracer::at(where).span(own));
}

StoragePointer prefix_storage(StoragePointer storage, Handle count) {
  return std::make_shared<PrefixStorage>(std::move(storage), count);
}

Handle read_masked(const ViewStorage& storage, const Coordinates& at, Handle otherwise,
                   Site where) {
  const Handle fallback = sized(storage, otherwise, where);
  const Handle holds = storage.accepts(at, where);
  return chosen(holds, storage.read(at, settled(holds), where), fallback, where);
}

Handle linear_slice_of(const ViewStorage& storage, const Coordinates& first,
                       const Coordinates& size, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Coordinates last;
  Value has_any = out.constant(Scalar::bool_, 1);
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    Value count = tracer.read(size[axis]);
    if (out.type(count).bits() == 64) count = out.convert(count, Scalar::i64);  // -1 is a u64
    const Value is_positive = out.apply(Opcode::lt, {out.constant(out.type(count), 0), count});
    has_any = out.apply(Opcode::and_, {has_any, is_positive});
    const ir::Values parts = widened(out, tracer.read(first[axis]), as_unsigned(out, count));
    const Value beyond = out.with(Opcode::sub, parts[1], 1);
    last.push_back(tracer.add(out.apply(Opcode::saturating_add, {parts[0], beyond})));
  }
  return storage.linear_slice(first, last, tracer.add(has_any), where);
}

}  // namespace cubist::detail::trace
