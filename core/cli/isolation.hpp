#pragma once

#include "runtime/plugins/registry.hpp"

namespace cubist::cli {

/// Lists a file's devices in a child process, and rejects the file if that crashes or hangs. This
/// process must have one thread. The devices have no compiler, so they cannot be opened.
runtime::Listing list_in_child(const std::filesystem::path& file,
                               const std::function<runtime::Listing()>& list,
                               double timeout_seconds);

}  // namespace cubist::cli
