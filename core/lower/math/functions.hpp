// The math library, for f32 and f64. It is written in the kernel language, without branches, so
// that it runs as well on SIMD lanes as on a GPU.
#pragma once

#include <cubist/lang/val.hpp>

namespace cubist::lower::math {

template <class T>
lang::Val<T> exponential(const lang::Val<T>& x);

template <class T>
lang::Val<T> logarithm(const lang::Val<T>& x);

template <class T>
lang::Val<T> error_function(const lang::Val<T>& x);

template <class T>
lang::Val<T> hyperbolic_tangent(const lang::Val<T>& x);

/// Of truncating division, and exact.
template <class T>
lang::Val<T> remainder(const lang::Val<T>& x, const lang::Val<T>& y);

}  // namespace cubist::lower::math
