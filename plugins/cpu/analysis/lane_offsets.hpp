#pragma once

#include <cubist/sdk/reader.hpp>

namespace cubist::cpu {

/// How far each lane's value lies above lane 0's, if that is the same in all planes. This sees
/// through masks and shifts of a position, as in `x % 8` and `x / 2`, which have no stride.
std::optional<std::vector<std::int32_t>> lane_offsets(const sdk::Reader& kernel, sdk::Value value);

}  // namespace cubist::cpu
