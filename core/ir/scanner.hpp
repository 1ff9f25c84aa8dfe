#pragma once

#include "ir/kernel.hpp"

#include <charconv>
#include <string>
#include <string_view>

namespace cubist::ir {

/// As a string is written in IR text.
std::string quoted(std::string_view text);

/// Splits IR text into tokens: words, quoted strings, line ends, and single punctuation marks.
class Scanner {
 public:
  Scanner(std::string_view text, const char* file);

  /// The next token; empty at the end of the text.
  std::string_view peek() const { return token_; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Takes one or more line ends.
  void end_line();

  std::string string();
  Type type();
  /// Takes the number of a declaration, and its colon.
  void expect_index(std::size_t index);

  template <class Number>
  Number number() {
    const auto value = token_.starts_with("0x") ? to_number<Number>(token_.substr(2), 16)
                                                : to_number<Number>(token_, 10);
    if (!value) expected("a number in range");
    take();
    return *value;
  }

  /// Takes `name=value`, if that name comes next.
  template <class Number>
  bool accept_number(std::string_view name, Number& value) {
    if (!accept(name)) return false;
    expect("=");
    value = number<Number>();
    return true;
  }

  template <class Number, class Format>
  static std::optional<Number> to_number(std::string_view text, Format format) {
    Number value{};
    const char* end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, format);
    if (error != std::errc() || stop != end) return std::nullopt;
    return value;
  }

  Location location() const { return {file_, line_}; }
  /// Both fail at the next token.
  [[noreturn]] void refuse(const std::string& message) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void advance();

  std::string_view rest_;
  std::string_view token_;
  const char* file_;
  u32 line_ = 1;
};

}  // namespace cubist::ir
