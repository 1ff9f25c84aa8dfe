#include "schedule/memory/homes.hpp"

namespace cubist::schedule::memory {

using namespace ir;

namespace {

constexpr u32 line_bytes = 64;

Attributes place_in(const Home& home, u64 skip) {
  const u32 size = Type(home.scalar).bytes();
  return {home.root, size, skip * size, size};
}

}  // namespace

Value Home::read(Writer& out, Value at, u64 skip, std::optional<Value> guard) const {
  const Scalar stored = Writer::stored_type(scalar);
  const Value element = guard
                            ? out.emit(Opcode::load_if, stored, {at, *guard}, place_in(*this, skip))
                            : out.emit(Opcode::load, stored, {at}, place_in(*this, skip));
  return out.from_stored(element, scalar);
}

void Home::write(Writer& out, Value at, Value element, u64 skip, std::optional<Value> guard) const {
  Values operands{at, out.to_stored(out.convert(element, scalar))};
  if (guard) operands.push_back(*guard);
  out.emit_effect(guard ? Opcode::store_if : Opcode::store, operands, place_in(*this, skip));
}

Home Homes::take(Scalar scalar, u32 rows, u32 columns) {
  const u32 size = Type(scalar).bytes();
  u32 pitch = columns;
  // Rows that lie a power of two apart would all fall in a few sets of the cache.
  if (rows > 1 && columns * size % (8 * line_bytes) == 0) pitch += line_bytes / size;
  const Home home{pool_.take(u64{rows} * pitch * size, line_bytes), scalar, rows, columns, pitch};
  hold(home);
  return home;
}

void Homes::release(const Home& home) {
  reserve(home);
  --counts_[home.root].holders;
  end_reservation(home);
}

void Homes::end_reservation(const Home& home) {
  Claims& count = counts_[home.root];
  if (--count.reservations == 0 && count.holders == 0) pool_.give_back(home.root);
}

void for_lanes(Writer& out, u32 lanes, u32 count, const std::function<void(Value)>& visit,
               u64 unroll) {
  const Value lane = lanes > 1 ? out.input(Opcode::lane_id) : out.number(0);
  const u32 whole = count / lanes;
  out.count_to(whole, unroll, [&](Value step) { visit(out.add(out.times(step, lanes), lane)); });
  if (count % lanes != 0)
    out.when(out.is_below(lane, count % lanes), [&] { visit(out.plus(lane, u64{whole} * lanes)); });
}

void for_pieces(Writer& out, u32 extent, u32 size, Count needed,
                const std::function<void(Value, u32)>& visit) {
  const u32 whole = extent / size;
  const auto visit_whole = [&](Value number) { visit(number, size); };
  if (needed && whole > 1) {
    out.count_to_value(out.with(Opcode::min, out.over(out.plus(*needed, size - 1), size), whole), 1,
                       visit_whole);
  } else {
    out.count_to(whole, 1, visit_whole);
  }
  if (extent % size == 0) return;
  out.when(needed ? Count(out.negated(out.is_below(*needed, whole * size + 1))) : std::nullopt,
           [&] { visit(out.number(whole), extent % size); });
}

void for_rows(Writer& out, u32 rows, Count needed, const std::function<void(Value)>& visit) {
  if (!needed || rows <= register_rows) return out.count_to(rows, 0, visit);
  const Value patches = out.over(out.plus(*needed, register_rows - 1), register_rows);
  out.count_to_value(out.with(Opcode::min, out.times(patches, register_rows), rows), 1, visit);
}

}  // namespace cubist::schedule::memory
