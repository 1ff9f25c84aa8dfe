#pragma once

#include <cfenv>
#include <cstdint>
#include <optional>

namespace cubist::sdk {

/// Rounds to nearest, keeps subnormals and masks traps for a scope, on this thread. The user's
/// program may have set other modes, if only by linking with -ffast-math. Its modes and its
/// exception flags come back at the end.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    if (is_default()) return;
    std::fegetenv(&saved_.emplace());
    std::fesetenv(FE_DFL_ENV);
  }

  ~DefaultFloatEnvironment() {
    if (saved_) {
      std::fesetenv(&*saved_);
    } else {
      restore_default();
    }
  }

  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
#ifdef __x86_64__
  // Saving the whole environment would add a tenth to a launch, and reading it costs little.
  static constexpr std::uint32_t flags = 0x3f, default_sse = 0x1f80, default_x87 = 0x37f;

  static bool is_x87_untouched() {
    std::uint16_t control = 0, status = 0;
    asm volatile("fnstcw %0; fnstsw %1" : "=m"(control), "=a"(status) : : "memory");
    return control == default_x87 && (status & flags) == 0;
  }

  static std::uint32_t sse_state() {
    std::uint32_t state = 0;
    asm volatile("stmxcsr %0" : "=m"(state) : : "memory");
    return state;
  }

  bool is_default() const { return (sse_ & ~flags) == default_sse && is_x87_untouched(); }

  void restore_default() const {
    if (!is_x87_untouched()) std::fesetenv(FE_DFL_ENV);
    if (sse_state() != sse_) asm volatile("ldmxcsr %0" : : "m"(sse_) : "memory");
  }

  std::uint32_t sse_ = sse_state();
#else
  static bool is_default() { return false; }
  static void restore_default() {}
#endif

  std::optional<std::fenv_t> saved_;
};

}  // namespace cubist::sdk
