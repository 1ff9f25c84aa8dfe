#pragma once

#include <cubist/sdk/reader.hpp>

#include <set>

namespace cubist::spirv {

/// The barriers that must order global memory too, which is dear. After an access, the first that
/// the whole cube meets is enough, and after the last access none is needed.
std::set<const sdk::Op*> find_global_barriers(const sdk::Reader& kernel);

}  // namespace cubist::spirv
