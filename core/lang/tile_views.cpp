// Where tiles and views meet.
#include <cubist/lang/barrier.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/tile.hpp>

#include "lang/views.hpp"

#include <fmt/format.h>

namespace cubist::lang::detail {
namespace {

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

}  // namespace

StoragePointer tile_storage(const TileData& tile, Where where) {
  return std::make_shared<TileStorage>(tile, Tracer::at(where).signature.shape.is_checked);
}

void ViewStorage::copy_tile(const Coordinates& at, const TileData& data, const Barrier* barrier,
                            Where where) const {
  const Tile<u8> tile(data, where);
  const TileStorage shared(data, false);
  if (at.size() == 1 && tile.rows() != 1) {
    Tracer::at(where).refuse(
        fmt::format("a view of one axis cannot fill {} rows; use a tile of one row", tile.rows()));
  }
  const auto moved = [&](Handle first, const U32& distance) {
    return apply(Opcode::add, {displacement(first, where), distance.handle()}, where);
  };
  for (const U32& row : range(tile.rows(), where)) {
    for (const U32& column : range(tile.columns(), where)) {
      Coordinates own = at;
      own.back() = moved(own.back(), column);
      if (own.size() > 1) own.end()[-2] = moved(own.end()[-2], row);
      const Coordinates in_tile{row.handle(), column.handle()};
      if (barrier != nullptr) {
        shared.write(in_tile, read(own, {Check::all}, where), {}, where);
      } else {
        write(own, shared.read(in_tile, {}, where), {Check::all}, where);
      }
    }
  }
  if (barrier == nullptr) return;
  apply(Opcode::barrier_complete, barrier->data(), U32(tile.bytes(), where).handle(), where);
}

void MappedStorage::copy_tile(const Coordinates& at, const TileData& tile, const Barrier* barrier,
                              Where where) const {
  if (!is_of_tensor_map()) return ViewStorage::copy_tile(at, tile, barrier, where);
  if (!keeps_boxes() || inner->traits.rank < std::min(traits.rank, 2U)) {
    Tracer::at(where).refuse(
        "a tensor map copies a box of its tensor's last two axes, and this view's layout moves "
        "those; permute, broadcast or reshape the tensor on the host");
  }
  inner->copy_tile(map(at, where), tile, barrier, where);
}

}  // namespace cubist::lang::detail
