// Where tiles and views meet.

#include "trace/term.hpp"
#include "trace/views.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

class TileStorage final : public ViewStorage {
 public:
  TileStorage(const TileData& tile, bool is_checked)
      : ViewStorage({.rank = 2, .width = tile.width, .is_checked = is_checked}), tile_(tile) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return literal(type, Literal(axis == 0 ? tile_.indexed_rows() : tile_.indexed_columns()),
                   Fit::exact, where);
  }

  Handle accepts(const Coordinates& at, Site where) const override {
    return is_within(at, {extent(0, Scalar::u32, where), extent(1, Scalar::u32, where)}, where);
  }

  Handle read(const Coordinates& at, Guard guard, Site where) const override {
    return read_reference(*this, at, guard, where);
  }

  void write(const Coordinates& at, Handle value, Guard guard, Site where) const override {
    write_reference(*this, at, value, guard, where);
  }

  Handle reference(const Coordinates& at, Guard guard, Site where) const override {
    return guarded(tile_reference(tile_, at[0], at[1], where), guard, where);
  }

  Handle linear_slice(const Coordinates& /*first*/, const Coordinates& /*last*/, Handle /*has_any*/,
                      Site where) const override {
    Tracer::at(where).refuse(
        "the order of a tile's elements depends on the device, so it has no linear slice; use ref, "
        "or shared<T>({rows, columns})");
  }

 private:
  TileData tile_;
};

/// The tile's sizes on the last two axes.
std::vector<BoxSide> plain_box(u32 rank, const TileData& tile, Site where) {
  if (rank == 1 && tile.indexed_rows() != 1) {
    Tracer::at(where).refuse(fmt::format(
        "a view of one axis cannot fill {} rows; use a tile of one row", tile.indexed_rows()));
  }
  std::vector<BoxSide> sides(rank);
  sides.back().size = tile.indexed_columns();
  if (rank > 1) sides[rank - 2].size = tile.indexed_rows();
  return sides;
}

u64 volume(const std::vector<BoxSide>& sides) {
  u64 product = 1;
  for (const BoxSide& side : sides) product *= side.size;
  return product;
}

/// What lies outside the storage loads as `fill`, or as 0.
void copy_elements(const ViewStorage& storage, const Coordinates& at,
                   const std::vector<BoxSide>& sides, const TileData& tile,
                   const BarrierData* barrier, std::optional<Handle> fill, Site where) {
  const TileStorage shared(tile, false);
  const auto copy_one = [&](Handle row, Handle column) {
    Coordinates own = at;
    for (u32 axis = 0; axis < own.size(); ++axis) {
      const auto [size, row_step] = sides[axis];
      if (size == 1) continue;
      const Term distance = axis + 1 == own.size() ? Term(column) : Term(row) / row_step % size;
      own[axis] = (Term(displacement(at[axis], storage, axis, where)) + distance).handle();
    }
    const Coordinates in_tile{row, column};
    if (barrier == nullptr) {
      storage.write(own, shared.read(in_tile, {}, where), explicit_guard, where);
    } else {
      const Handle value =
          fill ? read_masked(storage, own, *fill, where) : storage.read(own, explicit_guard, where);
      shared.write(in_tile, value, {}, where);
    }
  };
  count_up(word(0), word(tile.indexed_rows()), 1, where, [&](Handle row) {
    count_up(word(0), word(tile.indexed_columns()), 1, where,
             [&](Handle column) { copy_one(row, column); });
  });
  if (barrier != nullptr)
    apply(Opcode::barrier_complete, *barrier, word(tile.bytes()).handle(), where);
}

/// How far a storage reaches on one axis from a box's first element.
struct Margins {
  Term before, after;

  Margins(const ViewStorage& storage, const Coordinates& first, u32 axis, Site where)
      : before(cast(cast(first[axis], Scalar::i32, where), Scalar::i64, where)),
        after(Term(cast(storage.extent(axis, Scalar::u32, where), Scalar::i64, where)) - before) {}
};

}  // namespace

StoragePointer tile_storage(const TileData& tile, Site where) {
  return std::make_shared<TileStorage>(tile, Tracer::at(where).signature.shape.is_checked);
}

TensorBox ViewStorage::tensor_box(const Coordinates& /*at*/, const TileData& /*tile*/,
                                  Site /*where*/) const {
  return {};
}

TensorBox MappedStorage::tensor_box(const Coordinates& at, const TileData& tile, Site where) const {
  if (boxes() == Boxes::moved || inner->traits.rank < std::min(traits.rank, 2U)) {
    Tracer::at(where).refuse(
        "a tensor map copies a box of its tensor's last two axes, and this view's layout moves "
        "those; permute, broadcast or reshape the tensor on the host");
  }
  const bool is_kept = boxes() == Boxes::kept;
  const Coordinates mapped = is_kept ? displacements(map(at, where), *inner, where)
                                     : Coordinates(inner->traits.rank, at[0]);
  TensorBox box = inner->tensor_box(mapped, tile, where);
  if (!is_kept) box.is_exact.reset();

  const std::vector<BoxSide> inner_sides = std::exchange(box.sides, {});
  for (u32 axis = 0; axis < traits.rank; ++axis) {
    const u32 below = storage_axis(axis);
    const bool has_axis_below = below < inner_sides.size();
    const BoxSide side = box.sides.emplace_back(has_axis_below ? inner_sides[below] : BoxSide());
    if (!box.is_exact) continue;
    // The box may overhang an edge of this view only where the storage cuts it no later.
    const Margins own(*this, at, axis, where);
    Term starts_right = own.before.is_at_least(0), ends_right = own.after.is_at_least(side.size);
    if (has_axis_below) {
      const Margins other(*inner, mapped, below, where);
      starts_right = starts_right | (other.before <= own.before);
      ends_right = ends_right | (other.after <= own.after);
    }
    box.is_exact = both(box.is_exact, (starts_right & ends_right).handle(), where);
  }
  if (volume(box.sides) != volume(inner_sides)) {
    Tracer::at(where).refuse(
        "this tile's box lies along an axis of the tensor map that the view lacks; use a box of 1 "
        "there, or a view that has the axis");
  }
  return box;
}

void copy_tile(const ViewStorage& storage, const Coordinates& at, const TileData& tile,
               const BarrierData* barrier, Site where) {
  if (!storage.is_of_tensor_map()) {
    const std::vector<BoxSide> sides = plain_box(storage.traits.rank, tile, where);
    return copy_elements(storage, at, sides, tile, barrier, std::nullopt, where);
  }
  Tracer& tracer = Tracer::at(where);
  const Coordinates first = displacements(at, storage, where);
  const TensorBox box = storage.tensor_box(first, tile, where);
  const Handle fill = tracer.add(tracer.out.constant(sdk::element_of(tile.form), box.map->fill));
  if (!box.is_exact) return copy_elements(storage, first, box.sides, tile, barrier, fill, where);

  branch(
      *box.is_exact, where,
      [&] { tensor_map_copy(*box.map, tile, box.first, barrier, std::nullopt, where); },
      [&] { copy_elements(storage, first, box.sides, tile, barrier, fill, where); });
}

}  // namespace cubist::detail::trace
