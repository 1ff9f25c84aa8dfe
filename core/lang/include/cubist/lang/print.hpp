// Messages from kernels, in fmt's syntax. The host shows them at its next wait.
#pragma once

#include <cubist/lang/val.hpp>

#include <string_view>

namespace cubist::lang {
namespace detail {

/// A string, with the place of the call that takes it.
struct Text {
  template <class String>
    requires std::is_convertible_v<const String&, std::string_view>
  Text(const String& string, Where at = Where::current()) : text(string), where(at) {}

  std::string_view text;
  Where where;
};

struct Printable : Printed {
  template <class T>
    requires(!StructType<T>)
  Printable(const Val<T>& device)
      : Printed{is_vec<T> || PackedType<T> ? Kind::vector : Kind::scalar, device.handle()} {}

  template <HostNumber N>
  Printable(N host)
      : Printed{.kind = BoolType<N>                     ? Kind::truth
                        : FloatType<N> && sizeof(N) < 8 ? Kind::single
                                                        : Kind::number,
                .number = Literal(host)} {}

  Printable(const char& letter) : Printed{.kind = Kind::text, .text = {&letter, 1}} {}

  template <class String>
    requires std::is_convertible_v<const String&, std::string_view>
  Printable(const String& string) : Printed{.kind = Kind::text, .text = string} {}
};

using AllPrinted = std::initializer_list<Printed>;

}  // namespace detail

/// Prints from a kernel in the format syntax of fmt, as in `print("{:.3f}", x)`. The arguments are
/// device scalars and vectors, host numbers and strings; a vector prints as `[1, 2]`. The text
/// appears at the host's next wait, read or write, and each unit's messages keep their order.
template <class... Args>
void print(detail::Text format, const Args&... arguments) {
  detail::print_message(format.text, detail::AllPrinted{detail::Printable(arguments)...}, false,
                        format.where);
}

/// Prints as `print` does, and adds a newline.
template <class... Args>
void println(detail::Text format, const Args&... arguments) {
  detail::print_message(format.text, detail::AllPrinted{detail::Printable(arguments)...}, true,
                        format.where);
}

/// Checks a condition on the device. Where it fails, the host's next wait throws an `Error` with
/// the code `kernel_fault` and the optional message, which is formatted as in `print`. The unit
/// terminates, except in a kernel with barrier objects, clusters or fragments, where others may be
/// waiting for it.
template <class... Args>
void Assert(detail::Operand<bool> condition, std::string_view format = "",
            const Args&... arguments) {
  detail::assert_that(condition.handle, format, detail::AllPrinted{detail::Printable(arguments)...},
                      condition.where);
}

}  // namespace cubist::lang
