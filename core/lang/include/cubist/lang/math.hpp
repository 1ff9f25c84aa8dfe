// The math functions, which are within 4 ULP. Each works lane by lane on vectors.
#pragma once

#include <cubist/lang/functions.hpp>

namespace cubist::lang {

template <FloatType T>
Val<T> exp(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::exp, where, x);
}

template <FloatType T>
Val<T> log(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::log, where, x);
}

template <FloatType T>
Val<T> erf(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::erf, where, x);
}

template <FloatType T>
Val<T> tanh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::tanh, where, x);
}

}  // namespace cubist::lang
