#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace cubist::sdk {

struct Extension {
  std::string_view name;
  std::uint32_t version;
  const void* table;
};

/// The body of a plugin's `extension`.
inline const void* find_extension(std::string_view name, std::uint32_t version,
                                  std::initializer_list<Extension> extensions) {
  for (const Extension& extension : extensions) {
    if (extension.name == name && extension.version == version) return extension.table;
  }
  return nullptr;
}

}  // namespace cubist::sdk
