// The config file's contents. docs/config.md describes them, and config.schema.json.
#pragma once

#include <cubist/runtime/device.hpp>

#include <filesystem>
#include <map>
#include <variant>

namespace cubist::runtime {

/// A device matches if it meets all that is given.
struct Rule {
  std::optional<std::string> plugin;
  std::string plugin_place;
  std::optional<u32> index;
  /// The index is the process's rank on its machine, among a plugin's devices that match.
  bool is_by_local_rank = false;
  std::string index_place;
  std::optional<DeviceType> type;
  std::optional<bool> is_integrated;
  std::optional<std::string> name;
  u64 min_memory = 0;
  u64 features = 0;
  /// As it was written.
  std::string text;
};

/// One key under a plugin's name. Only the plugin knows which there are, so it is checked later.
struct PluginSetting {
  std::string key;
  std::variant<std::monostate, std::string, i64, bool, std::vector<PluginSetting>> value;
  /// As it was written.
  std::string text;
  /// "file:line: plugins.cpu.threads"
  std::string place;
};

struct PluginSettings {
  std::string place;
  std::vector<PluginSetting> keys;
};

/// The ops that the host rewrites even where a device has them.
struct Mask {
  bool is_all = false;
  std::vector<sdk::Opcode> ops;
};

struct Settings {
  /// The file's name, if there is one.
  std::string source;
  std::vector<Rule> rules;
  std::vector<std::filesystem::path> plugin_paths;
  std::map<std::string, PluginSettings> plugins;
  Mask mask;
  /// The folder for each kernel's IR and code; if it is empty, they go to standard error.
  std::optional<std::filesystem::path> dump;
  std::optional<std::filesystem::path> cache_path;
  /// 0 turns it off.
  std::optional<u64> cache_max_size;
  std::optional<u64> memory_limit;
  /// That each device keeps loaded.
  u64 most_kernels = 4096;
  bool checks_tuning = false;
};

enum class Trust {
  chosen,  ///< the user named the file, or it is in their config folder
  found,   ///< it lay in the working directory
};

Settings parse_settings(std::string_view text, const std::string& source,
                        const std::filesystem::path& folder, Trust trust);
Settings load_settings(const std::string& path, Trust trust);
/// See Config::standard.
Settings find_settings();

inline constexpr std::array<std::pair<std::string_view, DeviceType>, 3> device_type_names{
    {{"cpu", DeviceType::cpu}, {"gpu", DeviceType::gpu}, {"accelerator", DeviceType::accelerator}}};

std::string_view to_string(DeviceType type);

}  // namespace cubist::runtime
