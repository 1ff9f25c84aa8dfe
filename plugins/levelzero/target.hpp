#pragma once

#include "adapter.hpp"

#include <cubist/spirv/writer.hpp>

namespace cubist::levelzero {

/// With room for the zeros and the address of the tables.
inline constexpr std::uint32_t max_block_bytes = 4096 + 16;

spirv::Target target_of(const Adapter& adapter);

/// For compiling without a device.
spirv::Target named_target(std::string_view name);

}  // namespace cubist::levelzero
