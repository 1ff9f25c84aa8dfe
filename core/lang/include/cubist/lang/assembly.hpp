#pragma once

#include <cubist/lang/print.hpp>

#include <tuple>
#include <vector>

namespace cubist::lang {
namespace detail {

std::vector<Handle> assembly(Text code, std::initializer_list<Scalar> results,
                             std::initializer_list<Handle> operands);

}  // namespace detail

/// Runs PTX, on a device with Feature::ptx. In the text, `%0` and so on name the results and then
/// the operands, which are bool, 32- or 64-bit integers, f32 or f64; `%%` is `%`. It gives nothing,
/// a value, or a tuple of them.
template <class... Results, class... Operands>
auto inline_ptx(detail::Text code, const Val<Operands>&... operands) {
  [[maybe_unused]] const std::vector<detail::Handle> results =
      detail::assembly(code, {detail::scalar_of<Results>(code.where)...}, {operands.handle()...});
  if constexpr (sizeof...(Results) == 1) {
    return (Val<Results>(results[0]), ...);
  } else if constexpr (sizeof...(Results) > 1) {
    auto next = results.begin();
    return std::tuple<Val<Results>...>{Val<Results>(*next++)...};
  }
}

}  // namespace cubist::lang
