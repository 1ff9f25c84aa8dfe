#include "trace/trace.hpp"

#include "ir/verify.hpp"
#include "trace/probes.hpp"
#include "trace/tracer.hpp"

#include <algorithm>

namespace cubist::detail::trace {
namespace {

/// `slice[i] = x` takes a snapshot before it stores, and nothing uses that.
void drop_unused_snapshots(ir::Kernel& kernel) {
  std::vector<u32> uses = ir::count_uses(kernel);
  const auto is_unused = [&](const ir::Op& op) {
    // A stored bool is loaded as a byte and compared, and the comparison goes first.
    const bool is_part =
        op.code == ir::Opcode::load || op.code == ir::Opcode::load_if || op.code == ir::Opcode::ne;
    if (!is_part || uses[op.result()] > 0) return false;
    for (ir::Value operand : op.operands) --uses[operand];
    return true;
  };
  const auto sweep = [&](ir::Region& region) {
    std::vector<ir::Op> kept;
    for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
      if (!is_unused(*op)) {
        kept.push_back(std::move(*op));
      } else if (op->code == ir::Opcode::load) {
        ++op;  // its note_bounds
      }
    }
    region.ops.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  };
  sweep(kernel.body);
  ir::walk(kernel.body, [&](ir::Op& op) { std::ranges::for_each(op.regions, sweep); });
}

/// Others would wait for ever for a unit that left a barrier object, a matrix op or a block. So
/// where a kernel has those, a unit goes on after its `Assert` has failed. The failures are in
/// rising order.
void keep_needed_units(ir::Kernel& kernel, const std::vector<ir::Value>& failures) {
  bool needs_all = false;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    needs_all |= op.code == ir::Opcode::barrier_wait || sdk::is_matrix_op(op.code) ||
                 op.family() == ir::Family::block ||
                 (ir::info(op.code).facts.features & CUBIST_FEATURE_CLUSTERS) != 0;
  });
  if (!needs_all) return;
  const auto keep_in = [&](ir::Region& region) {
    std::erase_if(region.ops, [&](const ir::Op& op) {
      return op.code == ir::Opcode::terminate_if &&
             std::ranges::binary_search(failures, op.operands[0]);
    });
  };
  keep_in(kernel.body);
  ir::walk(kernel.body, [&](ir::Op& op) { std::ranges::for_each(op.regions, keep_in); });
}

}  // namespace

Traced trace_kernel(const Signature& signature, const std::function<void()>& body,
                    Scrutiny scrutiny) {
  Traced traced{{
      .name = signature.name,
      .cube_dim = signature.shape.cube_dim,
      .cluster_dim = signature.shape.cluster(),
  }};
  const LaunchShape& shape = signature.shape;
  ir::Interface interface{.parameters = {signature.parameters.begin(), signature.parameters.end()},
                          .counts_units = shape.counts_units,
                          .is_unchecked = !shape.is_checked,
                          .is_large = shape.is_large};
  if (traced.kernel.cluster_dim != Dim3())
    traced.kernel.features = static_cast<u64>(Feature::clusters);
  ir::Builder builder(traced.kernel);
  std::vector<ir::Value> failures;
  const std::function<void()> run = [&] {
    if (signature.shape.counts_units) terminate_surplus_units(Tracer::at());
    body();
  };
  // The outer region is for what every unit does first, even one that `units(n)` leaves out.
  traced.kernel.body = builder.region([&] {
    ir::Region traced_body = builder.region([&] {
      Tracer tracer(builder, signature);
      std::optional<Probes> probes;
      if (scrutiny == Scrutiny::full) {
        tracer.plain_loops.emplace();
        tracer.probes = &probes.emplace(tracer, run);
      }
      run();
      tracer.finish();
      if (probes) probes->refuse_leaks();
      if (shape.is_large) interface.narrow_forms = tracer.narrow_forms;
      interface.messages = std::move(tracer.messages);
      traced.questions = tracer.questions;
      failures = std::move(tracer.failed_assertions);
    });
    for (ir::Op& op : traced_body.ops) builder.append(std::move(op));
  });
  traced.kernel.interface = std::move(interface);
  keep_needed_units(traced.kernel, failures);
  drop_unused_snapshots(traced.kernel);
  ir::verify(traced.kernel);
  return traced;
}

}  // namespace cubist::detail::trace
