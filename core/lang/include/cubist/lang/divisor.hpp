#pragma once

#include <cubist/lang/functions.hpp>
#include <cubist/trace/parameters.hpp>

namespace cubist::lang {

/// A kernel parameter for fast integer division. It takes a host integer, from which the launch
/// computes a multiplier, so that `x / d` and `x % d` cost a multiplication and shifts. The results
/// are those of the ordinary operators, and a new value does not recompile the kernel.
template <class T>
class Divisor {
  static_assert(std::is_integral_v<T> && sizeof(T) >= 4, "a Divisor is a 32- or 64-bit integer");
  using Unsigned = std::make_unsigned_t<T>;

 public:
  explicit Divisor(const detail::DivisorData& data)
      : value_(data.value),
        multiplier_(data.multiplier),
        first_shift_(data.first_shift),
        second_shift_(data.second_shift) {}

  /// Returns the divisor as an ordinary device value.
  const Val<T>& value() const { return value_; }

  template <class V>
    requires std::is_same_v<Lane<V>, T>
  friend Val<V> operator/(const Val<V>& x, const Divisor& divisor) {
    const detail::DivisorData data{divisor.value_.handle(), divisor.multiplier_.handle(),
                                   divisor.first_shift_.handle(), divisor.second_shift_.handle()};
    return Val<V>(detail::quotient(x.handle(), data));
  }

  template <class V>
    requires std::is_same_v<Lane<V>, T>
  friend Val<V> operator%(const Val<V>& x, const Divisor& divisor) {
    return x - x / divisor * divisor.value_;
  }

  template <detail::AnyVal V>
  friend decltype(auto) operator/=(V&& x, const Divisor& divisor) {
    return std::forward<V>(x) = x / divisor;
  }

  template <detail::AnyVal V>
  friend decltype(auto) operator%=(V&& x, const Divisor& divisor) {
    return std::forward<V>(x) = x % divisor;
  }

 private:
  Val<T> value_;
  Val<Unsigned> multiplier_, first_shift_, second_shift_;
};

}  // namespace cubist::lang
