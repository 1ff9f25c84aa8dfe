// The math functions, each as a kernel calls it and as MPFR computes it.
#pragma once

#include <cubist/lang/val.hpp>

#include <mpfr.h>

#include <functional>
#include <string_view>
#include <tuple>
#include <vector>

namespace cubist::conformance::math {

/// What a function takes.
enum class Takes { number, angle, point, power, whole_power };

/// Each function reads those that it needs.
template <class T>
struct Operands {
  lang::Val<T> x;
  lang::Val<T> y;
  lang::Val<Like<T, i32>> n;
};

/// On the host, `y` stands for a whole exponent too.
struct Sample {
  double x = 0;
  double y = 0;
};

class Function {
 public:
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

  template <class Generic>
  Function(std::string_view spelling, Generic call, Binary reference, Takes operands)
      : name(spelling),
        takes(operands),
        calls_(call, call, call, call, call, call),
        reference_(reference) {}

  template <class Generic>
  Function(std::string_view spelling, Generic call, Unary reference, Takes operand = Takes::number)
      : Function(spelling, call, Binary(), operand) {
    reference_ = [=](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/, mpfr_rnd_t rounding) {
      return reference(result, x, rounding);
    };
  }

  std::string_view name;
  Takes takes;

  bool is_unary() const { return takes == Takes::number || takes == Takes::angle; }

  template <class T>
  lang::Val<T> operator()(const Operands<T>& operands) const {
    return std::get<Call<T>>(calls_)(operands);
  }

  /// Cut to so many binary digits.
  std::vector<long double> exact(const std::vector<Sample>& samples, int digits) const;

 private:
  template <class T>
  using Call = lang::Val<T> (*)(const Operands<T>&);

  std::tuple<Call<f32>, Call<f64>, Call<Vec<f32>>, Call<Vec<f64>>, Call<Vec<f16>>, Call<Vec<bf16>>>
      calls_;
  std::function<std::remove_pointer_t<Binary>> reference_;
};

const std::vector<Function>& functions();

/// The place of a function in that list, which a kernel can take as a parameter.
u32 number_of(const Function& function);

}  // namespace cubist::conformance::math
