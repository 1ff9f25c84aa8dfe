#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace cubist {

namespace runtime {
class Registry;
}

/// Which plugins there are, how they are set, and which device to select: see docs/config.md.
/// It keeps the devices that were opened through it, so asking twice gives the same one.
class Config {
 public:
  /// The process's own, read once: CUBIST_CONFIG, else ./cubist.json, else cubist/config.json in
  /// the XDG config folder, else the defaults.
  static const Config& standard();
  static Config load(const std::string& path);
  /// Paths in the text are relative to the working directory.
  static Config parse(std::string_view json);

  // There is no move, so there is no empty Config.
  Config(const Config&) = default;
  Config& operator=(const Config&) = default;

  runtime::Registry& registry() const { return *registry_; }

 private:
  explicit Config(std::shared_ptr<runtime::Registry> registry) : registry_(std::move(registry)) {}

  std::shared_ptr<runtime::Registry> registry_;
};

}  // namespace cubist
