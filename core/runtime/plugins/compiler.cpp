#include "runtime/plugins/compiler.hpp"

#include "ir/export.hpp"
#include "ir/fail.hpp"
#include "runtime/profile/trace_lines.hpp"
#include "schedule/schedule.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace cubist::runtime {
namespace {

bool keeps_subnormals(u32 gaps) { return (gaps & (CUBIST_GAP_SUBNORMALS | CUBIST_GAP_FMA)) == 0; }

/// Whether it gives each element of a plane's rows to one unit.
bool is_whole(const cubist_matrix_layout& layout, u32 elements, u32 plane_dim) {
  if (!std::has_single_bit(elements) || elements < plane_dim || elements > 1 << 16) return false;
  u32 reached = 0;
  for (const u8 bit : std::span(layout.bits, layout.bits + std::countr_zero(elements)))
    reached |= 1U << (bit & 31);
  return reached == elements - 1;
}

void require_sense(const cubist_matrix_shape& shape, u32 plane_dim) {
  const u32 rows = shape.is_group != 0 ? shape.rows * plane_dim / sdk::group_dim : shape.rows;
  const std::array<u32, 3> sizes{rows * shape.depth, u32{shape.depth} * shape.columns,
                                 rows * shape.columns};
  for (u32 role = 0; role < sizes.size(); ++role) {
    const u32 scalar = shape.scalars[role];
    if (scalar <= CUBIST_BOOL || scalar > sdk::all_scalars.size()) {
      fail(ErrorCode::plugin_failure, "a matrix shape of its target has the unknown scalar {}",
           scalar);
    }
    if (shape.is_group != 0 && role == CUBIST_ROLE_B) continue;
    const u32 bits = sizes.at(role) / plane_dim * sdk::Type(sdk::Scalar(scalar)).bytes() * 8;
    if (!is_whole(shape.layouts[role], sizes.at(role), plane_dim) || bits % 32 != 0) {
      fail(ErrorCode::plugin_failure,
           "a layout of its target's {} x {} x {} matrix shape must name each bit of a position "
           "once, and give each unit whole words",
           shape.rows, shape.columns, shape.depth);
    }
  }
}

MatrixShape public_form_of(const cubist_matrix_shape& shape, bool is_opaque) {
  const auto type = [&](u32 role) { return static_cast<ElementType>(shape.scalars[role]); };
  return {type(CUBIST_ROLE_A), type(CUBIST_ROLE_B), type(CUBIST_ROLE_C), shape.rows,
          shape.columns,       shape.depth,         shape.is_group != 0, is_opaque};
}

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
  for (const auto& shape : std::span(target.matrix_shapes, target.matrix_shape_count)) {
    require_sense(shape, target.plane_dim);
  }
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
  // In ABI 1.0, one flag said both.
  const u32 few_registers =
      plugin_->abi_minor() == 0 ? CUBIST_TARGET_UNBANKED_SHARED : CUBIST_TARGET_FEW_REGISTERS;

  lowering_ = {
      .name = std::move(label),
      .capabilities = {.plane_dim = target_.plane_dim,
                       .preferred_cube_dim = target_.preferred_cube_dim,
                       .max_cube_dim = target_.max_cube_dim,
                       .max_shared_bytes = target_.max_shared_bytes,
                       .max_local_bytes = target_.max_local_bytes,
                       .max_argument_bytes = target_.max_argument_bytes,
                       .features = target_.features,
                       .keeps_f32_subnormals = keeps_subnormals(target_.f32_gaps),
                       .keeps_f64_subnormals = keeps_subnormals(target_.f64_gaps),
                       .has_shared_banks = (target_.flags & CUBIST_TARGET_UNBANKED_SHARED) == 0,
                       .max_registers = static_cast<u32>(target_.max_registers)},
      .takes_traced_ir =
          (target_.flags & CUBIST_TARGET_TRACED_IR) != 0 && !mask.is_all && mask.ops.empty(),
      .f32_gaps = target_.f32_gaps,
      .f64_gaps = target_.f64_gaps,
      .has_few_registers = (target_.flags & few_registers) != 0,
      .has_serial_planes = (target_.flags & CUBIST_TARGET_SERIAL_PLANES) != 0,
      .plane_dims = target_.plane_dims,
      .has_close_estimates = (target_.flags & CUBIST_TARGET_CLOSE_ESTIMATES) != 0};
  shapes_.assign(target_.matrix_shapes, target_.matrix_shapes + target_.matrix_shape_count);
  target_.matrix_shapes = shapes_.data();
  const auto is_lowered = [&](sdk::Opcode code) {
    return mask.is_all || std::ranges::count(mask.ops, code) != 0;
  };
  const bool is_opaque = (target_.flags & CUBIST_TARGET_OPAQUE_MATRICES) != 0;
  const bool lacks_tiles =
      is_lowered(sdk::Opcode::matrix_tile_mma) || is_lowered(sdk::Opcode::matrix_tile_store);
  if (!is_lowered(sdk::Opcode::matrix_mma) && !(is_opaque && lacks_tiles)) {
    lowering_.matrix_shapes = shapes_;
    lowering_.has_opaque_matrices = is_opaque;
  }
  for (const cubist_matrix_shape& shape : lowering_.matrix_shapes) {
    lowering_.capabilities.matrix_shapes.push_back(public_form_of(shape, is_opaque));
  }
  // The ops of a cluster cannot be rewritten, and need the device's own barriers.
  if (std::ranges::any_of(sdk::all_ops, [&](const sdk::OpInfo& op) {
        return sdk::is_barrier_op(op.code) && is_lowered(op.code);
      })) {
    lowering_.capabilities.features &= ~u64{CUBIST_FEATURE_CLUSTERS};
  }
  lowering_.claims = [this, mask = std::move(mask)](const cubist_op_query& op) {
    const auto code = static_cast<sdk::Opcode>(op.code);
    return !mask.is_all && std::ranges::count(mask.ops, code) == 0 &&
           plugin_->calls().supports(&target_, &op) != 0;
  };
}

void Compiler::lower(ir::Kernel& kernel,
                     const std::function<void(const ir::Kernel&)>& on_fused) const {
  const auto note = [](const std::string& remark) { trace::note(trace::Topic::schedule, remark); };
  schedule::schedule_and_lower(kernel, lowering_, {note, on_fused});
}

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
  if (code.is_lost) throw std::bad_alloc();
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
