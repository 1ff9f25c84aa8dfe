// A whole trace, from the user's function to a verified kernel.
#pragma once

#include "trace/signature.hpp"

#include <functional>

namespace cubist::detail::trace {

struct Traced {
  ir::Kernel kernel;
  Questions questions;
};

/// Whether a trace looks for host code that device control cannot govern. The kernel is the same
/// either way, so once is enough.
enum class Scrutiny { full, none };

/// Runs `body`, which takes its parameters by their index. With full scrutiny, a body that has
/// blocks runs several times.
Traced trace_kernel(const Signature& signature, const std::function<void()>& body,
                    Scrutiny scrutiny = Scrutiny::full);

}  // namespace cubist::detail::trace
