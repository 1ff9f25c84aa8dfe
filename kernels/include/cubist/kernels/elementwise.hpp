// Inputs are broadcast to the shape of `out`, which may be one of them.
#pragma once

#include <cubist/kernels/map_kernel.hpp>

namespace cubist::kernels {

/// `map(f, x, y, ..., out)` stores `f(x, y, ...)`, cast to the type of `out`.
///
/// `f` is a lambda that captures nothing. A tensor comes to it as a `Val<Vec<T>>`, in f32 if it
/// holds smaller floats or is an AnyTensorBuffer. A host number comes as a `Val<T>`, which does not
/// specialise the kernel: a `double` in f32 if the floats among the tensors all do, and an integer
/// as it is. A `double` that then overflows is refused. `f` computes in the types that it is given,
/// as any kernel does, whatever `out` holds.
template <class Function, class... Arguments>
void map(const Function& /*f*/, const Arguments&... arguments) {
  static_assert(std::is_empty_v<Function>,
                "map takes a lambda that captures nothing; pass the values as inputs");
  static_assert(sizeof...(Arguments) > 0, "map takes a lambda, its inputs, and then the output");
  detail::map<Function>(std::tie(arguments...),
                        std::make_index_sequence<sizeof...(Arguments) - 1>());
}

/// Between tensors of one type. It keeps every bit.
void copy(const TensorArgument& x, const TensorArgument& out);
/// As a kernel's `cast` does.
void cast(const TensorArgument& x, const TensorArgument& out);
/// Swaps the last two axes. For other orders, copy `x.permute(axes)`.
void transpose(const TensorArgument& x, const TensorArgument& out);

/// The value is rounded once, and for integers towards 0. One outside the range of the type is
/// refused, but a negative integer wraps in an unsigned type, so -1 sets all bits.
template <class Number>
  requires std::is_arithmetic_v<Number> || is_small_float<Number>
void fill(Number value, const TensorArgument& out) {
  using Whole = std::conditional_t<std::is_signed_v<Number>, i64, u64>;
  detail::fill_with(static_cast<std::conditional_t<std::is_integral_v<Number>, Whole, f64>>(value),
                    out);
}

}  // namespace cubist::kernels
