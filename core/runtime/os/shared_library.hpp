// Shared libraries. This keeps Boost.DLL's headers to one file.
#pragma once

#include <cubist/abi/plugin.h>

#include <filesystem>

namespace cubist::runtime {

/// Throws `unsupported` if the error is for want of file descriptors. That passes, and is no reason
/// to reject a plugin, and so to select another device.
void require_descriptors(const std::filesystem::path& path, std::error_code error);

/// Throws `plugin_failure` with the reason if the file is no whole library for this machine.
void require_loadable(const std::filesystem::path& path);

/// Opens the library for good. Throws `plugin_failure` with the reason if it cannot.
decltype(&cubist_plugin_entry) open_plugin_library(const std::filesystem::path& path);

/// libcubist's file.
const std::filesystem::path& own_library();

/// The folder that is installed beside libcubist.
std::filesystem::path installed_plugin_folder();

}  // namespace cubist::runtime
