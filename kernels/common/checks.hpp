// Refuses bad arguments in the name of the function that the user called.
#pragma once

#include <cubist/host.hpp>
#include <cubist/sdk/float_environment.hpp>

#include <fmt/format.h>

namespace cubist::kernels {

std::string text(const Dims& dims);
inline std::string_view text(ElementType type) { return sdk::info(type).name; }

/// Each call makes one first. While it lives, the host's arithmetic on scales and bounds is the
/// same whatever float mode the caller has set.
class Checks {
 public:
  explicit Checks(std::string_view function) : function_(function) {}

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(fmt::format(format, std::forward<Args>(args)...));
  }

  /// Counted from the first.
  u32 axis(int given, const AnyTensorBuffer& tensor) const;
  /// Of a line of that tensor.
  void length(const AnyTensorBuffer& tensor, u64 count) const;
  void shape(std::string_view name, const AnyTensorBuffer& tensor, const Dims& wanted) const;
  void rank(std::string_view name, const AnyTensorBuffer& tensor, u32 wanted,
            std::string_view axes) const;
  void numbers(std::string_view name, const AnyTensorBuffer& tensor) const;
  void floats(std::string_view name, const AnyTensorBuffer& tensor) const;
  /// Each element has a place of its own.
  void writable(const AnyTensorBuffer& out) const;
  void broadcasts(std::string_view name, const Dims& own, const Dims& shape) const;

 private:
  [[noreturn]] void fail(const std::string& message) const;

  std::string_view function_;
  sdk::DefaultFloatEnvironment floats_;
};

}  // namespace cubist::kernels
