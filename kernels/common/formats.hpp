// Host numbers in float types that are known at run time. No float mode of the host affects them.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::kernels {

/// Of the number as a cast rounds it, but an infinity stays one wherever the type has those.
u64 bits_in(ElementType type, f64 number);
/// The value that those bits have.
f64 rounded_to(ElementType type, f64 number);
/// The least value of the type that is not below the number.
f64 rounded_up_to(ElementType type, f64 number);
f64 largest_finite(ElementType type);
/// Whether the number neither overflows nor saturates, and stays an infinity or a NaN if it is one.
bool is_in_range(ElementType type, f64 number);

/// In a kernel: the f32 or f64 whose bits `bits_in` gave. An F64 parameter would need a device that
/// has f64.
template <class Real>
Val<Real> real_from_bits(const U64& bits) {
  return element_type<Real>() == ElementType::f64 ? reinterpret<Real>(bits)
                                                  : reinterpret<Real>(U32(bits));
}

}  // namespace cubist::kernels
