// The math functions, each as a kernel calls it and as the host computes it.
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

/// A function on the host: by MPFR, and in double, which is much quicker.
class Reference {
 public:
  using Unary = int(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

  Reference(Unary* by_mpfr, double (*by_libm)(double));
  Reference(Binary* by_mpfr, double (*by_libm)(double, double));

  /// Cut to so many binary digits, by MPFR.
  std::vector<long double> exact(const std::vector<Sample>& samples, int digits) const;
  /// As good as exact for a small float.
  std::vector<long double> in_double(const std::vector<Sample>& samples) const;

 private:
  std::function<Binary> by_mpfr_;
  std::function<double(double, double)> by_libm_;
};

class Function {
 public:
  template <class Generic>
  Function(std::string_view spelling, Generic call, Reference on_host,
           Takes operands = Takes::number)
      : name(spelling),
        reference(std::move(on_host)),
        takes(operands),
        calls_(call, call, call, call, call, call, call) {}

  std::string_view name;
  Reference reference;
  Takes takes;

  bool is_unary() const { return takes == Takes::number || takes == Takes::angle; }

  template <class T>
  lang::Val<T> operator()(const Operands<T>& operands) const {
    return std::get<Call<T>>(calls_)(operands);
  }

 private:
  template <class T>
  using Call = lang::Val<T> (*)(const Operands<T>&);

  std::tuple<Call<f32>, Call<f64>, Call<Vec<f32>>, Call<Vec<f64>>, Call<Vec<f16>>, Call<Vec<bf16>>,
             Call<Vec<AnyFloat<>>>>
      calls_;
};

const std::vector<Function>& functions();

/// The place of a function in that list, which a kernel can take as a parameter.
u32 number_of(const Function& function);

}  // namespace cubist::conformance::math
