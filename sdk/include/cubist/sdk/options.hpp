// Declares a plugin's options, and reads the user's settings of them as typed values.
#pragma once

#include <cubist/abi/plugin.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cubist::sdk {

constexpr cubist_option boolean_option(const char* name) {
  return {sizeof(cubist_option), CUBIST_OPTION_BOOLEAN, name, nullptr, 0, 0};
}

constexpr cubist_option integer_option(const char* name, std::int64_t min, std::int64_t max) {
  return {sizeof(cubist_option), CUBIST_OPTION_INTEGER, name, nullptr, min, max};
}

/// `choices` ends with null.
constexpr cubist_option choice_option(const char* name, const char* const* choices) {
  return {sizeof(cubist_option), CUBIST_OPTION_CHOICE, name, choices, 0, 0};
}

/// Each call gives nothing where the user has set nothing.
class Settings {
 public:
  /// `options` is the list in the plugin's table.
  Settings(const cubist_option* const* options, cubist_settings values)
      : options_(options), values_(values) {}

  /// Of a text or a choice.
  std::optional<std::string_view> text(const cubist_option& option) const {
    for (std::size_t i = 0; options_[i] != nullptr; ++i) {
      if (values_[i] != nullptr && options_[i]->name == std::string_view(option.name)) {
        return values_[i];
      }
    }
    return std::nullopt;
  }

  std::optional<bool> boolean(const cubist_option& option) const {
    const auto value = text(option);
    return value ? std::optional(*value == "true") : std::nullopt;
  }

  std::optional<std::int64_t> integer(const cubist_option& option) const {
    const auto value = text(option);
    return value ? std::optional<std::int64_t>(std::stoll(std::string(*value))) : std::nullopt;
  }

  bool is_on(const cubist_option& option) const { return boolean(option).value_or(false); }

 private:
  const cubist_option* const* options_;
  cubist_settings values_;
};

}  // namespace cubist::sdk
