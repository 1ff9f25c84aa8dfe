#include "commands.hpp"
#include "ir/text.hpp"
#include "opt/passes.hpp"
#include "runtime/selection.hpp"
#include "runtime/words.hpp"

#include <iostream>

namespace cubist::cli {
namespace {

using namespace runtime;

std::shared_ptr<const Compiler> compiler_for(Registry& registry, const std::string& target) {
  if (target.empty()) return select_device(registry).device.compiler;
  const std::size_t colon = target.find(':');
  const std::string name = colon == std::string::npos ? "" : normalized(target.substr(colon + 1));
  if (name.find_first_not_of("0123456789") == std::string::npos) {
    return find_device(registry, target).compiler;
  }
  return named_compiler(registry.plugin(normalized(target.substr(0, colon))), name,
                        registry.settings.mask);
}

}  // namespace

void compile(Registry& registry, const CompileOptions& options) {
  ir::Kernel kernel = ir::parse(read_file(options.file, ErrorCode::invalid_argument), options.file);
  if (options.stage == Stage::optimized) {
    opt::optimize(kernel);
    std::cout << ir::print(kernel, options.with_locations);
    return;
  }
  const auto compiler = compiler_for(registry, options.target);
  compiler->lower(kernel);
  std::cout << (options.stage == Stage::code ? compiler->print(kernel)
                                             : ir::print(kernel, options.with_locations));
}

}  // namespace cubist::cli
