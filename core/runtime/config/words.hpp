// Text as people type and read it.
#pragma once

#include <cubist/error.hpp>
#include <cubist/types.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cubist::runtime {

/// In lower case, without the blanks around it.
std::string normalized(std::string_view name);

/// For a name that is none of the known ones: lists those, after `did you mean "x"?` if one is
/// near.
std::string suggestion(std::string_view name, std::span<const std::string> known);

/// "8 GiB", "1.5GB" or "512".
std::optional<u64> parse_size(std::string_view text);
std::string size_text(u64 bytes);

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

// The most bytes in a file of each kind.
inline constexpr u64 max_config_bytes = u64{1} << 20, max_ir_bytes = u64{256} << 20;

/// Throws `code` with the reason if the file cannot be read, or is larger than `max_bytes`.
std::string read_file(const std::string& path, ErrorCode code, u64 max_bytes);

}  // namespace cubist::runtime
