// The headers of this folder are the untyped tracer, on which a language is a thin skin. They act
// on the kernel that this thread is tracing, and are not for users.
#pragma once

#include <cubist/types.hpp>

#include <source_location>

namespace cubist::detail::trace {

/// A place in a source file of any language.
struct SourceLine {
  const char* file = "";
  const char* function = "";
  u32 line = 0;
  u32 column = 0;
};

/// Where a call into the tracer stands. If that is unknown, the call keeps the place of the last.
class Site {
 public:
  constexpr Site() = default;
  constexpr Site(std::source_location in_cpp) : in_cpp_(in_cpp) {}
  /// The line and its strings must live until the trace has ended.
  constexpr explicit Site(const SourceLine* elsewhere) : elsewhere_(elsewhere) {}

  std::source_location in_cpp() const { return in_cpp_; }
  bool is_in_cpp() const { return elsewhere_ == nullptr; }
  SourceLine source() const {
    if (!is_in_cpp()) return *elsewhere_;
    return {in_cpp_.file_name(), in_cpp_.function_name(), in_cpp_.line(), in_cpp_.column()};
  }

 private:
  std::source_location in_cpp_;
  const SourceLine* elsewhere_ = nullptr;
};

}  // namespace cubist::detail::trace
