#include "runtime/compiler.hpp"

#include "ir/export.hpp"
#include "ir/fail.hpp"
#include "lower/lower.hpp"

#include <algorithm>
#include <bit>

namespace cubist::runtime {
namespace {

bool keeps_subnormals(u32 gaps) { return (gaps & (CUBIST_GAP_SUBNORMALS | CUBIST_GAP_FMA)) == 0; }

void require_sense(const cubist_target& target) {
  const auto require = [](const char* field, u32 value, u32 least, u32 most, u32 step = 1) {
    if (value >= least && value <= most && value % step == 0) return;
    fail(ErrorCode::plugin_failure, "its target's {} is {}, and must be from {} to {}{}", field,
         value, least, most, step == 1 ? "" : fmt::format(" in steps of {}", step));
  };
  if (target.name == nullptr)
    fail(ErrorCode::plugin_failure, "it has no target, or that lacks its `size` or `name`");
  if (!std::has_single_bit(target.plane_dim) || target.plane_dim > 64) {
    fail(ErrorCode::plugin_failure,
         "its target's plane_dim is {}, and must be a power of two up to 64", target.plane_dim);
  }
  if ((target.plane_dims & target.plane_dim) == 0) {
    fail(ErrorCode::plugin_failure, "its target's plane_dims lacks its plane_dim, {}",
         target.plane_dim);
  }
  require("max_cube_dim", target.max_cube_dim, target.plane_dim, 1 << 16, target.plane_dim);
  require("preferred_cube_dim", target.preferred_cube_dim, 1, target.max_cube_dim);
  require("least max_cube_count", std::ranges::min(target.max_cube_count), 1, UINT32_MAX);
  require("max_shared_bytes", target.max_shared_bytes, 0, 1 << 30);
  require("max_local_bytes", target.max_local_bytes, 0, 1 << 30);
  require("max_argument_bytes", target.max_argument_bytes, 128, 1 << 30);
}

}  // namespace

Compiler::Compiler(std::shared_ptr<const Plugin> plugin, const cubist_target* target, Mask mask,
                   std::string label)
    : plugin_(std::move(plugin)), target_(copy_sized(target)) {
  require_sense(target_);
  name_ = target_.name;
  details_ = target_.details != nullptr ? target_.details : "";
  target_.name = name_.c_str();
  target_.details = details_.c_str();
  // The base set has planes of one unit.
  if (mask.is_all && (target_.plane_dims & 1) != 0) target_.plane_dim = 1;

  lowering_ = {.name = std::move(label),
               .capabilities = {.plane_dim = target_.plane_dim,
                                .preferred_cube_dim = target_.preferred_cube_dim,
                                .max_cube_dim = target_.max_cube_dim,
                                .max_shared_bytes = target_.max_shared_bytes,
                                .max_local_bytes = target_.max_local_bytes,
                                .max_argument_bytes = target_.max_argument_bytes,
                                .features = target_.features,
                                .keeps_f32_subnormals = keeps_subnormals(target_.f32_gaps),
                                .keeps_f64_subnormals = keeps_subnormals(target_.f64_gaps)},
               .takes_traced_ir = (target_.flags & CUBIST_TARGET_TRACED_IR) != 0 && !mask.is_all &&
                                  mask.ops.empty(),
               .f32_gaps = target_.f32_gaps,
               .f64_gaps = target_.f64_gaps};
  lowering_.claims = [this, mask = std::move(mask)](const cubist_op_query& op) {
    const auto code = static_cast<sdk::Opcode>(op.code);
    return !mask.is_all && std::ranges::count(mask.ops, code) == 0 &&
           plugin_->calls().supports(&target_, &op) != 0;
  };
}

void Compiler::lower(ir::Kernel& kernel) const { lower::lower(kernel, lowering_); }

std::string Compiler::compile(const ir::Kernel& kernel) const {
  return generate(plugin_->calls().compile, kernel);
}

std::string Compiler::print(const ir::Kernel& kernel) const {
  const auto call = plugin_->targets().print;
  return call ? generate(call, kernel) : compile(kernel);
}

std::string Compiler::generate(const decltype(Calls::compile)& call,
                               const ir::Kernel& kernel) const {
  const ir::Export exported(kernel, lowering_.takes_traced_ir);
  Sink code;
  check(
      fmt::format("compiling {} for {}", kernel.name, lowering_.name),
      [&](const cubist_sink* error) { return call(&target_, exported.get(), code.get(), error); });
  return std::move(code.text);
}

std::unique_ptr<Compiler> named_compiler(const std::shared_ptr<const Plugin>& plugin,
                                         const std::string& name, const Mask& mask) {
  const auto find = plugin->targets().find;
  const std::string label = fmt::format("{}:{}", plugin->name, name);
  if (!find) {
    fail(ErrorCode::unsupported, "{}: this plugin has no named targets; name a device, as in {}:0",
         label, plugin->name);
  }
  std::unique_ptr<Compiler> compiler;
  Callback<cubist_target> set([&](const cubist_target* target) {
    compiler = std::make_unique<Compiler>(plugin, target, mask, label);
  });
  const cubist_target_sink sink{sizeof sink, &set, Callback<cubist_target>::call};
  check(label, [&](const cubist_sink* error) { return find(name.c_str(), &sink, error); });
  set.rethrow();
  if (!compiler) fail(ErrorCode::plugin_failure, "{}: the plugin described no target", label);
  return compiler;
}

}  // namespace cubist::runtime
