// A stranger's plugin is first started in a process of its own, where a crash or a hang is
// harmless. These throw `plugin_failure` if it does not come through. Without such a process, they
// do nothing.
#pragma once

#include "runtime/plugins/plugin.hpp"

namespace cubist::runtime {

void try_loading(const std::filesystem::path& file);
void try_listing(const Plugin& plugin);

}  // namespace cubist::runtime
