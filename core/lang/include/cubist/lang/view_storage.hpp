// The untyped interface under views. Not for users.
#pragma once

#include <cubist/lang/memory.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace cubist::lang {
class Barrier;
}

namespace cubist::lang::detail {

struct TensorBox;
struct TileData;

/// An integer of any type for each axis.
using Coordinates = std::vector<Handle>;

/// Goes down with an access. Where it fails, a read gives 0 and a write does nothing.
struct Guard {
  /// Whether the storages from here on have yet to check the access.
  bool is_checked = false;
  /// The program counts on a miss doing no harm, so the checker reports none.
  bool expects_misses = false;
  /// The checks so far, as a bool.
  std::optional<Handle> holds{};
};

/// For `read_checked` and its like.
inline constexpr Guard explicit_guard{.is_checked = true, .expects_misses = true};

class ViewStorage;
using StoragePointer = std::shared_ptr<const ViewStorage>;

struct StorageTraits {
  u32 rank = 1;
  u32 width = 1;
  /// Whether a plain `read` or `write` is.
  bool is_checked = true;
  /// It may have more than 2^32 elements.
  bool is_huge = false;
};

/// Elements that coordinates address: a slice, a user's code, or another storage through a layout.
/// An operation that is not pure virtual refuses the kernel, unless it is overridden.
class ViewStorage {
 public:
  explicit ViewStorage(StorageTraits own) : traits(own) {}
  virtual ~ViewStorage() = default;

  const StorageTraits traits;

  /// As a u32 or a u64. One that may not fit is refused.
  virtual Handle extent(u32 axis, Scalar type, Where where) const = 0;
  /// The product of the shape, or else the type's largest value.
  virtual Handle count(Scalar type, Where where) const;
  /// This is harmless at any coordinates.
  virtual Handle accepts(const Coordinates& at, Where where) const = 0;
  virtual Handle read(const Coordinates& at, Guard guard, Where where) const = 0;
  virtual void write(const Coordinates& at, Handle value, Guard guard, Where where) const;
  virtual Handle reference(const Coordinates& at, Guard guard, Where where) const;
  /// The memory from `first` through `last`, or none of it where `has_any` is false.
  virtual Handle linear_slice(const Coordinates& first, const Coordinates& last, Handle has_any,
                              Where where) const;
  virtual bool is_of_tensor_map() const { return false; }
  /// Where that is so: how the tensor map would copy the tile from the u32 coordinates `at` on.
  virtual TensorBox tensor_box(const Coordinates& at, const TileData& tile, Where where) const;
  /// The elements in row-major order, if there is a better way to them than to divide by the
  /// extents; else null.
  virtual StoragePointer linear(Where /*where*/) const { return nullptr; }

  /// For a plain `read` or `write`.
  Guard usual_guard() const { return {traits.is_checked}; }
};

/// A storage through a layout. Each operation maps its coordinates, and goes on to `inner`.
class MappedStorage : public ViewStorage {
 public:
  Handle accepts(const Coordinates& at, Where where) const final;
  Handle read(const Coordinates& at, Guard guard, Where where) const final;
  void write(const Coordinates& at, Handle value, Guard guard, Where where) const final;
  Handle reference(const Coordinates& at, Guard guard, Where where) const final;
  Handle linear_slice(const Coordinates& first, const Coordinates& last, Handle has_any,
                      Where where) const final;
  bool is_of_tensor_map() const override { return inner->is_of_tensor_map(); }
  TensorBox tensor_box(const Coordinates& at, const TileData& tile, Where where) const override;

 protected:
  /// Whether what the layout contains is known to land inside the storage.
  enum class Reach : u8 { anywhere, inside };
  /// What becomes of a box in the storage.
  enum class Boxes : u8 { moved, unknown, kept };

  MappedStorage(StoragePointer storage, u32 rank, Reach reach, bool is_huge);

