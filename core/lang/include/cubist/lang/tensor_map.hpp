// Copies between a tensor and a tile, which run while a unit goes on.
#pragma once

#include <cubist/lang/barrier.hpp>
#include <cubist/lang/tensor_kind.hpp>
#include <cubist/lang/tile.hpp>

#include <array>

namespace cubist::lang {

/// Where a convolution's windows lie in an image, on each of its axes.
template <u32 Axes>
struct Windows {
  static constexpr std::array<u32, Axes> ones = [] {
    std::array<u32, Axes> all{};
    all.fill(1);
    return all;
  }();

  std::array<u32, Axes> size = ones;
  /// Before the image, and after it too unless `padding_after` is given.
  std::array<u32, Axes> padding{};
  std::array<u32, Axes> stride = ones;
  std::array<u32, Axes> dilation = ones;
  std::optional<std::array<u32, Axes>> padding_after{};

  bool operator==(const Windows&) const = default;
};

namespace detail {

struct WindowsData {
  std::span<const u32> size, padding, stride, dilation, padding_after;
};

StoragePointer tensor_map_storage(const TensorMapData& map, Where where);
Handle tensor_map_size(const TensorMapData& map, u32 axis, Where where);
u64 tensor_map_fill(const TensorMapData& map, Literal value, Where where);
/// It is a store without a barrier.
void tensor_map_copy(const TensorMapData& map, const TileData& tile, const Coordinates& at,
                     const BarrierData* barrier, std::optional<Handle> cubes, Where where);
void tensor_map_im2col(const TensorMapData& map, const TileData& tile, const WindowsData& windows,
                       const std::array<Handle, 3>& at, const BarrierData& barrier, Where where);

}  // namespace detail

/// A kernel's parameter that takes a tensor of this rank. One unit starts each copy of a whole
/// tile. The tile's columns lie along the last axis, and its rows along the one before.
template <class T, u32 Rank>
class TensorMap {
  static_assert(Rank >= 1 && Rank <= 5, "a tensor map has 1 to 5 axes");
  static_assert(!is_vec<std::remove_const_t<T>>, "a tensor map holds scalars");
  using Element = std::remove_const_t<T>;

 public:
  /// Integers of any type. They count as signed, so a tile may start before the tensor.
  using Position = detail::Indices<Rank>;

  explicit TensorMap(const detail::TensorMapData& data) : data_(data), name_(Where()) {}
  TensorMap(const TensorMap& other, Where where = Where::current())
      : data_(other.data_), name_(other.name_, where) {}
  TensorMap& operator=(TensorMap other) {
    name_ = other.name_;
    data_ = other.data_;
    return *this;
  }

  U32 shape(u32 axis, Where where = Where::current()) const {
    return U32(detail::tensor_map_size(data_, axis, where));
  }

  /// The same, with this value in place of 0 for what lies outside.
  template <detail::HostNumber N>
  TensorMap with_fill(N value, Where where = Where::current()) const {
    TensorMap map = *this;
    map.data_.fill = detail::tensor_map_fill(data_, detail::Literal(value), where);
    return map;
  }

  /// The same, for tiles whose rows come from several axes, in row-major order.
  TensorMap with_box(const std::array<u32, Rank>& box) const {
    TensorMap map = *this;
    for (u32 axis = 0; axis < Rank; ++axis) map.data_.box[axis] = box[axis];
    return map;
  }

  /// Starts to fill the tile from `at` on. All of `tile.bytes()` come to the barrier.
  void load(const Barrier& barrier, const Tile<Element>& tile, const Position& at) const {
    detail::tensor_map_copy(data_, tile.data(), at.handles, &barrier.data(), std::nullopt,
                            at.where);
  }

  /// The same, to that tile and barrier in each cube of the cluster that has a bit in `cubes`.
  void multicast(const Barrier& barrier, const Tile<Element>& tile, const Position& at,
                 detail::Index cubes) const {
    detail::tensor_map_copy(data_, tile.data(), at.handles, &barrier.data(), cubes.handle,
                            cubes.where);
  }

  /// For images, with their channels on the last axis. Each row of the tile is one window, from the
  /// `window`th of all the images on, and has the channels from `channel` on of its `tap`th pixel.
  template <u32 Axes>
    requires(Axes + 2 == Rank)
  void load_im2col(const Barrier& barrier, const Tile<Element>& tile, const Windows<Axes>& windows,
                   detail::Index window, detail::Index tap, detail::Index channel) const {
    const std::array<u32, Axes> after = windows.padding_after.value_or(windows.padding);
    detail::tensor_map_im2col(
        data_, tile.data(),
        detail::WindowsData{windows.size, windows.padding, windows.stride, windows.dilation, after},
        {window.handle, tap.handle, channel.handle}, barrier.data(), channel.where);
  }

  /// Starts to write the tile from `at` on. It is in use until `copy_commit` and `copy_wait`.
  void store(const Tile<Element>& tile, const Position& at) const {
    static_assert(!std::is_const_v<T>,
                  "cannot store through a TensorMap<const T>; declare the parameter without const");
    detail::tensor_map_copy(data_, tile.data(), at.handles, nullptr, std::nullopt, at.where);
  }

  /// Its tile copies have this map's fill and box.
  View<T, Rank> view(Where where = Where::current()) const {
    return {detail::tensor_map_storage(data_, where), where};
  }

 private:
  detail::TensorMapData data_;
  detail::Name name_;
};

}  // namespace cubist::lang
