// Where tiles and views meet.
#include <cubist/lang/barrier.hpp>
#include <cubist/lang/macros.hpp>
#include <cubist/lang/operators.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/tensor_map.hpp>

#include "lang/views.hpp"

#include <fmt/format.h>

namespace cubist::lang::detail {
namespace {

using ir::Value;

class TileStorage final : public ViewStorage {
 public:
  TileStorage(const TileData& tile, bool is_checked)
      : ViewStorage({.rank = 2, .width = tile.width, .is_checked = is_checked}),
        tile_(tile, Where()) {}

  Handle extent(u32 axis, Scalar type, Where where) const override {
    return literal(type, Literal(axis == 0 ? tile_.rows() : tile_.columns()), Fit::exact, where);
  }

  Handle accepts(const Coordinates& at, Where where) const override {
    return is_within(at, {extent(0, Scalar::u32, where), extent(1, Scalar::u32, where)}, where);
  }

  Handle read(const Coordinates& at, Guard guard, Where where) const override {
    return read_reference(*this, at, guard, where);
  }

  void write(const Coordinates& at, Handle value, Guard guard, Where where) const override {
    write_reference(*this, at, value, guard, where);
  }

  Handle reference(const Coordinates& at, Guard guard, Where where) const override {
    return guarded(tile_reference(tile_.data(), at[0], at[1], where), guard, where);
  }

  Handle linear_slice(const Coordinates& /*first*/, const Coordinates& /*last*/, Handle /*has_any*/,
                      Where where) const override {
    Tracer::at(where).refuse(
        "the order of a tile's elements depends on the device, so it has no linear slice; use ref, "
        "or shared<T>({rows, columns})");
  }

 private:
  Tile<u8> tile_;
};

/// The tile's sizes on the last two axes.
std::vector<BoxSide> plain_box(u32 rank, const Tile<u8>& tile, Where where) {
  if (rank == 1 && tile.rows() != 1) {
    Tracer::at(where).refuse(
        fmt::format("a view of one axis cannot fill {} rows; use a tile of one row", tile.rows()));
  }
  std::vector<BoxSide> sides(rank);
  sides.back().size = tile.columns();
  if (rank > 1) sides[rank - 2].size = tile.rows();
  return sides;
}

u64 volume(const std::vector<BoxSide>& sides) {
  u64 product = 1;
  for (const BoxSide& side : sides) product *= side.size;
  return product;
}

/// What lies outside the storage loads as `fill`, or as 0.
void copy_elements(const ViewStorage& storage, const Coordinates& at,
                   const std::vector<BoxSide>& sides, const Tile<u8>& tile, const Barrier* barrier,
                   std::optional<Handle> fill, Where where) {
  const TileStorage shared(tile.data(), false);
  for (const U32& row : range(tile.rows(), where)) {
    for (const U32& column : range(tile.columns(), where)) {
      Coordinates own = at;
      for (u32 axis = 0; axis < own.size(); ++axis) {
        const auto [size, row_step] = sides[axis];
        if (size == 1) continue;
        const U32 distance = axis + 1 == own.size() ? U32(column) : U32(row / row_step % size);
        const Handle first = displacement(at[axis], storage, axis, where);
        own[axis] = apply(Opcode::add, {first, distance.handle()}, where);
      }
      const Coordinates in_tile{row.handle(), column.handle()};
      if (barrier == nullptr) {
        storage.write(own, shared.read(in_tile, {}, where), explicit_guard, where);
      } else {
        const Handle value = fill ? read_masked(storage, own, *fill, where)
                                  : storage.read(own, explicit_guard, where);
        shared.write(in_tile, value, {}, where);
      }
    }
  }
  if (barrier == nullptr) return;
  apply(Opcode::barrier_complete, barrier->data(), U32(tile.bytes(), where).handle(), where);
}

Coordinates displacements(Coordinates at, const ViewStorage& storage, Where where) {
  for (u32 axis = 0; axis < at.size(); ++axis)
    at[axis] = displacement(at[axis], storage, axis, where);
  return at;
}

/// How far a storage reaches on one axis from a box's first element.
struct Margins {
  I64 before, after;

  Margins(const ViewStorage& storage, const Coordinates& first, u32 axis, Where where)
      : before(cast(cast(first[axis], Scalar::i32, where), Scalar::i64, where)),
        after(I64(cast(storage.extent(axis, Scalar::u32, where), Scalar::i64, where)) - before) {}
};

}  // namespace

StoragePointer tile_storage(const TileData& tile, Where where) {
  return std::make_shared<TileStorage>(tile, Tracer::at(where).signature.shape.is_checked);
}

TensorBox ViewStorage::tensor_box(const Coordinates& /*at*/, const TileData& /*tile*/,
                                  Where /*where*/) const {
  return {};
}

TensorBox MappedStorage::tensor_box(const Coordinates& at, const TileData& tile,
                                    Where where) const {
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
    Bool starts_right = own.before >= 0, ends_right = own.after >= side.size;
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

void copy_tile(const ViewStorage& storage, const Coordinates& at, const TileData& data,
               const Barrier* barrier, Where where) {
  const Tile<u8> tile(data, where);
  if (!storage.is_of_tensor_map()) {
    const std::vector<BoxSide> sides = plain_box(storage.traits.rank, tile, where);
    return copy_elements(storage, at, sides, tile, barrier, std::nullopt, where);
  }
  Tracer& tracer = Tracer::at(where);
  const Coordinates first = displacements(at, storage, where);
  const TensorBox box = storage.tensor_box(first, data, where);
  const Handle fill = tracer.add(tracer.out.constant(sdk::element_of(data.form), box.map->fill));
  if (!box.is_exact) return copy_elements(storage, first, box.sides, tile, barrier, fill, where);

  CUBIST_IF (Bool(*box.is_exact)) {
    const BarrierData* loaded = barrier != nullptr ? &barrier->data() : nullptr;
    tensor_map_copy(*box.map, data, box.first, loaded, std::nullopt, where);
  } else {
    copy_elements(storage, first, box.sides, tile, barrier, fill, where);
  }
}

}  // namespace cubist::lang::detail
