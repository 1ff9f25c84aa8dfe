// Element-wise functions: map, copy, cast, transpose and fill.
#pragma once

#include <cubist/kernels/map_kernel.hpp>

namespace cubist::kernels {

/// Applies a function to each element: `map(f, x, y, ..., out)` stores `f(x, y, ...)` in `out`,
/// cast to its type. The inputs are tensors or host numbers. They are broadcast to the shape of
/// `out`, which may be one of them.
///
/// `f` is a lambda that captures nothing. It receives a tensor's elements as a `Val<Vec<T>>`.
/// Floats narrower than f32 arrive as f32. So does an `AnyTensorBuffer`, which must hold floats of
/// at most 32 bits.
///
/// A host number arrives as a `Val<T>`, and does not specialise the kernel. An integer keeps its
/// type. A `double` becomes an f32 if some input tensor holds floats and none holds f64, and is
/// refused if it then overflows. Like any kernel, `f` computes in the types that it is given,
/// whatever `out` holds.
template <class Function, class... Arguments>
void map(const Function& /*f*/, const Arguments&... arguments) {
  static_assert(std::is_empty_v<Function>,
                "map takes a lambda that captures nothing; pass the values as inputs");
  static_assert(sizeof...(Arguments) > 0, "map takes a lambda, its inputs, and then the output");
  detail::map<Function>(std::tie(arguments...),
                        std::make_index_sequence<sizeof...(Arguments) - 1>());
}

/// Copies `x`, broadcast to the shape of `out`, bit for bit. The two must have the same type.
void copy(const TensorArgument& x, const TensorArgument& out);
/// Converts `x`, broadcast to the shape of `out`, to the type of `out`. It rounds and saturates as
/// `cast` does in a kernel.
void cast(const TensorArgument& x, const TensorArgument& out);
/// Copies `x` to `out` with its last two axes swapped. The two must have the same type. For any
/// other order of the axes, call `copy(x.permute(axes), out)`.
void transpose(const TensorArgument& x, const TensorArgument& out);

/// Sets every element of `out` to `value`. The value is rounded once, and towards 0 if `out` holds
/// integers. A value outside the range of the type is refused, except that a negative integer wraps
/// in an unsigned type, so -1 sets all bits.
void fill(f64 value, const TensorArgument& out);
/// Sets every element to a signed integer, which need not fit an `f64`.
void fill(i64 value, const TensorArgument& out);
/// Sets every element to an unsigned integer, which need not fit an `f64`.
void fill(u64 value, const TensorArgument& out);
/// Sets every element to a number of any other type.
template <class Number>
  requires std::is_arithmetic_v<Number> || is_small_float<Number>
void fill(Number value, const TensorArgument& out) {
  using Whole = std::conditional_t<std::is_signed_v<Number>, i64, u64>;
  fill(static_cast<std::conditional_t<std::is_integral_v<Number>, Whole, f64>>(value), out);
}

}  // namespace cubist::kernels
