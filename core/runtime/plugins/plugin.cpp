#include "runtime/plugins/plugin.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/shared_library.hpp"

#include <algorithm>

namespace cubist::runtime {
namespace {

constexpr cubist_host host{.size = sizeof(cubist_host),
                           .min_abi_major = CUBIST_ABI_MAJOR,
                           .max_abi_major = CUBIST_ABI_MAJOR,
                           .min_ir_version = 1,
                           .max_ir_version = CUBIST_IR_VERSION};

/// That of ABI 1.0, up to its last required call.
constexpr std::size_t least_table_bytes = offsetof(cubist_plugin, extension);

/// The text that the plugin gets for a setting.
std::string checked_value(const cubist_option& option, const PluginSetting& setting) {
  const auto* text = std::get_if<std::string>(&setting.value);
  std::string wanted = "text in quotes";
  if (option.kind == CUBIST_OPTION_INTEGER) {
    const auto* number = std::get_if<i64>(&setting.value);
    if (number != nullptr && *number >= option.min && *number <= option.max) {
      return fmt::to_string(*number);
    }
    wanted = fmt::format("a whole number from {} to {}, without quotes", option.min, option.max);
  } else if (option.kind == CUBIST_OPTION_BOOLEAN) {
    if (std::holds_alternative<bool>(setting.value)) return setting.text;
    wanted = "true or false, without quotes";
  } else if (option.kind == CUBIST_OPTION_CHOICE) {
    std::vector<std::string> choices;
    for (const char* const* choice = option.choices; choice != nullptr && *choice != nullptr;
         ++choice) {
      if (text != nullptr && normalized(*text) == normalized(*choice)) return *choice;
      choices.emplace_back(*choice);
    }
    fail(ErrorCode::invalid_config, "{}: {} is not one of its choices; {}", setting.place,
         setting.text, suggestion(text != nullptr ? *text : setting.text, choices));
  } else if (text != nullptr) {
    return *text;
  }
  fail(ErrorCode::invalid_config, "{}: expected {}, but found {}", setting.place, wanted,
       setting.text);
}

}  // namespace

Sink::Sink()
    : sink_{sizeof(cubist_sink), this, [](void* context, const void* bytes, u64 count) noexcept {
              Sink& self = *static_cast<Sink*>(context);
              try {
                if (!self.is_lost) self.text.append(static_cast<const char*>(bytes), count);
              } catch (const std::bad_alloc&) {
                self.text.clear();
                self.is_lost = true;
              }
            }} {}

Error error_of(cubist_status status, std::string_view doing, const Sink& message) {
  const ErrorCode code = status == CUBIST_UNSUPPORTED     ? ErrorCode::unsupported
                         : status == CUBIST_OUT_OF_MEMORY ? ErrorCode::out_of_memory
                         : status == CUBIST_DEVICE_LOST   ? ErrorCode::device_lost
                         : status == CUBIST_KERNEL_FAULT  ? ErrorCode::kernel_fault
                                                          : ErrorCode::plugin_failure;
  const std::string cause =
      message.text.empty() ? fmt::format("the plugin returned status {}", status) : message.text;
  return {code, doing.empty() ? cause : fmt::format("{}: {}", doing, cause)};
}

Plugin::Plugin(std::string plugin_name, const std::filesystem::path& path,
               const PluginSettings& settings)
    : name(std::move(plugin_name)),
      file(std::filesystem::absolute(path)),
      table_(load_table(path)),
      calls_(required_calls()),
      options_(declared_options()),
      setting_texts_(options_.size()),
      setting_pointers_(options_.size()) {
  take_settings(settings.keys, "");
}

template <class Function>
Call<Function> Plugin::call(Function function, std::string_view signature) const {
  return {function, fmt::format("{}.{}", name, signature), is_traced_};
}

cubist_plugin Plugin::load_table(const std::filesystem::path& path) const {
  const cubist_plugin* theirs = call(open_plugin_library(path), "entry(host)")(&host);
  if (theirs == nullptr) fail(ErrorCode::plugin_failure, "cubist_plugin_entry gave no table");
  const cubist_plugin table = copy_sized(theirs);
  // Another version's table may have any size.
  if (theirs->size >= offsetof(cubist_plugin, ir_version) && table.abi_major != CUBIST_ABI_MAJOR) {
    fail(ErrorCode::plugin_failure,
         "it is built for ABI {}.{}, and this Cubist has ABI {}.{}; get a build of it for ABI {}",
         table.abi_major, table.abi_minor, CUBIST_ABI_MAJOR, CUBIST_ABI_MINOR, CUBIST_ABI_MAJOR);
  }
  if (theirs->size < least_table_bytes) {
    fail(ErrorCode::plugin_failure,
         "its table has {} bytes, and the required calls take {}; set `size` to "
         "sizeof(cubist_plugin)",
         theirs->size, least_table_bytes);
  }
  if (table.ir_version < host.min_ir_version || table.ir_version > host.max_ir_version) {
    fail(ErrorCode::plugin_failure,
         "it reads IR {}, and this Cubist writes IR {}; build it with this Cubist's SDK",
         table.ir_version, CUBIST_IR_VERSION);
  }
  return table;
}

Calls Plugin::required_calls() const {
  const auto required = [&](auto function, std::string_view signature) {
    if (function != nullptr) return call(function, signature);
    fail(ErrorCode::plugin_failure, "its table lacks the required call `{}`",
         signature.substr(0, signature.find('(')));
  };
  return {required(table_.list_devices, "list_devices(settings, devices, error)"),
          required(table_.open, "open(settings, index, device, queue, error)"),
          required(table_.close, "close(device)"),
          required(table_.allocate, "allocate(device, bytes, memory, address, error)"),
          required(table_.free, "free(device, memory)"),
          required(table_.write, "write(queue, to, offset, from, bytes, error)"),
          required(table_.read, "read(queue, from, offset, to, bytes, error)"),
          required(table_.copy, "copy(queue, to, to_offset, from, from_offset, bytes, error)"),
          required(table_.supports, "supports(target, op)"),
          required(table_.compile, "compile(target, kernel, code, error)"),
          required(table_.load, "load(device, code, bytes, program, error)"),
          required(table_.unload, "unload(device, program)"),
          required(table_.launch, "launch(queue, launch, error)"),
          required(table_.wait, "wait(queue, ticket, timeout_ns, error)"),
          call(table_.extension, "extension(name, version)")};
}

template <class Table>
Table Plugin::extension(const char* id, u32 version) const {
  const void* found = calls_.extension ? calls_.extension(id, version) : nullptr;
  return copy_sized(static_cast<const Table*>(found));
}

TargetCalls Plugin::targets() const {
  const auto table = extension<cubist_ext_targets>(CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION);
  return {call(table.find, "targets.find(name, target, error)"),
          call(table.print, "targets.print(target, kernel, text, error)")};
}

BinaryCalls Plugin::binaries() const {
  const auto table =
      extension<cubist_ext_binaries>(CUBIST_EXT_BINARIES, CUBIST_EXT_BINARIES_VERSION);
  return {call(table.save, "binaries.save(device, program, binary, error)"),
          call(table.load,
               "binaries.load(device, code, code_bytes, binary, binary_bytes, program, error)")};
}

TimestampCalls Plugin::timestamps() const {
  const auto table =
      extension<cubist_ext_timestamps>(CUBIST_EXT_TIMESTAMPS, CUBIST_EXT_TIMESTAMPS_VERSION);
  return {call(table.create, "timestamps.create(device, timestamp, error)"),
          call(table.destroy, "timestamps.destroy(device, timestamp)"),
          call(table.record, "timestamps.record(queue, timestamp, error)"),
          call(table.elapsed, "timestamps.elapsed(device, from, to, nanoseconds, error)")};
}

QueueCalls Plugin::queues() const {
  const auto table = extension<cubist_ext_queues>(CUBIST_EXT_QUEUES, CUBIST_EXT_QUEUES_VERSION);
  return {call(table.create, "queues.create(device, queue, error)"),
          call(table.destroy, "queues.destroy(device, queue)"),
          call(table.follow, "queues.follow(queue, other, ticket, error)"),
          call(table.adopt, "queues.adopt(device, native, queue, error)")};
}

GraphCalls Plugin::graphs() const {
  const auto table = extension<cubist_ext_graphs>(CUBIST_EXT_GRAPHS, CUBIST_EXT_GRAPHS_VERSION);
  return {call(table.create, "graphs.create(device, steps, count, graph, error)"),
          call(table.destroy, "graphs.destroy(device, graph)"),
          call(table.launch, "graphs.launch(queue, graph, error)")};
}

HostMemoryCalls Plugin::host_memory() const {
  const auto table =
      extension<cubist_ext_host_memory>(CUBIST_EXT_HOST_MEMORY, CUBIST_EXT_HOST_MEMORY_VERSION);
  return {call(table.find, "host_memory.find(device, memory)"),
          call(table.allocate, "host_memory.allocate(device, bytes, memory, address, error)"),
          call(table.publish, "host_memory.publish(queue, error)")};
}

InteropCalls Plugin::interop() const {
  const auto table = extension<cubist_ext_interop>(CUBIST_EXT_INTEROP, CUBIST_EXT_INTEROP_VERSION);
  return {call(table.handle, "interop.handle(device, queue, type, handle, error)"),
          call(table.wrap, "interop.wrap(device, kind, pointer, bytes, memory, address, error)")};
}

CollectiveCalls Plugin::collectives() const {
  const auto table =
      extension<cubist_ext_collectives>(CUBIST_EXT_COLLECTIVES, CUBIST_EXT_COLLECTIVES_VERSION);
  return {
      call(table.supports, "collectives.supports(scalar)"),
      call(table.all_reduce, "collectives.all_reduce(queues, ranges, count, scalar, op, error)")};
}

std::vector<cubist_option> Plugin::declared_options() const {
  std::vector<cubist_option> options;
  for (const auto* option = table_.options; option != nullptr && *option != nullptr; ++option) {
    options.push_back(copy_sized(*option));
    if (options.back().name == nullptr) fail(ErrorCode::plugin_failure, "an option has no name");
  }
  return options;
}

void Plugin::take_settings(const std::vector<PluginSetting>& settings, const std::string& group) {
  std::vector<std::string> names, keys;
  for (const cubist_option& option : options_) {
    const std::string& whole = names.emplace_back(normalized(option.name));
    if (!whole.starts_with(group)) continue;
    const std::string key =
        whole.substr(group.size(), whole.find('.', group.size()) - group.size());
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  for (const PluginSetting& setting : settings) {
    if (const auto found = std::ranges::find(names, group + setting.key); found != names.end()) {
      const auto index = static_cast<std::size_t>(found - names.begin());
      setting_texts_[index] = checked_value(options_[index], setting);
      setting_pointers_[index] = setting_texts_[index].c_str();
    } else if (std::ranges::count(keys, setting.key) == 0) {
      fail(ErrorCode::invalid_config, "{}: unknown key; {}", setting.place,
           suggestion(setting.key, keys));
    } else if (const auto* members = std::get_if<std::vector<PluginSetting>>(&setting.value)) {
      take_settings(*members, group + setting.key + '.');
    } else {
      fail(ErrorCode::invalid_config,
           R"({}: expected an object, as in {{"name": value}}, but found {})", setting.place,
           setting.text);
    }
  }
}

}  // namespace cubist::runtime
