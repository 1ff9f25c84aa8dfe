#include "ir/builder.hpp"
#include "lower/multiples.hpp"
#include "lower/stages.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <utility>

namespace cubist::lower {
namespace {

using namespace ir;

constexpr u64 widest_access = 16;
/// So many runs are open at once, which bounds the work for each op.
constexpr std::size_t max_open_runs = 16;

class Merger : Builder {
 public:
  explicit Merger(Kernel& merged)
      : Builder(merged), multiples_(find_multiples(merged)), sums_(merged.types.size()) {
    const auto constants = find_constants(merged);
    for (Value value = 0; value < sums_.size(); ++value) sums_[value].base = value;
    walk(merged.body, [&](const Op& op) {
      if (op.code == Opcode::constant)
        sums_[op.result()] = {no_base, signed_bits(op.result(), op.attribute("bits"))};
      if (op.code != Opcode::add || !type(op.result()).is_integer()) return;
      if (const auto term = constants[op.operands[1]])
        sums_[op.result()] = {op.operands[0], signed_bits(op.result(), *term)};
    });
  }

  void merge(Region& region) {
    for (Op& op : region.ops) {
      for (Region& inner : op.regions) merge(inner);
    }
    std::vector<Op> ops = std::exchange(region.ops, {});
    Plan plan{.ops = ops};
    std::map<Key, Run> runs;
    for (std::size_t at = 0; at < ops.size(); ++at) {
      if (ops[at].effect() <= CUBIST_EFFECT_PARTIAL) continue;
      const auto place = place_of(ops[at]);
      const bool is_crowded = runs.size() >= max_open_runs;
      std::erase_if(runs, [&](const auto& entry) {
        const auto& [key, run] = entry;
        const bool joins = place && place->first == key && !run.contains(place->second);
        const bool ends =
            !joins && (is_crowded || is_in_the_way(ops[at], ops[run.begin()->second]));
        if (ends) plan_run(run, plan);
        return ends;
      });
      if (place) runs[place->first].emplace(place->second, at);
    }
    for (const auto& [key, run] : runs) plan_run(run, plan);

    if (!plan.replacements.empty()) {
      open(ops.size());
      for (std::size_t at = 0; at < ops.size(); ++at) {
        const auto found = plan.replacements.find(at);
        if (found == plan.replacements.end()) {
          append(std::move(ops[at]));
        } else {
          for (Op& op : found->second) append(std::move(op));
        }
      }
      ops = close().ops;
    }
    region.ops = std::move(ops);
  }

 private:
  static constexpr Value no_base = ~Value{0};
  /// An index as `base + term`.
  struct Sum {
    Value base = 0;
    i64 term = 0;
  };
  /// What accesses must share to be neighbours.
  using Key = std::tuple<Opcode, u64, u64, Value, Scalar, Scalar>;
  /// Where such accesses stand in their region, by their bytes' distance from the base.
  using Run = std::map<i64, std::size_t>;
  struct Plan {
    const std::vector<Op>& ops;
    std::map<std::size_t, std::vector<Op>> replacements{};
  };

  i64 signed_bits(Value value, u64 bits) const {
    return type(value).bits() == 32 ? static_cast<i32>(bits) : static_cast<i64>(bits);
  }

  Type moved_by(const Op& op) const { return type_of(kernel, op).value_or(Type()); }

  std::optional<std::pair<Key, i64>> place_of(const Op& op) const {
    if (op.code != Opcode::load && op.code != Opcode::store) return std::nullopt;
    const auto [base, term] = sums_[op.operands[0]];
    constexpr i64 farthest = 1 << 20;
    if (moved_by(op).is_vector() || kernel.roots[op.root()].space == Space::local ||
        term < -farthest || term > farthest || op.stride() > farthest)
      return std::nullopt;
    return std::pair(Key(op.code, op.root(), op.stride(), base, moved_by(op).scalar,
                         type(op.operands[0]).scalar),
                     term * static_cast<i64>(op.stride()) + static_cast<i64>(op.offset()));
  }

  /// Whether an access may not pass the op.
  bool is_in_the_way(const Op& op, const Op& access) const {
    if (op.family() != Family::memory) return true;
    if (!op.results.empty() && !access.results.empty()) return false;
    return may_overlap(kernel.roots[op.root()], kernel.roots[access.root()]);
  }

  u64 alignment_of(const Op& op, i64 distance) const {
    const Value base = sums_[op.operands[0]].base;
    const u64 of_base = align_after(kernel.roots[op.root()].align,
                                    base == no_base ? 0 : multiples_[base] * op.stride());
    return std::max(op.align(), align_after(of_base, static_cast<u64>(distance)));
  }

  void plan_run(const Run& run, Plan& plan) {
    for (auto first = run.begin(); first != run.end();) {
      const Op& lowest = plan.ops[first->second];
      const u64 size = moved_by(lowest).bytes(), align = alignment_of(lowest, first->first);
      std::vector<std::size_t> members;
      for (auto next = first;
           next != run.end() && (members.size() + 1) * size <= std::min(align, widest_access) &&
           next->first == first->first + static_cast<i64>(members.size() * size);
           ++next) {
        members.push_back(next->second);
      }
      members.resize(std::max<std::size_t>(std::bit_floor(members.size()), 1));
      if (members.size() > 1) plan_access(members, align, plan);
      std::advance(first, members.size());
    }
  }

  /// A load goes where the first of its members stood, and a store where the last did.
  void plan_access(const std::vector<std::size_t>& members, u64 align, Plan& plan) {
    Op wide = plan.ops[members[0]];
    const bool is_load = wide.code == Opcode::load;
    const Type vector(moved_by(wide).scalar, static_cast<u32>(members.size()));
    const auto [base, term] = sums_[wide.operands[0]];
    location = wide.location;
    open();
    const Value constant_term = constant(type(wide.operands[0]), static_cast<u64>(term));
    wide.operands[0] = base == no_base ? constant_term : apply(Opcode::add, {base, constant_term});
    wide.attribute("align") = align;
    if (is_load) {
      const Value loaded = emit(Opcode::load, vector, wide.operands, wide.attributes);
      for (u32 lane = 0; lane < vector.lanes; ++lane) {
        append({.code = Opcode::extract,
                .operands = {loaded},
                .results = plan.ops[members[lane]].results,
                .attributes = {lane},
                .location = location});
      }
    } else {
      Values lanes;
      for (const std::size_t member : members) lanes.push_back(plan.ops[member].operands[1]);
      wide.operands[1] = construct(lanes);
      append(wide);
    }
    for (const std::size_t member : members) plan.replacements[member] = {};
    plan.replacements[is_load ? std::ranges::min(members) : std::ranges::max(members)] =
        close().ops;
  }

  std::vector<u8> multiples_;
  std::vector<Sum> sums_;
};

}  // namespace

void merge_accesses(Kernel& kernel) { Merger(kernel).merge(kernel.body); }

}  // namespace cubist::lower
