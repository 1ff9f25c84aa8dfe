// A module carries its Interface in strings, so that it stays a file that SPIR-V tools can read.
#pragma once

#include "module.hpp"

#include <cubist/spirv/writer.hpp>

namespace cubist::spirv {

void embed(Module& module, const Interface& interface);

}  // namespace cubist::spirv
