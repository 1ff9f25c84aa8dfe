#pragma once

#include "faults.hpp"

#include <cubist/abi/plugin.h>

namespace cubist::reference {

/// Runs the cubes one after another, on this thread.
void interpret(const Program& program, const cubist_launch& launch, bool reports_missed,
               FaultLog& log);

}  // namespace cubist::reference
