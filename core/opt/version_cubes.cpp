#include "ir/rewriter.hpp"
#include "opt/forecast.hpp"
#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <bit>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// Another copy of a larger kernel would take long to compile, and gain little.
constexpr u64 max_weight = 1500, max_weight_for_planes = 400;
/// Between barriers, a long run of loads without a pause also overruns a processor's prefetches.
constexpr u64 max_weight_with_barriers = 250;

bool has_barrier(const Region& region) {
  return has_op(region, [](const Op& op) { return op.code == Opcode::sync_cube; });
}

/// The indices, and all that they are computed from.
std::set<Value> parts_of_indices(const Region& body) {
  std::vector<const Op*> ops;
  walk(body, [&](const Op& op) { ops.push_back(&op); });
  std::set<Value> parts;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    const Values& operands = (*op)->operands;
    if (is_access((*op)->code)) parts.insert(operands[0]);
    if ((*op)->effect() == CUBIST_EFFECT_PURE && parts.contains((*op)->result()))
      parts.insert(operands.begin(), operands.end());
  }
  return parts;
}

/// Puts before each division the simpler forms that a forecast may pick in its place.
class DivisionSplitter : public Rewriter {
 public:
  explicit DivisionSplitter(Kernel& target)
      : Rewriter(target), in_indices_(parts_of_indices(target.body)) {}

  StandIns by_quotient, by_bits;

 private:
  void visit(Op op) override {
    const bool divides = op.code == Opcode::div || op.code == Opcode::rem;
    if (op.code == Opcode::constant && type(op.result()) == Scalar::i32) {
      const u64 bits = op.attribute("bits");
      if (std::has_single_bit(bits) && bits <= INT32_MAX) powers_[op.result()] = bits;
    } else if (divides && powers_.contains(op.operands[1])) {
      // Other numbers, such as a distance from a centre, are often negative.
      if (in_indices_.contains(op.result())) by_bits[op.result()] = with_bits(op);
    } else if (op.code == Opcode::rem && type(op.result()).is_base()) {
      const Value whole = apply(Opcode::mul, {apply(Opcode::div, op.operands), op.operands[1]});
      by_quotient[op.result()] = apply(Opcode::sub, {op.operands[0], whole});
    }
    keep(std::move(op));
  }

  Value with_bits(const Op& op) {
    const u64 power = powers_.at(op.operands[1]);
    if (op.code == Opcode::rem) return with(Opcode::and_, op.operands[0], power - 1);
    return with(Opcode::shr_unchecked, op.operands[0], static_cast<u64>(std::countr_zero(power)));
  }

  std::set<Value> in_indices_;
  /// The signed constants that are powers of two.
  std::map<Value, u64> powers_;
};

/// Adds a test and a copy of the body, in which those who pass the test end. Says whether it did.
/// If not, it has added only dead code.
bool add_copy(Builder& out, const Snapshot& source, Party party, const DivisionSplitter& forms) {
  const Region& body = out.kernel.body;
  const Scope scope{
      .source = source, .party = party, .remainders = forms.by_quotient, .shifts = forms.by_bits};
  Forecast forecast(out, scope);
  forecast.cover(body);
  if (party == Party::plane ? !forecast.has_found_rows() : forecast.outlook().stand_ins.empty())
    return false;
  // Inside an `if`, units that end early would make a later barrier look divergent.
  const auto may_end = [&](const Op& op) {
    return op.code == Opcode::terminate_if && !forecast.outlook().outcome_of(op.operands[0]) &&
           source.uniformity().of(op.operands[0]) != CUBIST_CUBE_UNIFORM;
  };
  if (has_barrier(body) && has_op(body, may_end)) return false;

  const Value test = forecast.test();
  out.emit_if(test, out.region([&] {
    Copier copier(out.kernel, forecast.outlook().stand_ins);
    for (const Op& op : body.ops) out.append(copier.copy(op));
  }));
  out.emit_effect(Opcode::terminate_if, {test});
  return true;
}

}  // namespace

void version_cubes(Kernel& kernel, u64 max_shared_bytes) {
  // With two copies of the code, no two shared arrays can take turns in one place.
  u64 shared_bytes = 0;
  for (const Root& root : kernel.roots) {
    if (root.space == Space::shared) shared_bytes += root.size + root.align;
  }
  // A plane that is partly empty needs its masks anyway.
  if (kernel.unit_count() % kernel.plane_dim != 0 || shared_bytes > max_shared_bytes ||
      weight_of(kernel.body) > (has_barrier(kernel.body) ? max_weight_with_barriers : max_weight) ||
      is_scheduled_by_hand(kernel.body) || has_op(kernel.body, is_kept_loop)) {
    return;
  }

  Kernel split = kernel;
  DivisionSplitter splitter(split);
  splitter.run();
  const Snapshot source(split);
  Builder out(split);
  out.open();
  const bool for_cubes = add_copy(out, source, Party::cube, splitter);
  // Unless its rows are very long, most cubes of a flattened array touch an edge. Few planes do.
  const bool may_go_by_planes = kernel.cube_dim.x == kernel.unit_count() &&
                                kernel.cube_dim.x > kernel.plane_dim && !has_barrier(kernel.body) &&
                                weight_of(kernel.body) <= max_weight_for_planes;
  const bool for_planes = may_go_by_planes && add_copy(out, source, Party::plane, splitter);
  if (!for_cubes && !for_planes) return;
  for (Op& op : kernel.body.ops) out.append(std::move(op));
  kernel.body = out.close();
  kernel.types = std::move(split.types);
  simplify(kernel);  // while the exits that are never taken are still plain to see
  optimize(kernel);
}

}  // namespace cubist::opt
