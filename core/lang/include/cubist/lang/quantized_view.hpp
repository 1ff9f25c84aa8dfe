// Views that dequantise on read.
#pragma once

#include <cubist/lang/view.hpp>

namespace cubist::lang {

/// The format in which quantised values are stored. The integers are signed.
enum class QuantizedType { i8, i4, i2, e4m3, e5m2, e2m1 };

namespace detail {

QuantizedFormat format_of(QuantizedType type, Where where);

template <class T, class Stored, std::size_t Rank>
Quantization quantization_of(const View<const Stored, Rank>& values, QuantizedType type,
                             Where where) {
  static_assert(FloatType<T>, "a quantised view gives floats, or a Vec of them");
  static_assert(is_vec<T> || !is_vec<Stored>, "stored vectors give vectors; ask for a Vec");
  return {values.target(where), scalar_of<Stored>(where), format_of(type, where),
          scalar_of<T>(where), is_vec<T>};
}

}  // namespace detail

/// Returns a read-only view that unpacks quantised values and multiplies them by `scale`.
///
/// The elements of `values` are integers, or have the quantised float type itself. Each packs as
/// many values along the last axis as fit, the first in its lowest bits. If `T` is a `Vec`, a read
/// gives all the values of one element as one vector.
template <class T, class Stored, std::size_t Rank, FloatType Scale>
View<const T, Rank> dequantized(const View<const Stored, Rank>& values, QuantizedType type,
                                const Val<Scale>& scale, Where where = Where::current()) {
  static_assert(!is_vec<Scale>, "a scale is a scalar");
  detail::Quantization quantization = detail::quantization_of<T>(values, type, where);
  quantization.scale = detail::copy(scale.handle(), where);
  return {detail::quantized_storage(quantization, where), where};
}

/// Returns the same view with a scale for each block. `block` is the shape of a block in host
/// numbers, and counts unpacked values: `{1, 32}` gives each 32 values of a row their own scale.
template <class T, class Stored, std::size_t Rank, FloatType Scale>
View<const T, Rank> dequantized(const View<const Stored, Rank>& values, QuantizedType type,
                                const View<const Scale, Rank>& scales,
                                const detail::Number (&block)[Rank],
                                Where where = Where::current()) {
  static_assert(!is_vec<Scale>, "a scale is a scalar");
  detail::Quantization quantization = detail::quantization_of<T>(values, type, where);
  quantization.scales = scales.target(where);
  quantization.block.assign(block, block + Rank);
  return {detail::quantized_storage(quantization, where), where};
}

}  // namespace cubist::lang
