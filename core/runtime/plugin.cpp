#include "runtime/plugin.hpp"

#include "ir/fail.hpp"
#include "runtime/library.hpp"
#include "runtime/words.hpp"

#include <algorithm>

namespace cubist::runtime {
namespace {

constexpr cubist_host host{.size = sizeof(cubist_host),
                           .min_abi_major = CUBIST_ABI_MAJOR,
                           .max_abi_major = CUBIST_ABI_MAJOR,
                           .min_ir_version = CUBIST_IR_VERSION,
                           .max_ir_version = CUBIST_IR_VERSION};

cubist_plugin load_table(const std::filesystem::path& path) {
  const cubist_plugin* theirs = open_plugin_library(path)(&host);
  if (theirs == nullptr) fail(ErrorCode::plugin_failure, "cubist_plugin_entry gave no table");
  const cubist_plugin table = copy_sized(theirs);
  if (table.abi_major != CUBIST_ABI_MAJOR || table.ir_version != CUBIST_IR_VERSION) {
    fail(ErrorCode::plugin_failure,
         "it is built for ABI {} and IR {}, and this Cubist has ABI {} and IR {}; rebuild it",
         table.abi_major, table.ir_version, CUBIST_ABI_MAJOR, CUBIST_IR_VERSION);
  }
  const auto require = [](auto call, const char* name) {
    if (call == nullptr) fail(ErrorCode::plugin_failure, "its table lacks the call `{}`", name);
  };
  require(table.list_devices, "list_devices");
  require(table.open, "open");
  require(table.close, "close");
  require(table.allocate, "allocate");
  require(table.free, "free");
  require(table.write, "write");
  require(table.read, "read");
  require(table.copy, "copy");
  require(table.supports, "supports");
  require(table.compile, "compile");
  require(table.load, "load");
  require(table.unload, "unload");
  require(table.launch, "launch");
  require(table.wait, "wait");
  return table;
}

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
              static_cast<Sink*>(context)->text.append(static_cast<const char*>(bytes), count);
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
    : name(std::move(plugin_name)), table_(load_table(path)) {
  take_settings(settings);
}

void Plugin::take_settings(const PluginSettings& settings) {
  std::vector<cubist_option> options;
  std::vector<std::string> names;
  for (const auto* option = table_.options; option != nullptr && *option != nullptr; ++option) {
    options.push_back(copy_sized(*option));
    if (options.back().name == nullptr) fail(ErrorCode::plugin_failure, "an option has no name");
    names.push_back(normalized(options.back().name));
  }
  setting_texts_.resize(options.size());
  setting_pointers_.resize(options.size());
  for (const PluginSetting& setting : settings.keys) {
    const auto found = std::ranges::find(names, setting.key);
    if (found == names.end()) {
      fail(ErrorCode::invalid_config, "{}: unknown key; {}", setting.place,
           suggestion(setting.key, names));
    }
    const auto index = static_cast<std::size_t>(found - names.begin());
    setting_texts_[index] = checked_value(options[index], setting);
    setting_pointers_[index] = setting_texts_[index].c_str();
  }
}

}  // namespace cubist::runtime
