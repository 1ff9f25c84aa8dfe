#include "runtime/plugins/registry.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/open_device.hpp"
#include "runtime/os/exits.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/shared_library.hpp"
#include "runtime/os/shelter.hpp"
#include "runtime/os/trial_start.hpp"

#include <algorithm>
#include <set>
#include <sstream>

namespace cubist::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_prefix = "cubist-";
/// The build lists those that come with this library. They were tested with it, so they need no
/// trial start.
constexpr std::array bundled_plugins{CUBIST_BUNDLED_PLUGINS};

/// Who traces the calls wants to see a crash itself.
bool needs_trial(const std::string& plugin) {
  return std::ranges::count(bundled_plugins, plugin) == 0 && trace::watcher == nullptr &&
         !trace::is_on(trace::Topic::abi);
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::vector<std::string> texts_of(const char* const* list) {
  std::vector<std::string> texts;
  for (; list != nullptr && *list != nullptr; ++list) texts.emplace_back(*list);
  return texts;
}

Rejection hidden_by(const fs::path& first, const fs::path& file) {
  return {file, fmt::format("{} has the same name, and comes first", first.string())};
}

}  // namespace

Registry::Registry(Settings config, Isolation isolation)
    : settings(std::move(config)), isolation_(std::move(isolation)) {
  std::istringstream listed(environment("CUBIST_PLUGIN_PATH").value_or(""));
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty())
      search(fs::absolute(folder));  // an empty entry is not the working directory
  }
  for (const fs::path& folder : settings.plugin_paths) search(folder);
  search(installed_plugin_folder());
  require_known_plugins();
  // A plugin that has settings is loaded, though not started, so that a mistake in them shows now.
  for (Entry& entry : entries_) {
    if (!settings.plugins.contains(entry.name)) continue;
    isolation_ ? list(entry) : load(entry);
  }
}

void Registry::search(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    const fs::path& path = file->path();
    const std::string stem = path.stem();
    if (path.extension() != ".so") continue;
    if (stem.starts_with(file_prefix) && stem != file_prefix && stem.find(':') == stem.npos) {
      files.insert(path);
    } else if (stem.starts_with(file_prefix) || stem.starts_with("libcubist-")) {
      passed_over_.push_back(
          {path, "a plugin is called cubist-<name>.so, with no colon; rename it"});
    }
  }
  require_descriptors(folder, error);
  if (error) passed_over_.push_back({folder, "this folder cannot be searched: " + error.message()});

  for (const fs::path& path : files) {
    const std::string name = normalized(path.stem().string().substr(file_prefix.size()));
    Entry* entry = find(name);
    if (entry == nullptr) entry = &entries_.emplace_back(Entry{.name = name});
    const auto is_same = [&](const fs::path& other) { return fs::equivalent(other, path, error); };
    if (std::ranges::none_of(entry->files, is_same)) entry->files.push_back(path);
  }
}

// One config may serve machines with different plugins, so Cubist's own need not be installed, nor
// one whose name stands twice: in a rule, and among the plugins.
void Registry::require_known_plugins() const {
  std::set<std::string> names(bundled_plugins.begin(), bundled_plugins.end());
  for (const Entry& entry : entries_) names.insert(entry.name);
  const auto hint = [&](const std::string& name) {
    return suggestion(name, std::vector(names.begin(), names.end()));
  };
  for (const Rule& rule : settings.rules) {
    if (!rule.plugin || names.contains(*rule.plugin)) continue;
    if (!settings.plugins.contains(*rule.plugin)) {
      fail(
          ErrorCode::invalid_config,
          R"({}: there is no such plugin; {}. If only some machines have it, add "plugins": {{"{}": {{}}}})",
          rule.plugin_place, hint(*rule.plugin), *rule.plugin);
    }
    names.insert(*rule.plugin);
  }
  for (const auto& [name, options] : settings.plugins) {
    if (names.contains(name)) continue;
    fail(ErrorCode::invalid_config, "{}: there is no such plugin; {}", options.place, hint(name));
  }
}

std::vector<std::string> Registry::plugin_names() const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) names.push_back(entry.name);
  return names;
}

Registry::Entry* Registry::find(const std::string& name) {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

void Registry::load(Entry& entry) const {
  if (entry.is_loaded) return;
  entry.rejections.clear();  // of a try that threw
  const auto own = settings.plugins.find(entry.name);
  for (const fs::path& file : entry.files) {
    if (entry.plugin) {
      entry.rejections.push_back(hidden_by(entry.path, file));
      continue;
    }
    try {
      if (!isolation_ && needs_trial(entry.name)) try_loading(file);
      entry.plugin = sheltered("loading " + file.string(), [&] {
        return std::make_shared<Plugin>(
            entry.name, file, own != settings.plugins.end() ? own->second : PluginSettings{});
      });
      entry.path = file;
      entry.common_kind = entry.plugin->common_kind();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::plugin_failure) throw;
      entry.rejections.push_back({file, error.what()});
    } catch (const std::exception& thrown) {  // against the ABI's rules
      entry.rejections.push_back({file, thrown.what()});
    }
  }
  entry.is_loaded = true;
}

void Registry::list(Entry& entry) const {
  if (entry.is_listed) return;
  sheltered("listing devices", [&] { isolation_ ? list_in_isolation(entry) : list_here(entry); });
  entry.is_listed = true;
}

void Registry::list_in_isolation(Entry& entry) const {
  for (const fs::path& file : entry.files) {
    if (!entry.path.empty()) {
      entry.rejections.push_back(hidden_by(entry.path, file));
      continue;
    }
    const Listing listing = isolation_(file, [&] {
      Entry alone{.name = entry.name, .files = {file}};
      list_here(alone);
      return Listing{alone.plugin != nullptr, alone.devices, alone.rejections, alone.common_kind};
    });
    if (listing.is_plugin) entry.path = file;
    entry.devices = listing.devices;
    entry.common_kind = listing.common_kind;
    std::ranges::copy(listing.rejections, std::back_inserter(entry.rejections));
  }
}

