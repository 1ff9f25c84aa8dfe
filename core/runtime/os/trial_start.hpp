// A stranger's plugin is first started in a process of its own, where a crash or a hang is
// harmless. These throw `plugin_failure` if it does not come through. Without such a process, they
// do nothing.
#pragma once

#include <filesystem>
#include <span>

namespace cubist::runtime {

void try_loading(const std::filesystem::path& file);
/// A setting is null where the config leaves it out.
void try_listing(const std::filesystem::path& file, std::span<const char* const> settings);

}  // namespace cubist::runtime
