#pragma once

#include <cubist/abi/plugin.h>

#include <cstdint>
#include <string>

namespace cubist::cpu {

/// Runs the cubes from `x_begin` up to `x_end` of one row of the grid. With `streams`, buffers that
/// the kernel only writes bypass the caches.
using RunCubes = void (*)(const void* arguments, void* scratch, std::uint32_t x_begin,
                          std::uint32_t x_end, std::uint32_t y, std::uint32_t z,
                          std::uint32_t streams);

// What the object file defines.
inline constexpr const char* run_symbol = "cubist_run";
inline constexpr const char* scratch_bytes_symbol = "cubist_scratch_bytes";

inline constexpr std::size_t scratch_alignment = 4096;

enum class Output { object, assembly };

/// After an object file come 8 bytes, which say how much stack its code needs.
std::string compile(const cubist_target& target, const cubist_kernel& kernel, Output output);

}  // namespace cubist::cpu
