// Whole files.
#pragma once

#include <cubist/error.hpp>
#include <cubist/types.hpp>

#include <filesystem>
#include <string>

namespace cubist::runtime {

// The most bytes in a file of each kind.
inline constexpr u64 max_config_bytes = u64{1} << 20, max_ir_bytes = u64{256} << 20;

/// Throws `code` with the reason if the file cannot be read, or is larger than `max_bytes`.
std::string read_file(const std::string& path, ErrorCode code, u64 max_bytes);

/// Ends the name of a file that `write_file` has not finished.
inline constexpr std::string_view partial_suffix = ".partial";

/// No reader sees a part of it, even if the process is killed. Throws `code` with the reason.
void write_file(const std::filesystem::path& path, std::string_view bytes, ErrorCode code);

}  // namespace cubist::runtime
