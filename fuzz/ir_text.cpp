// Text is refused, or is a kernel that prints as it parses and that no pass or plugin fails on.
#include "ir/text.hpp"
#include "runtime/plugins/registry.hpp"
#include "target.hpp"

#include <cubist/runtime/config.hpp>

#include <algorithm>

namespace cubist::fuzz {
namespace {

using Compilers = std::vector<std::unique_ptr<runtime::Compiler>>;

const Compilers& compilers() {
  static const Config config = Config::parse("{}");
  static const Compilers all = [] {
    runtime::Registry& registry = config.registry();
    Compilers made;
    const auto add = [&](const char* plugin, const char* target, bool is_base = false) {
      if (std::ranges::count(registry.plugin_names(), plugin) == 0) return;
      made.push_back(runtime::named_compiler(registry.plugin(plugin), target, {is_base}));
    };
    add("cuda", "sm_90");
    add("cuda", "sm_75", true);
    add("vulkan", "matrices32");
    add("vulkan", "minimal");
    add("levelzero", "pvc");
    add("cpu", "avx2");
    for (const auto& checker : registry.devices_of("reference")) {
      made.push_back(std::make_unique<runtime::Compiler>(
          registry.plugin("reference"), &checker.compiler->target(), runtime::Mask{}, "reference"));
    }
    return made;
  }();
  return all;
}

void check(std::string_view text) {
  std::optional<ir::Kernel> kernel;
  try {
    kernel = ir::parse(text);
  } catch (const Error& error) {
    return require(error.code() != ErrorCode::internal, error.what());
  }
  const std::string printed = ir::print(*kernel);
  require(ir::print(ir::parse(printed)) == printed, "it does not print as it parses");
  for (const auto& compiler : compilers()) {
    try {
      ir::Kernel lowered = *kernel;
      compiler->lower(lowered);
      compiler->compile(lowered);
    } catch (const Error& error) {
      require(error.code() == ErrorCode::unsupported || error.code() == ErrorCode::invalid_kernel,
              error.what());
    }
  }
}

}  // namespace
}  // namespace cubist::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cubist::fuzz::check(cubist::fuzz::text_of(data, size));
  return 0;
}
