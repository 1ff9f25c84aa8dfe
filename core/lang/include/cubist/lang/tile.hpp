// Matrices in shared memory, laid out for tensor maps and matrix units.
#pragma once

#include <cubist/lang/view.hpp>
#include <cubist/trace/tiles.hpp>

namespace cubist::lang {

/// How a tile permutes the elements of its rows to avoid bank conflicts, by spreading each column
/// over the banks of shared memory. The number is the width in bytes within which elements move. A
/// device without banks ignores it.
enum class Swizzle : u8 {
  none = 0,
  /// The widest swizzle that divides a row, if the number of rows is a multiple of 8; else none.
  automatic = 1,
  bytes32 = 32,
  bytes64 = 64,
  bytes128 = 128,
};

namespace detail {

inline std::optional<u32> bytes_of(Swizzle swizzle) {
  return swizzle == Swizzle::automatic ? std::nullopt : std::optional(static_cast<u32>(swizzle));
}

}  // namespace detail

/// A matrix in shared memory, laid out for tensor maps and matrix hardware. The order of its
/// elements depends on the device. Copies of a tile name the same memory.
template <class T>
class Tile {
  static_assert(!std::is_const_v<T> && !StructType<T> && !BoolType<T>, "a tile holds numbers");

 public:
  /// Declares a tile for each cube. Its contents start undefined.
  Tile(u32 rows, u32 columns, Swizzle swizzle = Swizzle::automatic, Where where = Where::current())
    requires(!is_vec<T>)
      : data_(detail::new_tiles(detail::scalar_of<T>(where), 1, rows, columns,
                                detail::bytes_of(swizzle), where)),
        name_(where) {}
  explicit Tile(const detail::TileData& data, Where where = Where::current())
      : data_(data), name_(where) {}
  Tile(const Tile& other, Where where = Where::current())
      : data_(other.data_), name_(other.name_, where) {}
  Tile& operator=(Tile other) {
    name_ = other.name_;
    data_ = other.data_;
    return *this;
  }

  u32 rows() const { return data_.indexed_rows(); }
  u32 columns() const { return data_.indexed_columns(); }
  /// Returns the tile's size in bytes, which is what a barrier must expect for a load into it.
  u32 bytes() const { return data_.bytes(); }

  /// Reads or stores an element, as in `tile[{row, column}] = x`. Each axis is bounds-checked.
  Val<T>&& operator[](const detail::Indices<2>& at) const {
    return detail::snapshot_of<T>(ref(at).handle());
  }
  /// Returns a reference to the element at `{row, column}`.
  Ref<T> ref(const detail::Indices<2>& at) const {
    return Ref<T>(detail::tile_reference(data_, at.handles[0], at.handles[1], at.where));
  }

  /// Returns the same memory as a `View`.
  View<T, 2> view(Where where = Where::current()) const {
    return {detail::tile_storage(data_, where), where};
  }

  /// Cuts the tile into equal parts of `rows` by `columns`, and returns the one that is `i` parts
  /// down and `j` parts across, without a copy. Both indices wrap around.
  Tile part(u32 rows, u32 columns, detail::Index i, detail::Index j) const {
    return Tile(detail::tile_part(data_, rows, columns, i.handle, j.handle, j.where), j.where);
  }

  /// Returns the same memory with rows and columns exchanged.
  Tile transposed(Where where = Where::current()) const {
    return Tile(detail::transposed(data_, where));
  }

  /// Returns the same memory with vectors of `width` lanes, and at most 16 bytes, along its rows.
  Tile<Vec<Lane<T>>> vectorized(u32 width, Where where = Where::current()) const {
    return Tile<Vec<Lane<T>>>(detail::vectorized(data_, width, where));
  }

  const detail::TileData& data() const { return data_; }

 private:
  detail::TileData data_;
  detail::Name name_;
};

/// A ring of tiles of one size, one for each stage of a pipeline.
template <class T>
class Tiles {
 public:
  /// Declares `count` tiles, each like `Tile<T>(rows, columns, swizzle)`.
  Tiles(u32 count, u32 rows, u32 columns, Swizzle swizzle = Swizzle::automatic,
        Where where = Where::current())
      : first_(detail::new_tiles(detail::scalar_of<T>(where), count, rows, columns,
                                 detail::bytes_of(swizzle), where)),
        name_(where) {}

  u32 size() const { return first_.count; }

  /// Returns the tile at `index` modulo `size()`, so that -1 is the last.
  Tile<T> operator[](detail::Index index) const {
    return Tile<T>(detail::tile_at(first_, index.handle, index.where), index.where);
  }

 private:
  detail::TileData first_;
  detail::Name name_;
};

}  // namespace cubist::lang