  /// Arithmetic is harmless at any coordinates, but a look-up in a table needs a branch. This
  /// traces `map` once in vain, to tell which it is.
  void examine_map(Where where);

  virtual Coordinates map(const Coordinates& at, Where where) const = 0;
  virtual Handle contains(const Coordinates& at, Where where) const = 0;
  virtual Boxes boxes() const { return Boxes::moved; }
  /// The axis of `inner` that a box's side lies along, or a number that is no axis.
  virtual u32 storage_axis(u32 axis) const { return axis + inner->traits.rank - traits.rank; }

  const StoragePointer inner;

 private:
  Guard inner_guard(const Coordinates& at, Guard guard, Where where) const;
  Coordinates map_if(std::optional<Handle> holds, const Coordinates& at, Where where) const;

  Reach reach_;
  bool map_touches_memory_ = false;
};

/// A user's code, which runs only where the guard holds.
class ComputedStorage : public ViewStorage {
 public:
  Handle read(const Coordinates& at, Guard guard, Where where) const final;
  void write(const Coordinates& at, Handle value, Guard guard, Where where) const final;

 protected:
  ComputedStorage(u32 rank, u32 width, bool is_huge, Where where);

  /// The default refuses.
  virtual Handle compute(const Coordinates& at, Where where) const;
  virtual void consume(const Coordinates& at, Handle value, Where where) const;
};

StoragePointer slice_storage(Handle slice, Where where);

/// A coordinate in a layout's type. One that does not fit stays outside every shape.
Handle coordinate(Handle value, Scalar type, Where where);
/// The same for what is added to a storage's coordinates on an axis, as a u32.
Handle displacement(Handle value, const ViewStorage& storage, u32 axis, Where where);
/// An integer of any type as a u32 extent: 0 if it is negative, and at most the largest.
Handle clamped_extent(Handle value, Where where);
/// Of two unsigned integers, or else their type's largest value.
Handle saturated_product(Handle a, Handle b, Where where);
/// A layout's extent as a u32 or a u64.
Handle extent_as(Handle extent, Scalar type, Where where);
/// Whether each coordinate is from 0 up to its extent.
Handle is_within(const Coordinates& at, const Coordinates& shape, Where where);
/// Refuses a storage that 32-bit coordinates do not cover.
void require_narrow(const ViewStorage& storage, Where where);
/// Its `count`, as a u32 or a u64. One that the launch knows not to fit is refused.
Handle element_count(const ViewStorage& storage, Scalar type, Where where);
/// The first `count` elements of a storage of one axis.
StoragePointer prefix_storage(StoragePointer storage, Handle count);
u32 checked_axis(Literal axis, u32 rank, Where where);
void require_permutation(std::span<const u32> axes, Where where);
/// The log2 of the elements in the 16 bytes that a swizzle of `bytes` keeps together.
u32 swizzle_base(u32 bytes, u32 element_bytes, Where where);
u64 array_length(std::span<const Literal> shape, Where where);

/// An unsigned integer that knows whether a sum or a product on the way to it has wrapped.
class Watched {
 public:
  template <class I>
  explicit Watched(const Val<I>& value) : value_(value.handle()) {}

  Watched operator+(const Watched& other) const;
  Watched operator*(const Watched& other) const;
  Bool has_wrapped() const;

 private:
  Watched(Handle value, Handle wraps, const Watched& left, const Watched& right);

  Handle value_;
  std::optional<Handle> has_wrapped_;
};

/// Between a tile and the box from `at` on; without a barrier, it stores.
void copy_tile(const ViewStorage& storage, const Coordinates& at, const TileData& tile,
               const Barrier* barrier, Where where);
Handle read_masked(const ViewStorage& storage, const Coordinates& at, Handle otherwise,
                   Where where);
Handle linear_slice_of(const ViewStorage& storage, const Coordinates& first,
                       const Coordinates& size, Where where);

}  // namespace cubist::lang::detail
