#include "runtime/launch/variants.hpp"

#include "ir/fail.hpp"
#include "ir/fingerprint.hpp"
#include "ir/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::runtime {
namespace {

constexpr u32 max_plane_dim = 64;
constexpr auto progress = static_cast<u64>(Feature::cube_progress);

/// A unit of a narrower plane holds more of each fragment. Past this many values in a variant,
/// narrower ones are not worth their time and their space.
constexpr std::size_t max_variant_values = 100'000;

std::optional<ir::Kernel> try_trace(const tracing::Signature& signature,
                                    const std::function<void()>& body) {
  try {
    return trace_kernel(signature, body, tracing::Scrutiny::none).kernel;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is the user's refusal
  }
  return std::nullopt;
}

/// Limits and most features show in a kernel's ops, and so are checked on any device. These do not.
struct Needs {
  bool plane_dim, cube_progress, f32_subnormals, f64_subnormals;
};

/// Nothing shows which fields of the capabilities the user's code has read. So each is changed in
/// turn, to see whether the kernel changes too.
Needs needs_of(const tracing::Traced& first, tracing::Signature signature,
               const std::function<void()>& body) {
  const tracing::Questions& asked = first.questions;
  if (!asked.for_capabilities) return {.plane_dim = asked.for_plane_dim};
  const Capabilities& own = signature.capabilities;
  const std::string whole = ir::fingerprint(first.kernel);
  const auto changes = [&]<class T>(T Capabilities::* field, std::type_identity_t<T> value) {
    if (own.*field == value) return false;
    Capabilities shown = own;
    shown.*field = value;
    signature.shown = &shown;
    const std::optional<ir::Kernel> traced = try_trace(signature, body);
    return !traced || ir::fingerprint(*traced) != whole;
  };
  // The nearest sizes come first, since code that reads the size may be unfit for the far ones.
  bool needs_plane_dim = asked.for_plane_dim;
  for (u32 size = own.plane_dim / 2; size > 0 && !needs_plane_dim; size /= 2)
    needs_plane_dim = changes(&Capabilities::plane_dim, size);
  for (u32 size = own.plane_dim * 2; size <= max_plane_dim && !needs_plane_dim; size *= 2)
    needs_plane_dim = changes(&Capabilities::plane_dim, size);
  return {.plane_dim = needs_plane_dim,
          .cube_progress = (asked.features & progress) != 0 ||
                           changes(&Capabilities::features, own.features & ~progress),
          .f32_subnormals = changes(&Capabilities::keeps_f32_subnormals, false),
          .f64_subnormals = changes(&Capabilities::keeps_f64_subnormals, false)};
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

/// Of an access or of a `copy_async`.
ir::Type lane_of(const ir::Kernel& kernel, const ir::Op& op) {
  if (!ir::is_access(op.code)) return static_cast<ir::Scalar>(op.attribute("scalar"));
  return kernel.types[op.results.empty() ? op.operands[1] : op.result()].element();
}

}  // namespace

Variants trace_variants(tracing::Signature signature, const std::function<void()>& body) {
  const Capabilities shown = signature.capabilities;
  signature.shown = &shown;
  tracing::Traced first = trace_kernel(signature, body);
  const Needs needs = needs_of(first, signature, body);
  if (needs.plane_dim) first.kernel.plane_dim = shown.plane_dim;
  const u32 own = needs.plane_dim ? 0 : first.kernel.plane_dim;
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
  for (ir::Kernel& kernel : variants) {
    keep_file_names(kernel);
    if (needs.cube_progress) kernel.features |= progress;
    kernel.interface->needs_f32_subnormals = needs.f32_subnormals;
    kernel.interface->needs_f64_subnormals = needs.f64_subnormals;
  }
  return variants;
}

Variants parse_variants(std::string_view text, const std::string& file) {
  Variants variants;
  try {
    variants = ir::parse_all(text, file, std::bit_width(max_plane_dim));
  } catch (const Error& error) {
    // The verifier names the place in the kernel's source, if any.
    if (std::string_view(error.what()).starts_with(file)) throw;
    fail(error.code(), "{}: {}", file, error.what());
  }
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
         "kernel {} was traced for planes of {}, and {} has planes of {}; trace it for this "
         "target, or if its own code does not read the plane size, write it with Kernel::save",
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
      const u64 root = ir::is_access(op.code) ? op.root() : op.attribute("from_root");
      if (relaxed[root] == nullptr) return;
      const u64 align = relaxed[root]->align;
      // A lane may be wider than its parameter's type in a struct, or in a file written by hand.
      if (const ir::Type lane = lane_of(kernel, op); lane.bytes() > align) {
        fail(ErrorCode::invalid_argument,
             "kernel {} accesses argument {} as {}, and its address is a multiple of only {}; pass "
             "memory that is aligned to {} bytes",
             kernel.name, kernel.roots[root].address->parameter + 1, ir::to_string(lane), align,
             lane.bytes());
      }
      op.attribute("align") = std::min(op.align(), align);
    }
  });
}

}  // namespace cubist::runtime
