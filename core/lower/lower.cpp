#include "lower/lower.hpp"

#include "ir/fail.hpp"
#include "ir/verify.hpp"
#include "lower/stages.hpp"
#include "opt/passes.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <utility>

namespace cubist::lower {
namespace {

using namespace ir;

void require_limit(const Kernel& kernel, const Target& target, std::string_view what, u64 needed,
                   u64 limit, std::string_view cure) {
  if (needed <= limit) return;
  fail(ErrorCode::unsupported, "kernel {} needs {} {}, and {} has {}; {}", kernel.name, needed,
       what, target.name, limit, cure);
}

void require_fit(const Kernel& kernel, const Target& target) {
  const Capabilities& has = target.capabilities;
  if (kernel.plane_dim != 0 && kernel.plane_dim != has.plane_dim) {
    fail(ErrorCode::unsupported,
         "kernel {} was traced for planes of {}, and {} has planes of {}; trace it for this target",
         kernel.name, kernel.plane_dim, target.name, has.plane_dim);
  }
  require_limit(kernel, target, "units in a cube", kernel.unit_count(), has.max_cube_dim,
                "use smaller cubes");
  require_limit(kernel, target, "bytes of arguments", kernel.argument_bytes, has.max_argument_bytes,
                "pass some in a buffer");
}

void require_features(const Kernel& kernel, const Target& target) {
  const auto require = [&](u64 features, Location location, std::string_view instead) {
    for (const auto name : names_of_features(features & ~target.capabilities.features)) {
      fail(ErrorCode::unsupported,
           "{0}kernel {1} uses {2}, which {3} lacks; {4}, or select a device with the feature "
           "\"{2}\"",
           message_prefix(location), kernel.name, name, target.name, instead);
    }
  };
  constexpr std::string_view ask_first = "ask capabilities() first";
  require(kernel.features, {}, ask_first);
  walk(kernel.body, [&](const Op& op) {
    const u64 features = features_of(kernel, op);
    require(features & CUBIST_FEATURE_F64, op.location, "use f32");
    require(features, op.location, is_atomic(op.code) ? "use 32 bits" : ask_first);
  });
}

bool has_tile_ops(const Kernel& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Op& op) { found |= sdk::is_tile_op(op.code); });
  return found;
}

/// Before the stages, while a position is still one op, and so is a math function.
void improve_loops(Kernel& kernel, const Target& target) {
  if (opt::flatten_loops(kernel)) opt::optimize(kernel);
  const opt::Planes planes = target.has_serial_planes ? opt::Planes::serial : opt::Planes::parallel;
  if (target.has_serial_planes) {
    opt::version_cubes(kernel, target.capabilities.max_shared_bytes);
  } else {
    opt::version_short_loops(kernel);
  }
  opt::version_loops(kernel, planes);
  opt::unroll_loops(kernel);
  if (!target.has_serial_planes) opt::split_exits(kernel);
  opt::predicate_loads(kernel, planes);
  if (target.has_serial_planes) return opt::reuse_loads(kernel);
  opt::merge_common_values(kernel);  // so that one place has one index, and one guard
  opt::reuse_loads(kernel);
  opt::start_loads_early(kernel);
}

void pack_within_limits(Kernel& kernel, const Target& target) {
  opt::pack_memory(kernel);
  require_limit(kernel, target, "bytes of shared memory", kernel.bytes_in(Space::shared),
                target.capabilities.max_shared_bytes, "use smaller shared arrays");
  require_limit(kernel, target, "bytes of local memory", kernel.bytes_in(Space::local),
                target.capabilities.max_local_bytes, "use smaller local arrays");
}

void verify_lowered(const Kernel& kernel, const Target& target) {
  try {
    verify(kernel);
    walk(kernel.body, [&](const Op& op) {
      if (!target.takes(kernel, op)) {
        fail(ErrorCode::internal, "{}{} remains, which {} does not take",
             message_prefix(op.location), info(op.code).name, target.name);
      }
    });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) throw;
    fail(ErrorCode::internal, "a bug in Cubist broke kernel {} while lowering it: {}", kernel.name,
         error.what());
  }
}

}  // namespace

void lower(Kernel& kernel, const Target& target) {
  const sdk::DefaultFloatEnvironment for_folding;
  pack_parameters(kernel);
  require_fit(kernel, target);
  const bool has_any_planes = std::exchange(kernel.plane_dim, target.capabilities.plane_dim) == 0;
  if (target.takes_traced_ir) {
    require_features(kernel, target);
    Kernel packed = kernel;
    return pack_within_limits(packed, target);
  }

  opt::optimize(kernel);
  if (has_any_planes) choose_plane_size(kernel, target);
  improve_loops(kernel, target);
  require_features(kernel, target);  // after optimising, so that dead code needs nothing
  if (has_tile_ops(kernel)) {
    lower_copies(kernel, target);  // first, while it can see what divides a coordinate
    lower_barrier_objects(kernel, target);
    lower_matrices(kernel, target);
    opt::optimize(kernel);  // most of their index arithmetic is constant
  }
  if (!target.has_serial_planes) lower_packed_integers(kernel, target);
  opt::gather_offsets(kernel);
  // Where units are the lanes of a vector, it is their accesses that are merged.
  if (!target.has_serial_planes) merge_accesses(kernel);
  lower_topology(kernel, target);
  lower_small_powers(kernel, target);  // while an exponent of any type is still a constant
  lower_small_floats(kernel, target);
  lower_narrow_accesses(kernel, target);  // a target may guard the words, and not the lanes
  lower_bounds_checks(kernel, target);
  lower_planes(kernel, target);
  lower_atomics(kernel, target);
  lower_fma(kernel, target);
  lower_math(kernel, target);
  lower_float_gaps(kernel, target);
  lower_integers(kernel, target);
  lower_arithmetic(kernel, target);
  lower_vectors(kernel, target);
  lower_narrow_types(kernel, target);
  optimize_lowered(kernel, target);
  if (target.has_serial_planes) {
    opt::compare_extremes(kernel);
  } else {
    lower_constant_divisors(kernel, target);
  }
  opt::fuse_multiply_adds(kernel, [&](Type type) { return !target.lacks(CUBIST_GAP_FMA, type); });
  // Last, so that what it proves of barriers holds for the very IR that the plugin gets.
  lower_barriers(kernel, target);
  pack_within_limits(kernel, target);
  verify_lowered(kernel, target);
}

}  // namespace cubist::lower
