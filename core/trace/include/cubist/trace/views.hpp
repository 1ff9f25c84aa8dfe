// What a view names: a storage, whose elements coordinates address.
#pragma once

#include <cubist/trace/memory.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace cubist::detail::trace {

struct BarrierData;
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
  virtual Handle extent(u32 axis, Scalar type, Site where) const = 0;
  /// The product of the shape, or else the type's largest value.
  virtual Handle count(Scalar type, Site where) const;
  /// This is harmless at any coordinates.
  virtual Handle accepts(const Coordinates& at, Site where) const = 0;
  virtual Handle read(const Coordinates& at, Guard guard, Site where) const = 0;
  virtual void write(const Coordinates& at, Handle value, Guard guard, Site where) const;
  virtual Handle reference(const Coordinates& at, Guard guard, Site where) const;
  /// The memory from `first` through `last`, or none of it where `has_any` is false.
  virtual Handle linear_slice(const Coordinates& first, const Coordinates& last, Handle has_any,
                              Site where) const;
  virtual bool is_of_tensor_map() const { return false; }
  /// Where that is so: how the tensor map would copy the tile from the u32 coordinates `at` on.
  virtual TensorBox tensor_box(const Coordinates& at, const TileData& tile, Site where) const;
  /// The elements in row-major order, if there is a better way to them than to divide by the
  /// extents; else null.
  virtual StoragePointer linear(Site /*where*/) const { return nullptr; }

  /// For a plain `read` or `write`.
  Guard usual_guard() const { return {traits.is_checked}; }
};

/// What a layout makes of a box of elements.
enum class Boxes : u8 { moved, unknown, kept };

/// A storage through a layout. Each operation maps its coordinates, and goes on to `inner`.
class MappedStorage : public ViewStorage {
 public:
  Handle accepts(const Coordinates& at, Site where) const final;
  Handle read(const Coordinates& at, Guard guard, Site where) const final;
  void write(const Coordinates& at, Handle value, Guard guard, Site where) const final;
  Handle reference(const Coordinates& at, Guard guard, Site where) const final;
  Handle linear_slice(const Coordinates& first, const Coordinates& last, Handle has_any,
                      Site where) const final;
  bool is_of_tensor_map() const override { return inner->is_of_tensor_map(); }
  TensorBox tensor_box(const Coordinates& at, const TileData& tile, Site where) const override;

 protected:
  /// Whether what the layout contains is known to land inside the storage.
  enum class Reach : u8 { anywhere, inside };

  MappedStorage(StoragePointer storage, u32 rank, Reach reach, bool is_huge);

  /// Arithmetic is harmless at any coordinates, but a look-up in a table needs a branch. This
  /// traces `map` once in vain, to tell which it is.
  void examine_map(Site where);

  virtual Coordinates map(const Coordinates& at, Site where) const = 0;
  virtual Handle contains(const Coordinates& at, Site where) const = 0;
  virtual Boxes boxes() const { return Boxes::moved; }
  /// The axis of `inner` that a box's side lies along, or a number that is no axis.
  virtual u32 storage_axis(u32 axis) const { return axis + inner->traits.rank - traits.rank; }

  const StoragePointer inner;

 private:
  Guard inner_guard(const Coordinates& at, Guard guard, Site where) const;
  Coordinates map_if(std::optional<Handle> holds, const Coordinates& at, Site where) const;

  Reach reach_;
  bool map_touches_memory_ = false;
};

/// A user's code, which runs only where the guard holds.
class ComputedStorage : public ViewStorage {
 public:
  Handle read(const Coordinates& at, Guard guard, Site where) const final;
  void write(const Coordinates& at, Handle value, Guard guard, Site where) const final;

 protected:
  ComputedStorage(u32 rank, u32 width, bool is_huge, Site where);

  /// The default refuses.
  virtual Handle compute(const Coordinates& at, Site where) const;
  virtual void consume(const Coordinates& at, Handle value, Site where) const;
};

StoragePointer slice_storage(Handle slice, Site where);
/// The elements of a storage of `stored`, read and written as `type`.
StoragePointer converted_storage(StoragePointer storage, Scalar stored, Scalar type);

/// How quantised values are stored.
struct QuantizedFormat {
  std::string_view name;
  u32 bits;
  /// The element type that holds it, if it is a float.
  std::optional<Scalar> real{};
};

struct Quantization {
  StoragePointer values;
  Scalar stored;
  QuantizedFormat format;
  Scalar result;
  bool is_vector;
  /// For the whole tensor, if there are no `scales`.
  Handle scale{};
  StoragePointer scales{};
  std::vector<Literal> block{};
};

StoragePointer quantized_storage(Quantization quantization, Site where);

/// A coordinate in a layout's type. One that does not fit stays outside every shape.
Handle coordinate(Handle value, Scalar type, Site where);
/// The same for what is added to a storage's coordinates on an axis, as a u32.
Handle displacement(Handle value, const ViewStorage& storage, u32 axis, Site where);
/// An integer of any type as a u32 extent: 0 if it is negative, and at most the largest.
Handle clamped_extent(Handle value, Site where);
/// A layout's extent as a u32 or a u64.
Handle extent_as(Handle extent, Scalar type, Site where);
/// Whether each coordinate is from 0 up to its extent.
Handle is_within(const Coordinates& at, const Coordinates& shape, Site where);
/// Refuses a storage that 32-bit coordinates do not cover.
void require_narrow(const ViewStorage& storage, Site where);
/// Its `count`, as a u32 or a u64. One that the launch knows not to fit is refused.
Handle element_count(const ViewStorage& storage, Scalar type, Site where);
u32 checked_axis(Literal axis, u32 rank, Site where);
u64 array_length(std::span<const Literal> shape, Site where);

/// Between a tile and the box from `at` on; without a barrier, it stores.
void copy_tile(const ViewStorage& storage, const Coordinates& at, const TileData& tile,
               const BarrierData* barrier, Site where);
Handle read_masked(const ViewStorage& storage, const Coordinates& at, Handle otherwise, Site where);
Handle linear_slice_of(const ViewStorage& storage, const Coordinates& first,
                       const Coordinates& size, Site where);

}  // namespace cubist::detail::trace
