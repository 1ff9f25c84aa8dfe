#include "ir/scanner.hpp"

#include "ir/fail.hpp"

#include <algorithm>

namespace cubist::ir {

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<u8>(c) >= ' ' && c != '"' && c != '\\';
    out += is_plain ? std::string(1, c) : fmt::format("\\{:02x}", static_cast<u8>(c));
  }
  return out + '"';
}

Scanner::Scanner(std::string_view text, const char* file) : rest_(text), file_(file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
  advance();
  while (accept("\n")) {
  }
}

void Scanner::advance() {
  const auto skip_to = [&](std::size_t at) { rest_.remove_prefix(std::min(at, rest_.size())); };
  if (token_ == "\n") ++line_;
  skip_to(rest_.find_first_not_of(" \t\r"));
  if (rest_.starts_with("//")) skip_to(rest_.find('\n'));

  std::size_t length = std::max<std::size_t>(rest_.find_first_of(" \t\r\n{}(),:=\""), 1);
  if (rest_.starts_with('"')) {
    const std::size_t end = rest_.find_first_of("\"\n", 1);
    if (end == std::string_view::npos || rest_[end] != '"') refuse("this string is not closed");
    length = end + 1;
  }
  token_ = rest_.substr(0, length);
  skip_to(length);
}

std::string_view Scanner::take() {
  const std::string_view token = token_;
  advance();
  return token;
}

bool Scanner::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("`{}`", token));
}

void Scanner::end_line() {
  if (token_ != "\n") expected("the end of the line");
  while (accept("\n")) {
  }
}

std::string Scanner::string() {
  if (!token_.starts_with('"')) expected("a quoted string");
  std::string text;
  for (std::size_t i = 1; i + 1 < token_.size(); ++i) {
    if (token_[i] != '\\') {
      text += token_[i];
      continue;
    }
    const auto byte = to_number<u8>(token_.substr(i + 1, 2), 16);
    if (!byte) refuse("a backslash must be followed by two hexadecimal digits");
    text += static_cast<char>(*byte);
    i += 2;
  }
  advance();
  return text;
}

/// As in `f32[64x128]`.
static std::optional<Type> block_type(std::string_view text, const sdk::ScalarInfo& scalar) {
  if (!text.starts_with(std::string(scalar.name) + '[') || !text.ends_with(']')) return {};
  text = text.substr(scalar.name.size() + 1, text.size() - scalar.name.size() - 2);
  const std::size_t cross = text.find('x');
  if (cross == std::string_view::npos) return {};
  const auto rows = Scanner::to_number<u32>(text.substr(0, cross), 10),
             columns = Scanner::to_number<u32>(text.substr(cross + 1), 10);
  if (!rows || !columns || !is_block_size(*rows, *columns)) return {};
  return Type::block(scalar.scalar, *rows, *columns);
}

Type Scanner::type() {
  for (const sdk::ScalarInfo& scalar : sdk::all_scalars) {
    if (const std::optional<Type> block = block_type(peek(), scalar)) {
      take();
      return *block;
    }
    for (u32 lanes = 1; lanes <= max_vector_width; lanes *= 2) {
      if (!peek().starts_with(scalar.name)) break;
      if (accept(to_string(Type(scalar.scalar, lanes)))) return {scalar.scalar, lanes};
    }
  }
  expected("a type, such as u32 or f32x4");
}

void Scanner::expect_index(std::size_t index) {
  expect(fmt::to_string(index));
  expect(":");
}

void Scanner::refuse(const std::string& message) const {
  fail(ErrorCode::invalid_kernel, "{}{}", message_prefix(location()), message);
}

void Scanner::expected(std::string_view what) const {
  const std::string found = token_.empty()   ? "the end of the text"
                            : token_ == "\n" ? "the end of the line"
                                             : fmt::format("{:?}", token_.substr(0, 40));
  refuse(fmt::format("expected {}, but found {}", what, found));
}

}  // namespace cubist::ir
