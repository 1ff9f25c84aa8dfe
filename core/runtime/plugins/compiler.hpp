#pragma once

#include "lower/target.hpp"
#include "runtime/plugins/plugin.hpp"

namespace cubist::runtime {

/// Turns kernels into a plugin's code for one target. It needs no device.
class Compiler {
 public:
  /// Copies the target. Throws `plugin_failure` if its limits make no sense.
  Compiler(std::shared_ptr<const Plugin> plugin, const cubist_target* target, Mask mask,
           std::string label);
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  const Plugin& plugin() const { return *plugin_; }
  const cubist_target& target() const { return target_; }
  const lower::Target& lowering() const { return lowering_; }
  const Capabilities& capabilities() const { return lowering_.capabilities; }

  /// `on_fused` sees a kernel with blocks as its schedule takes it.
  void lower(ir::Kernel& kernel, const std::function<void(const ir::Kernel&)>& on_fused = {}) const;
  // These take a lowered kernel.
  std::string compile(const ir::Kernel& kernel) const;
  std::string print(const ir::Kernel& kernel) const;

 private:
  std::string generate(const decltype(Calls::compile)& call, const ir::Kernel& kernel) const;

  std::shared_ptr<const Plugin> plugin_;
  cubist_target target_;
  std::vector<cubist_matrix_shape> shapes_;
  std::string name_;
  std::string details_;
  lower::Target lowering_;
};

/// For a target that the plugin knows by name.
std::unique_ptr<Compiler> named_compiler(const std::shared_ptr<const Plugin>& plugin,
                                         const std::string& name, const Mask& mask);

}  // namespace cubist::runtime
