#pragma once

#include <cubist/lang/print.hpp>

#include <tuple>
#include <vector>

namespace cubist::lang {

/// Inserts PTX into the kernel, which then needs a device with `Feature::ptx`. The template
/// arguments are the result types: it returns nothing, one value, or a tuple of values.
///
/// In the text, `%0`, `%1` and so on name first the results and then the operands, and `%%` is a
/// percent sign. Each is a `bool`, a 32- or 64-bit integer, an `f32` or an `f64`.
template <class... Results, class... Operands>
auto inline_ptx(detail::Text code, const Val<Operands>&... operands) {
  const std::initializer_list<ElementType> types{detail::scalar_of<Results>(code.where)...};
  [[maybe_unused]] const std::vector<detail::Handle> results =
      detail::assembly(code.text, types, {operands.handle()...}, code.where);
  if constexpr (sizeof...(Results) == 1) {
    return (Val<Results>(results[0]), ...);
  } else if constexpr (sizeof...(Results) > 1) {
    auto next = results.begin();
    return std::tuple<Val<Results>...>{Val<Results>(*next++)...};
  }
}

}  // namespace cubist::lang
