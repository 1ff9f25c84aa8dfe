#include "commands.hpp"
#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "opt/passes.hpp"
#include "runtime/config/words.hpp"
#include "runtime/launch/variants.hpp"
#include "runtime/os/files.hpp"
#include "runtime/plugins/selection.hpp"

#include <algorithm>
#include <iostream>

namespace cubist::cli {
namespace {

using namespace runtime;

/// Throws if a name that is no plugin's is that of some plugin's target.
void refuse_bare_target(Registry& registry, const std::string& name) {
  const std::vector<std::string> plugins = registry.plugin_names();
  if (std::ranges::count(plugins, name) != 0) return;
  for (const std::string& plugin : plugins) {
    try {
      named_compiler(registry.plugin(plugin), name, {});
    } catch (const Error&) {
      continue;
    }
    fail(ErrorCode::invalid_argument,
         "--target {0}: a target starts with its plugin; write {1}:{0}", name, plugin);
  }
}

std::shared_ptr<const Compiler> compiler_for(Registry& registry, const std::string& target) {
  if (target.empty()) return select_device(registry).device.compiler;
  const std::size_t colon = target.find(':');
  if (colon == std::string::npos) refuse_bare_target(registry, normalized(target));
  const std::string name = colon == std::string::npos ? "" : normalized(target.substr(colon + 1));
  if (name.find_first_not_of("0123456789") == std::string::npos) {
    return find_device(registry, target).compiler;
  }
  return named_compiler(registry.plugin(normalized(target.substr(0, colon))), name,
                        registry.settings.mask);
}

}  // namespace

void compile(Registry& registry, const CompileOptions& options) {
  const Variants variants = parse_variants(
      read_file(options.file, ErrorCode::invalid_argument, max_ir_bytes), options.file);
  if (options.stage == Stage::optimized) {
    ir::Kernel kernel = variants.front();
    ir::pack_parameters(kernel);
    opt::optimize(kernel);
    std::cout << ir::print(kernel, options.with_locations);
    return;
  }
  const auto compiler = compiler_for(registry, options.target);
  ir::Kernel kernel = variant_for(variants, compiler->capabilities(), compiler->lowering().name);
  compiler->lower(kernel);
  std::cout << (options.stage == Stage::code ? compiler->print(kernel)
                                             : ir::print(kernel, options.with_locations));
}

}  // namespace cubist::cli
