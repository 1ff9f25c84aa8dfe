// What the system says about this process.
#pragma once

#include <cubist/types.hpp>

#include <optional>
#include <string>

namespace cubist::runtime {

i64 process_id();
/// Of the calling thread, as tools such as `top` show it.
i64 thread_id();

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// Whether the address lies in a page of this process.
bool is_mapped(std::uintptr_t address);
/// How many shared libraries it has unloaded so far.
u64 library_unload_count();

}  // namespace cubist::runtime
