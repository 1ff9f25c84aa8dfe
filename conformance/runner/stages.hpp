// The steps in which docs/plugins.md builds a plugin. Every case that is not hidden is in one.
#pragma once

#include "runner/cases.hpp"

namespace cubist::runner {

/// Throws if there is no such stage.
std::vector<Case> in_stage(const std::vector<Case>& cases, const std::string& stage);

}  // namespace cubist::runner
