// Copies between a tensor and a tile, which run while a unit goes on.
#pragma once

#include <cubist/lang/barrier.hpp>
#include <cubist/lang/tile.hpp>

#include <array>

namespace cubist::lang {

/// Describes the sliding window of a convolution for `TensorMap::load_im2col`. Each field has one
/// number for each spatial axis of the image.
template <u32 Axes>
struct Windows {
  static constexpr std::array<u32, Axes> ones = [] {
    std::array<u32, Axes> all{};
    all.fill(1);
    return all;
  }();

  /// The size of the filter.
  std::array<u32, Axes> size = ones;
  /// The padding before the image, and after it too unless `padding_after` is given.
  std::array<u32, Axes> padding{};
  /// The distance from one window to the next.
  std::array<u32, Axes> stride = ones;
  /// The distance between neighbouring taps of a window.
  std::array<u32, Axes> dilation = ones;
  /// The padding after the image. It may exceed `padding` by at most half a window.
  std::optional<std::array<u32, Axes>> padding_after{};

  bool operator==(const Windows&) const = default;
};

/// A kernel parameter that copies whole tiles between a tensor and shared memory, like CUDA's
/// `CUtensorMap`. It takes a `TensorBuffer` of rank `Rank`, from 1 to 5, and uses TMA where the
/// device has it.
///
/// One unit starts each copy. The tile's columns lie along the tensor's last axis, and its rows
/// along the axis before. Outside the tensor, a load gives the fill value and a store is skipped.
template <class T, u32 Rank>
class TensorMap {
  static_assert(Rank >= 1 && Rank <= 5, "a tensor map has 1 to 5 axes");
  static_assert(!is_vec<std::remove_const_t<T>>, "a tensor map holds scalars");
  using Element = std::remove_const_t<T>;

 public:
  /// The coordinates of a tile's first element: integers of any type, in braces. They count as
  /// signed, so a tile may start before the tensor.
  using Position = detail::Indices<Rank>;

  explicit TensorMap(const detail::TensorMapData& data) : data_(data), name_(Where()) {}
  TensorMap(const TensorMap& other, Where where = Where::current())
      : data_(other.data_), name_(other.name_, where) {}
  TensorMap& operator=(TensorMap other) {
    name_ = other.name_;
    data_ = other.data_;
    return *this;
  }

  /// Returns the tensor's extent on an axis.
  U32 shape(u32 axis, Where where = Where::current()) const {
    return U32(detail::tensor_map_size(data_, axis, where));
  }

  /// Returns a map whose loads give `value`, rather than 0, for elements outside the tensor.
  template <detail::HostNumber N>
  TensorMap with_fill(N value, Where where = Where::current()) const {
    TensorMap map = *this;
    map.data_.fill = detail::tensor_map_fill(data_, detail::Literal(value), where);
    return map;
  }

  /// Returns a map whose copies cover a box with these extents, so that a tile's rows can come from
  /// several axes, in row-major order. The last extent must equal the tile's columns, and the
  /// product of the others its rows.
  TensorMap with_box(const std::array<u32, Rank>& box) const {
    TensorMap map = *this;
    for (u32 axis = 0; axis < Rank; ++axis) map.data_.box[axis] = box[axis];
    return map;
  }

  /// Starts to fill `tile` from the box at `at`. The load counts `tile.bytes()` bytes towards the
  /// barrier's phase, even if part of the box is outside the tensor.
  void load(const Barrier& barrier, const Tile<Element>& tile, const Position& at) const {
    detail::tensor_map_copy(data_, tile.data(), at.handles, &barrier.data(), std::nullopt,
                            at.where);
  }

  /// Starts one load that fills this tile, and counts towards this barrier, in several cubes of the
  /// cluster. Bit `i` of `cubes` selects the cube whose `cube_pos_cluster()` is `i`.
  void multicast(const Barrier& barrier, const Tile<Element>& tile, const Position& at,
                 detail::Index cubes) const {
    detail::tensor_map_copy(data_, tile.data(), at.handles, &barrier.data(), cubes.handle,
                            cubes.where);
  }

  /// Starts to load a tile of a convolution's im2col matrix, from images with their channels on the
  /// last axis (such as NHWC). Row `r` of the tile is pixel `tap` of window `window + r`, and its
  /// columns are the channels from `channel` on. Windows are numbered in row-major order through
  /// all the images, and taps in row-major order within a window.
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

  /// Starts to write `tile` to the box at `at`. Do not change the tile until this unit has called
  /// `copy_commit` and then `copy_wait`.
  void store(const Tile<Element>& tile, const Position& at) const {
    static_assert(!std::is_const_v<T>,
                  "cannot store through a TensorMap<const T>; declare the parameter without const");
    detail::tensor_map_copy(data_, tile.data(), at.handles, nullptr, std::nullopt, at.where);
  }

  /// Returns a view of the tensor. Its `tensor_map_load` and `tensor_map_store` use this map's fill
  /// value and box.
  View<T, Rank> view(Where where = Where::current()) const {
    return {detail::tensor_map_storage(data_, where), where};
  }

 private:
  detail::TensorMapData data_;
  detail::Name name_;
};

}  // namespace cubist::lang
