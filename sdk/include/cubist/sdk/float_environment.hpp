#pragma once

#include <cfenv>

namespace cubist::sdk {

/// Rounds to nearest and keeps subnormals for a scope, on this thread. The user's program may have
/// set other modes, if only by linking with -ffast-math.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace cubist::sdk