void Registry::list_here(Entry& entry) const {
  watch_for_forks();
  load(entry);
  if (!entry.plugin) return;
  u32 count = 0;
  Callback<cubist_device_info> add(
      [&](const cubist_device_info* device) { add_device(entry, count++, copy_sized(device)); });
  const cubist_device_sink sink{sizeof sink, &add, Callback<cubist_device_info>::call};
  try {
    if (!isolation_ && needs_trial(entry.name)) {
      const Plugin& plugin = *entry.plugin;
      try_listing(plugin.file, {plugin.settings(), plugin.setting_texts().size()});
    }
    const LoadingDrivers loading;
    check("", [&](const cubist_sink* error) {
      return entry.plugin->calls().list_devices(entry.plugin->settings(), &sink, error);
    });
    add.rethrow();
    if (count == 0) entry.rejections.push_back({entry.path, "it found no device"});
  } catch (const std::exception& error) {
    entry.devices.clear();
    entry.rejections.push_back({entry.path, error.what()});
  }
}

void Registry::add_device(Entry& entry, u32 index, const cubist_device_info& device) const {
  const std::string id = fmt::format("{}:{}", entry.name, index), name = text_of(device.name);
  const auto reject = [&](std::string_view reason) {
    entry.rejections.push_back({entry.path, fmt::format("{} ({}): {}", id, name, reason)});
  };
  if (device.rejection != nullptr) return reject(device.rejection);
  if (device.name == nullptr) return reject("its description lacks its `size` or `name`");
  if (device.compute_units == 0) return reject("its compute_units is 0, and must be at least 1");
  if (device.max_allocation_bytes == 0 || device.max_allocation_bytes > device.memory_bytes) {
    return reject(
        fmt::format("its max_allocation_bytes is {}, and must be from 1 to its memory_bytes, {}",
                    device.max_allocation_bytes, device.memory_bytes));
  }
  if (entry.common_kind.type != 0 && device.type != entry.common_kind.type) {
    return reject(fmt::format("its type is {}, and must be its plugin's device_type, {}",
                              device.type, entry.common_kind.type));
  }
  std::shared_ptr<const Compiler> compiler;
  try {
    compiler = std::make_shared<Compiler>(entry.plugin, device.target, settings.mask, id);
  } catch (const Error& error) {
    return reject(error.what());
  }
  const bool is_known_type = device.type == CUBIST_DEVICE_CPU || device.type == CUBIST_DEVICE_GPU;
  const u32 flags = device.flags | entry.common_kind.flags;
  entry.devices.push_back({.info = {.id = id,
                                    .plugin = entry.name,
                                    .index = index,
                                    .name = name,
                                    .driver = text_of(device.driver),
                                    .target = compiler->target().name,
                                    .type = is_known_type ? static_cast<DeviceType>(device.type)
                                                          : DeviceType::accelerator,
                                    .compute_units = device.compute_units,
                                    .memory_bytes = device.memory_bytes,
                                    .max_allocation_bytes = device.max_allocation_bytes,
                                    .capabilities = compiler->capabilities(),
                                    .is_integrated = (flags & CUBIST_DEVICE_INTEGRATED) != 0,
                                    .slow_mode = text_of(device.slow_mode),
                                    .quirks = texts_of(device.quirks),
                                    .dlpack_device_type = static_cast<u32>(device.address_space)},
                           .flags = flags,
                           .compiler = compiler});
}

std::vector<ListedDevice> Registry::devices_of(const std::string& plugin) {
  if (has_forked_with_drivers) refuse_after_fork(plugin);
  const std::scoped_lock lock(mutex_);
  Entry* entry = find(plugin);
  if (entry == nullptr) return {};
  list(*entry);
  return entry->devices;
}

DeviceKind Registry::common_kind_of(const std::string& plugin) {
  if (has_forked_with_drivers) refuse_after_fork(plugin);
  const std::scoped_lock lock(mutex_);
  Entry* entry = find(plugin);
  if (entry == nullptr) return {};
  isolation_ ? list(*entry) : load(*entry);
  return entry->common_kind;
}

std::vector<Rejection> Registry::rejections_of(const std::string& plugin) {
  const std::scoped_lock lock(mutex_);
  Entry* entry = find(plugin);
  if (entry == nullptr) {
    return {{fmt::format("{}{}.so", file_prefix, plugin),
             entries_.empty()
                 ? "no plugin is installed; set CUBIST_PLUGIN_PATH to their folder"
                 : "no such plugin is installed; " + suggestion(plugin, plugin_names())}};
  }
  isolation_ ? list(*entry) : load(*entry);
  return entry->rejections;
}

std::shared_ptr<const Plugin> Registry::plugin(const std::string& name) {
  const std::vector<Rejection> rejections = rejections_of(name);  // this loads it
  if (const Entry* entry = find(name); entry != nullptr && entry->plugin) return entry->plugin;
  fail(ErrorCode::no_device, "{}: {}", rejections.at(0).path, rejections.at(0).reason);
}

std::shared_ptr<OpenDevice> Registry::open(const ListedDevice& device) {
  if (has_forked_with_drivers) refuse_after_fork(device.info.id);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<OpenDevice>& open = open_devices_[device.info.id];
  if (open) return open;
  const LoadingDrivers loading;
  open = sheltered("opening a device",
                   [&] { return OpenDevice::open(device.info, device.compiler, settings); });
  return open;
}

}  // namespace cubist::runtime
