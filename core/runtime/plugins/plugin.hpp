// A loaded plugin, and the host's side of each call's conventions.
#pragma once

#include "runtime/config/settings.hpp"
#include "runtime/plugins/calls.hpp"

#include <cstring>
#include <exception>
#include <functional>

namespace cubist::runtime {

/// Collects what a plugin writes.
class Sink {
 public:
  Sink();
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  const cubist_sink* get() const { return &sink_; }
  std::string text;
  /// Whether there was no memory for all of it. The text is then empty.
  bool is_lost = false;

 private:
  cubist_sink sink_;
};

/// A function for a plugin to call. What it throws waits until the plugin has returned.
template <class Struct>
class Callback {
 public:
  explicit Callback(std::function<void(const Struct*)> body) : body_(std::move(body)) {}

  static void call(void* context, const Struct* argument) noexcept {
    auto& self = *static_cast<Callback*>(context);
    try {
      self.body_(argument);
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  std::function<void(const Struct*)> body_;
  std::exception_ptr thrown_;
};

/// A plugin's struct in the host's own layout: what it lacks is zero, and what it adds is dropped.
template <class Struct>
Struct copy_sized(const Struct* theirs) {
  Struct ours{};
  if (theirs != nullptr)
    std::memcpy(&ours, theirs, std::min<std::size_t>(theirs->size, sizeof ours));
  ours.size = sizeof ours;
  return ours;
}

/// The error for a status, with the plugin's message.
Error error_of(cubist_status status, std::string_view doing, const Sink& message);

/// Runs an ABI call, which takes the error sink, and throws if it fails.
template <class AbiCall>
void check(std::string_view doing, const AbiCall& call) {
  Sink message;
  const cubist_status status = call(message.get());
  if (status != CUBIST_OK) throw error_of(status, doing, message);
}

/// What selection ranks a device by.
struct DeviceKind {
  /// A cubist_device_type, or 0 if it is not known.
  u32 type = 0;
  /// cubist_device_flags
  u32 flags = 0;
};

class Plugin {
 public:
  /// Throws `plugin_failure` with the reason if the file is no usable plugin, and `invalid_config`
  /// if it does not take the settings.
  Plugin(std::string plugin_name, const std::filesystem::path& path,
         const PluginSettings& settings);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;

  const std::string name;
  const std::filesystem::path file;

  /// The plugin's own; may be null.
  const char* version() const { return table_.version; }
  u32 abi_minor() const { return table_.abi_minor; }
  /// What it declares of all its devices.
  DeviceKind common_kind() const { return {table_.device_type, table_.device_flags}; }
  const Calls& calls() const { return calls_; }
  cubist_settings settings() const { return setting_pointers_.data(); }

  const std::vector<std::string>& setting_texts() const { return setting_texts_; }

  TargetCalls targets() const;
  BinaryCalls binaries() const;
  TimestampCalls timestamps() const;
  QueueCalls queues() const;
  GraphCalls graphs() const;
  HostMemoryCalls host_memory() const;
  InteropCalls interop() const;
  CollectiveCalls collectives() const;

 private:
  template <class Function>
  Call<Function> call(Function function, std::string_view signature) const;
  /// All zeros where the plugin lacks it.
  template <class Table>
  Table extension(const char* id, u32 version) const;

  cubist_plugin load_table(const std::filesystem::path& path) const;
  Calls required_calls() const;
  /// `group` is what the names of these keys' options start with.
  void take_settings(const std::vector<PluginSetting>& settings, const std::string& group);
  std::vector<cubist_option> declared_options() const;

  bool is_traced_ = trace::is_on(trace::Topic::abi);
  cubist_plugin table_;
  Calls calls_;
  std::vector<cubist_option> options_;
  std::vector<std::string> setting_texts_;
  std::vector<const char*> setting_pointers_;
};

}  // namespace cubist::runtime
