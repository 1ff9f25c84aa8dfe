// Barrier objects, tiles, tensor maps and fragments.
#pragma once

#include <cubist/trace/views.hpp>

#include <array>

namespace cubist::detail::trace {

struct BarrierData {
  /// A slice of the whole array, and a u32 index into it.
  Handle memory, index;
};

BarrierData new_barriers(u32 count, u32 arrivals, Site where);
BarrierData barrier_at(BarrierData barriers, Handle index, Site where);
void apply(Opcode code, const BarrierData& barrier, std::optional<Handle> operand, Site where);
void copy_element(Handle to, Handle from, Site where);
void copy_slice(Handle to, Handle from, Site where);

struct TileData {
  /// A slice of the whole array.
  Handle memory;
  /// The two operands of a cubist_tile_form.
  Handle start, first_column;
  cubist_tile_form form;
  /// As they are stored, in scalars.
  u32 rows, columns;
  /// The tiles of the array, and the bytes from one to the next.
  u32 count, stride;
  u32 width = 1;

  // As they are indexed, in vectors.
  u32 indexed_rows() const { return form.is_transposed != 0 ? columns : rows; }
  u32 indexed_columns() const { return form.is_transposed != 0 ? rows : columns / width; }
  u32 bytes() const { return rows * columns * size_of(static_cast<Scalar>(form.scalar)); }
};

/// `swizzle` is in bytes. Without one, the tiles get the widest that suits them.
TileData new_tiles(Scalar type, u32 count, u32 rows, u32 columns, std::optional<u32> swizzle,
                   Site where);
TileData tile_at(TileData tiles, Handle index, Site where);
TileData tile_part(TileData tile, u32 rows, u32 columns, Handle i, Handle j, Site where);
TileData transposed(TileData tile, Site where);
TileData vectorized(TileData tile, u32 width, Site where);
Handle tile_reference(const TileData& tile, Handle row, Handle column, Site where);
StoragePointer tile_storage(const TileData& tile, Site where);

struct TensorMapData {
  /// A slice of all that the tensor reaches.
  Handle memory;
  u32 parameter;
  cubist_tensor_form form;
  u64 fill = 0;
  /// All zeros where the tile gives it.
  std::array<u32, 5> box{};
};

struct WindowsData {
  std::span<const u32> size, padding, stride, dilation, padding_after;
};

StoragePointer tensor_map_storage(const TensorMapData& map, Site where);
Handle tensor_map_size(const TensorMapData& map, u32 axis, Site where);
u64 tensor_map_fill(const TensorMapData& map, Literal value, Site where);
/// It is a store without a barrier.
void tensor_map_copy(const TensorMapData& map, const TileData& tile, const Coordinates& at,
                     const BarrierData* barrier, std::optional<Handle> cubes, Site where);
void tensor_map_im2col(const TensorMapData& map, const TileData& tile, const WindowsData& windows,
                       const std::array<Handle, 3>& at, const BarrierData& barrier, Site where);

struct FragmentData {
  u32 rows, columns;
  /// CUBIST_ROLE_A, _B or _C.
  u32 role;
  /// A group holds it, and not a plane.
  bool is_group;
  /// The type that it is laid out for.
  Scalar scalar;
  /// This unit's variables.
  std::vector<Handle> elements{};
};

struct ElementPosition {
  Handle row, column;
  /// Where several units hold the element, whether this is the first.
  std::optional<Handle> is_first;
};

FragmentData zeros(FragmentData form, Site where);
FragmentData copy(FragmentData fragment, Site where);
void assign(const FragmentData& fragment, const FragmentData& from, Site where);
ElementPosition position_of(const FragmentData& fragment, u32 element, Site where);
FragmentData cast_elements(FragmentData fragment, Scalar to, Site where);
/// The same values, laid out for their own type and that role.
FragmentData laid_out(const FragmentData& fragment, u32 role, Site where);
/// The values of `other` that belong to each element of `fragment`.
std::vector<Handle> aligned_with(const FragmentData& fragment, const FragmentData& other,
                                 Site where);
FragmentData fragment_part(const FragmentData& fragment, u32 rows, u32 columns, u32 i, u32 j,
                           Site where);
FragmentData reduce_rows(Opcode code, const FragmentData& fragment, Site where);
void load(const FragmentData& fragment, const TileData& tile, Site where);
void store(const FragmentData& fragment, const TileData& tile, Site where);
void mma(const FragmentData& c, const FragmentData& a, const FragmentData& b, Site where);
void group_mma(const FragmentData& c, const TileData& a, const TileData& b, Site where);
void group_mma(const FragmentData& c, const FragmentData& a, const TileData& b, Site where);

}  // namespace cubist::detail::trace
