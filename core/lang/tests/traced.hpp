// Traces a kernel of one slice, with no device.
#pragma once

#include "ir/tests/text_check.hpp"
#include "trace/trace.hpp"

#include <cubist/lang.hpp>

#include <fmt/format.h>

namespace cubist::lang {

using detail::Scrutiny;
using Words = Slice<u32>;

inline ir::Kernel traced(const std::function<void(Words)>& body,
                         Scrutiny scrutiny = Scrutiny::full) {
  const ir::Parameter words{
      .scalar = ir::Scalar::u32, .kind = ir::ParameterKind::slice, .width = 1, .align = 4};
  const detail::Signature signature{.name = "test", .parameters = {&words, 1}};
  return trace_kernel(signature, [&] { body(Words(detail::slice_parameter(0))); }, scrutiny).kernel;
}

inline u32 marked_line = 0;

/// Marks the line after this one.
inline void next_line(Where where = Where::current()) { marked_line = where.line() + 1; }

/// The message must name the line that is marked.
inline void check_mistake(std::string_view cure, const std::function<void(Words)>& body,
                          Where where = Where::current()) {
  try {
    traced(body);
    FAIL_CHECK("not caught: " << cure << ", from line " << where.line());
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::invalid_kernel);
    testing::check_contains(error.what(),
                            {fmt::format("{}:{}: ", where.file_name(), marked_line), cure});
  }
}

}  // namespace cubist::lang
