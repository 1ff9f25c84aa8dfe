#include "runtime/launch/variants.hpp"

#include "ir/fail.hpp"
#include "ir/fingerprint.hpp"
#include "ir/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::runtime {
namespace {

constexpr u32 max_plane_dim = 64;

/// A unit of a narrower plane holds more of each fragment. Past this many values in a variant,
/// narrower ones are not worth their time and their space.
constexpr std::size_t max_variant_values = 100'000;

std::optional<ir::Kernel> try_trace(const tracing::Signature& signature,
                                    const std::function<void()>& body) {
  try {
    return trace_kernel(signature, body, tracing::Scrutiny::none).kernel;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    return std::nullopt;
  }
}

/// Limits and most features show in a kernel's ops, and so are checked on any device. These
/// promises do not, so each is taken away in turn to see whether the kernel changes.
void note_promises(ir::Kernel& kernel, const tracing::Signature& signature,
                   const std::function<void()>& body) {
  const std::string whole = ir::fingerprint(kernel);
  const auto changes = [&](const auto& withdraw) {
    tracing::Signature other = signature;
    if (!withdraw(other.capabilities)) return false;
    const std::optional<ir::Kernel> traced = try_trace(other, body);
    return !traced || ir::fingerprint(*traced) != whole;
  };
  constexpr auto progress = static_cast<u64>(Feature::cube_progress);
  const bool needs_progress = changes([](Capabilities& has) {
    return (std::exchange(has.features, has.features & ~progress) & progress) != 0;
  });
  if (needs_progress) kernel.features |= progress;
  kernel.interface->needs_f32_subnormals =
      changes([](Capabilities& has) { return std::exchange(has.keeps_f32_subnormals, false); });
  kernel.interface->needs_f64_subnormals =
      changes([](Capabilities& has) { return std::exchange(has.keeps_f64_subnormals, false); });
}

/// The tracer points at the file names of the program, which may be in a library that is unloaded.
void keep_file_names(ir::Kernel& kernel) {
  ir::walk(kernel.body, [&](ir::Op& op) { op.location.file = kernel.keep(op.location.file); });
}

bool have_same_launches(const ir::Kernel& a, const ir::Kernel& b) {
  const auto launches = [](const ir::Kernel& kernel) {
    const ir::Interface& interface = *kernel.interface;
    return std::tie(kernel.name, kernel.cube_dim, kernel.cluster_dim, interface.parameters,
                    interface.counts_units, interface.is_unchecked, interface.is_large);
  };
  return a.interface && b.interface && launches(a) == launches(b);
}

}  // namespace

Variants trace_variants(tracing::Signature signature, const std::function<void()>& body) {
  tracing::Traced first = trace_kernel(signature, body);
  // The user's code is not shown another plane size, since it may be unfit for that.
  if (first.has_asked_capabilities) note_promises(first.kernel, signature, body);
  const u32 own = first.has_asked_capabilities ? 0 : first.kernel.plane_dim;
  Variants variants;
  variants.push_back(std::move(first.kernel));
  for (u32 size = max_plane_dim; own != 0 && size > 0; size /= 2) {
    if (size == own) continue;
    signature.capabilities.plane_dim = size;
    std::optional<ir::Kernel> other = try_trace(signature, body);
    if (!other) continue;  // its cube may not be made of such planes
    variants.push_back(std::move(*other));
    if (size < own && variants.back().types.size() > max_variant_values) break;
  }
  std::ranges::for_each(variants, keep_file_names);
  return variants;
}

Variants parse_variants(std::string_view text, const std::string& file) {
  Variants variants = ir::parse_all(text, file, std::bit_width(max_plane_dim));
  u32 sizes = variants[0].plane_dim;
  for (const ir::Kernel& other : std::span(variants).subspan(1)) {
    if (sizes == 0 || (other.plane_dim & ~sizes) == 0 || !have_same_launches(variants[0], other)) {
      fail(
          ErrorCode::invalid_kernel,
          "{}: it holds several kernels, and they are not one kernel for several plane sizes; give "
          "each a file of its own",
          file);
    }
    sizes |= other.plane_dim;
  }
  return variants;
}

const ir::Kernel& variant_for(const Variants& variants, const Capabilities& capabilities,
                              std::string_view device) {
  const auto found = std::ranges::find_if(variants, [&](const ir::Kernel& kernel) {
    return kernel.plane_dim == 0 || kernel.plane_dim == capabilities.plane_dim;
  });
  if (found == variants.end()) {
    std::set<u32> sizes;
    for (const ir::Kernel& kernel : variants) sizes.insert(kernel.plane_dim);
    fail(ErrorCode::unsupported,
         "kernel {} was traced for planes of {}, and {} has planes of {}; trace it for this target",
         variants[0].name, fmt::join(sizes, ", "), device, capabilities.plane_dim);
  }
  const auto require = [&](bool is_needed, bool is_kept, std::string_view type) {
    if (!is_needed || is_kept) return;
    fail(ErrorCode::unsupported,
         "kernel {} has seen from capabilities() that {} subnormals are kept, and {} flushes them; "
         "trace it for this target",
         found->name, type, device);
  };
  if (const auto& interface = found->interface) {
    require(interface->needs_f32_subnormals, capabilities.keeps_f32_subnormals, "f32");
    require(interface->needs_f64_subnormals, capabilities.keeps_f64_subnormals, "f64");
  }
  return *found;
}

void relax(ir::Kernel& kernel, const tracing::Signature& signature) {
  std::vector<const ir::Parameter*> relaxed(kernel.roots.size());
  for (std::size_t number = 0; number < kernel.roots.size(); ++number) {
    ir::Root& root = kernel.roots[number];
    if (!root.address || root.address->is_of_log()) continue;
    root.is_unaliased = signature.shape.is_unaliased;
    const ir::Parameter& given = signature.parameters[root.address->parameter];
    if (given == kernel.interface->parameters[root.address->parameter]) continue;
    root.align = std::min<u32>(root.align, given.align);
    relaxed[number] = &given;
  }
  kernel.interface->parameters.assign(signature.parameters.begin(), signature.parameters.end());
  ir::walk(kernel.body, [&](ir::Op& op) {
    if (sdk::is_tensor_copy(op.code)) {
      if (relaxed[op.attribute("tensor_root")] == nullptr) return;
      auto form = ir::form_in<cubist_tensor_form>(op.attribute("tensor"));
      form.is_regular = 0;
      op.attribute("tensor") = ir::to_attribute(form);
    } else if (ir::is_access(op.code) || op.code == ir::Opcode::copy_async) {
      const ir::Parameter* given =
          relaxed[ir::is_access(op.code) ? op.root() : op.attribute("from_root")];
      if (given != nullptr) op.attribute("align") = std::min<u64>(op.align(), given->align);
    }
  });
}

}  // namespace cubist::runtime
