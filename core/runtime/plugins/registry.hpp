#pragma once

#include "runtime/plugins/compiler.hpp"

#include <mutex>

namespace cubist::runtime {

class OpenDevice;

struct ListedDevice {
  DeviceInfo info;
  /// cubist_device_flags
  u32 flags = 0;
  std::shared_ptr<const Compiler> compiler;
};

/// A plugin, a device or a folder that cannot be used.
struct Rejection {
  std::string path;
  std::string reason;
};

/// What one file gives.
struct Listing {
  /// Whether it loaded or got to run, and so hides later files of its name.
  bool is_plugin = false;
  std::vector<ListedDevice> devices;
  std::vector<Rejection> rejections;
  DeviceKind common_kind;
};

/// Calls `list`, which loads the file, in a place where that can do no harm.
using Isolation =
    std::function<Listing(const std::filesystem::path& file, const std::function<Listing()>& list)>;

/// The plugins that one config can reach. Each is loaded when it is first asked about.
class Registry {
 public:
  /// With an isolation, it loads no plugin itself, and serves only to list and to select.
  explicit Registry(Settings config, Isolation isolation = {});

  const Settings settings;

  /// In the order of the search path.
  std::vector<std::string> plugin_names() const;
  std::vector<ListedDevice> devices_of(const std::string& plugin);
  /// What all of the plugin's devices have in common. This loads it, but does not start it.
  DeviceKind common_kind_of(const std::string& plugin);
  /// Throws `no_device` unless it is installed and loads.
  std::shared_ptr<const Plugin> plugin(const std::string& name);
  /// Why the plugin, or some of its devices, cannot be used.
  std::vector<Rejection> rejections_of(const std::string& plugin);
  /// The folders and files that the search passed over.
  const std::vector<Rejection>& passed_over() const { return passed_over_; }

  std::shared_ptr<OpenDevice> open(const ListedDevice& device);

 private:
  struct Entry {
    std::string name;
    /// The files of this name, of which the first that loads is used.
    std::vector<std::filesystem::path> files;
    std::filesystem::path path;
    bool is_loaded = false;
    bool is_listed = false;
    std::shared_ptr<const Plugin> plugin;
    std::vector<ListedDevice> devices;
    std::vector<Rejection> rejections;
    DeviceKind common_kind;
  };

  void search(const std::filesystem::path& folder);
  void require_known_plugins() const;
  Entry* find(const std::string& name);
  void load(Entry& entry) const;
  void list(Entry& entry) const;
  void list_here(Entry& entry) const;
  void list_in_isolation(Entry& entry) const;
  void add_device(Entry& entry, u32 index, const cubist_device_info& device) const;

  Isolation isolation_;
  std::vector<Entry> entries_;
  std::vector<Rejection> passed_over_;
  std::map<std::string, std::shared_ptr<OpenDevice>> open_devices_;
  std::mutex mutex_;
};

}  // namespace cubist::runtime
