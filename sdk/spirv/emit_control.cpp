#include "emit.hpp"
#include "global_order.hpp"
#include "memory.hpp"

#include <algorithm>
#include <set>

namespace cubist::spirv {

using enum spv::Op;

namespace {

/// The values that a block hands on to the next.
struct Edge {
  Id block;
  Words values;
};

class Control {
 public:
  Control(Frame& frame, Memory& memory)
      : frame_(frame), memory_(memory), global_barriers_(find_global_barriers(frame.kernel)) {}

  void run() {
    for (const sdk::Op& op : sdk::ops(frame_.kernel.body())) emit(op);
    frame_.emit_effect(OpReturn);
  }

 private:
  void emit(const sdk::Op& op) {
    if (frame_.traits.has(Trait::debug_info) && op.line != 0) {
      frame_.emit_effect(OpLine, {frame_.module.string(op.file), op.line, 0});
    }
    switch (const Opcode code = sdk::code(op)) {
      case Opcode::if_: return branch(op);
      case Opcode::loop: return loop(op);
      case Opcode::terminate_if: return terminate_if(op);
      case Opcode::sync_cube:
      case Opcode::sync_plane:
      case Opcode::fence: return emit_barrier(frame_, op, global_barriers_.contains(&op));
      case Opcode::matrix_mma: return emit_matrix_product(frame_, op);
      case Opcode::matrix_tile_store: return emit_tile_store(frame_, memory_, op);
      case Opcode::matrix_tile_mma: return emit_tile_product(frame_, memory_, op);
      default:
        if (needs_branch(op)) return load_in_branch(op);
        if (sdk::is_access(code)) return emit_access(frame_, memory_, op);
        frame_[op.results[0]] = exit_tests_.contains(&op) ? exit_test(op) : value_of(op);
    }
  }

  /// Hides each integer operand that is a counter or is computed.
  Id exit_test(const sdk::Op& op) {
    const sdk::Reader& kernel = frame_.kernel;
    std::map<Value, Id> plain;
    for (const Value operand : sdk::operands(op)) {
      const sdk::Op* maker = kernel.maker(operand);
      if (kernel.type(operand).is_integer() && (maker == nullptr || maker->operand_count != 0))
        plain[operand] = frame_[operand];
    }
    for (const auto& [value, id] : plain) frame_[value] = frame_.hide(id, kernel.type(value));
    const Id result = value_of(op);
    for (const auto& [value, id] : plain) frame_[value] = id;
    return result;
  }

  Id value_of(const sdk::Op& op) {
    const Opcode code = sdk::code(op);
    if (code == Opcode::argument) {
      const Type type = frame_.kernel.type(op.results[0]);
      const Id bits = memory_.argument(unsigned_of(type.bits()), sdk::attribute(op, "offset"));
      return type.is_float() ? frame_.emit(OpBitcast, type, {bits}) : bits;
    }
    const bool is_of_planes = sdk::info(code).effect == CUBIST_EFFECT_PLANE ||
                              code == Opcode::plane_id || code == Opcode::lane_id ||
                              code == Opcode::unit_id;
    return is_of_planes ? emit_plane_op(frame_, op) : emit_pure(frame_, op);
  }

  Id new_label() { return frame_.module.new_id(); }

  // Hiding only signed and float comparisons is not enough, since the compiler makes new ones. It
  // would split an `and` with a hidden truth into two branches again, but not an exclusive or.
  Id test_of(Value condition) {
    if (!frame_.has(Quirk::typed_tests)) return frame_[condition];
    const Id never =
        frame_.emit(OpINotEqual, Scalar::bool_, {frame_.hidden_zero, frame_.number(0)});
    return frame_.emit(OpLogicalNotEqual, Scalar::bool_, {frame_[condition], never});
  }

  void fork(Id condition, Id taken, Id other, Id merge) {
    frame_.emit_effect(OpSelectionMerge, {merge, spv::SelectionControlMask::MaskNone});
    frame_.emit_effect(OpBranchConditional, {condition, taken, other});
  }

  /// Starts a block whose values depend on where it was reached from.
  void join(Id label, std::span<const Value> values, const std::vector<Edge>& edges) {
    frame_.place(label);
    for (std::size_t i = 0; i < values.size(); ++i) {
      Words sources;
      for (const Edge& edge : edges) sources.insert(sources.end(), {edge.values[i], edge.block});
      frame_[values[i]] = frame_.emit(OpPhi, frame_.kernel.type(values[i]), sources);
    }
  }

  void terminate_if(const sdk::Op& op) {
    const Id leave = new_label(), stay = new_label();
    fork(test_of(op.operands[0]), leave, stay, stay);
    frame_.place(leave);
    frame_.emit_effect(OpReturn);
    frame_.place(stay);
  }

  // Where no lane is active, the driver does skip a branch, unless that is short. So the load gets
  // one, with another that is never taken.
  void load_in_branch(const sdk::Op& load) {
    const Id count = frame_.built_in(spv::BuiltIn::NumWorkgroups, 0);
    const Id unit = frame_.built_in(spv::BuiltIn::LocalInvocationId, 1);
    const Id inside = new_label(), never = new_label(), after = new_label(), merge = new_label();
    const Edge passed{frame_.block(),
                      {frame_.emit(OpUndef, frame_.kernel.type(load.results[0]), {})}};
    fork(frame_.emit(OpULessThan, Scalar::bool_, {unit, count}), inside, merge, merge);
    frame_.place(inside);
    fork(frame_.emit(OpIEqual, Scalar::bool_, {count, frame_.number(0)}), never, after, after);
    frame_.place(never);
    using Mask = spv::MemorySemanticsMask;
    frame_.emit_effect(OpMemoryBarrier,
                       {frame_.scope(spv::Scope::Workgroup),
                        frame_.number(Mask::AcquireRelease | Mask::UniformMemory)});
    frame_.emit_effect(OpBranch, {after});
    frame_.place(after);
    emit_access(frame_, memory_, load);
    const Edge loaded{frame_.block(), frame_.ids(sdk::results(load))};
    frame_.emit_effect(OpBranch, {merge});
    join(merge, sdk::results(load), {passed, loaded});
  }

  bool needs_branch(const sdk::Op& op) const {
    return sdk::code(op) == Opcode::load && frame_.has(Quirk::inactive_load) &&
           frame_.kernel.access(op).root.space != CUBIST_SPACE_LOCAL;
  }

  void branch(const sdk::Op& op) {
    const std::array sides{new_label(), new_label()};
    const Id merge = new_label();
    fork(test_of(op.operands[0]), sides[0], sides[1], merge);
    std::vector<Edge> edges;
    for (const sdk::Region& region : sdk::regions(op)) {
      frame_.place(sides.at(edges.size()));
      for (const sdk::Op& inner : sdk::ops(region)) emit(inner);
      edges.push_back({frame_.block(), frame_.ids(sdk::yields(region))});
      frame_.emit_effect(OpBranch, {merge});
    }
    join(merge, sdk::results(op), edges);
  }

  bool is_carried_as_word(Value value) const {
    return frame_.kernel.type(value).is_bool() && frame_.has(Quirk::carried_bool);
  }

  std::vector<Id> carried(std::span<const Value> values) {
    std::vector<Id> ids;
    for (const Value value : values) {
      ids.push_back(frame_[value]);
      if (!is_carried_as_word(value)) continue;
      ids.back() =
          frame_.emit(OpSelect, Scalar::u32, {ids.back(), frame_.number(1), frame_.number(0)});
    }
    return ids;
  }

  /// Notes the ops that decide whether the loop goes on, in this iteration or by a flag in the
  /// next.
  void find_exit_tests(const sdk::Op& loop) {
    const sdk::Region& body = loop.regions[0];
    std::vector<Value> conditions;
    const auto follow = [&](std::span<const Value> values) {
      std::ranges::copy_if(values, std::back_inserter(conditions),
                           [&](Value value) { return frame_.kernel.type(value) == Scalar::bool_; });
    };
    follow(sdk::yields(body));
    for (const sdk::Op& op : sdk::ops(body)) {
      if (sdk::code(op) == Opcode::break_if) conditions.push_back(op.operands[0]);
    }
    while (!conditions.empty()) {
      const sdk::Op* test = frame_.kernel.maker(conditions.back());
      conditions.pop_back();
      if (test == nullptr || !exit_tests_.insert(test).second) continue;
      follow(sdk::operands(*test));
      for (const sdk::Region& side : sdk::regions(*test)) follow(sdk::yields(side));
    }
  }

  void loop(const sdk::Op& op) {
    if (frame_.has(Quirk::loop_count)) find_exit_tests(op);
    const sdk::Region& body = op.regions[0];
    const Id header = new_label(), start = new_label(), again = new_label(), merge = new_label();
    const std::vector<Id> first = carried(sdk::operands(op));
    const Id before = frame_.block();
    frame_.emit_effect(OpBranch, {header});
    frame_.place(header);
    for (std::size_t i = 0; i < first.size(); ++i) {
      const Value value = body.parameters[i];
      const Type type = is_carried_as_word(value) ? Scalar::u32 : frame_.kernel.type(value);
      frame_[value] = frame_.emit(OpPhi, type, {first[i], before, first[i], again});
    }
    const std::size_t end_of_phis = frame_.module.size(Section::code);
    for (const Value value : sdk::parameters(body)) {
      if (!is_carried_as_word(value)) continue;
      frame_[value] = frame_.emit(OpINotEqual, Scalar::bool_, {frame_[value], frame_.number(0)});
    }

    using Hint = spv::LoopControlMask;
    frame_.emit_effect(
        OpLoopMerge,
        {merge, again, sdk::attribute(op, "unroll") == 1 ? Hint::DontUnroll : Hint::MaskNone});
    frame_.emit_effect(OpBranch, {start});
    frame_.place(start);
    // A kernel's compiler would move a branch that is sure to leave out of the loop, where its
    // plane ops would meet the units of other iterations.
    const bool hides_exits = frame_.is_kernel() && sdk::contains(op, involves_plane);
    std::vector<Edge> exits;
    for (const sdk::Op& inner : sdk::ops(body)) {
      if (sdk::code(inner) != Opcode::break_if) {
        emit(inner);
        continue;
      }
      const Id stay = new_label();
      const Value condition = inner.operands[0];
      const bool is_hidden = hides_exits && !frame_.kernel.is_plane_uniform(condition);
      const Id test = test_of(condition), leaves = is_hidden ? through_plane(frame_, test) : test;
      exits.push_back({frame_.block(), frame_.ids(sdk::operands(inner).subspan(1))});
      frame_.emit_effect(OpBranchConditional, {leaves, merge, stay});
      frame_.place(stay);
    }
    const std::vector<Id> next = carried(sdk::yields(body));
    frame_.emit_effect(OpBranch, {again});
    frame_.place(again);
    frame_.emit_effect(OpBranch, {header});

    // Only now is it known what each parameter goes on as: the last word but one of its phi.
    constexpr std::size_t phi_words = 7;
    for (std::size_t i = 0; i < body.yield_count; ++i) {
      const std::size_t later = body.yield_count - 1 - i;
      frame_.module.at(Section::code, end_of_phis - later * phi_words - 2) = next[i];
    }
    if (!exits.empty()) return join(merge, sdk::results(op), exits);
    frame_.place(merge);
    for (const Value result : sdk::results(op)) {
      frame_[result] = frame_.constant(frame_.kernel.type(result), 0);
    }
  }

  Frame& frame_;
  Memory& memory_;
  std::set<const sdk::Op*> global_barriers_, exit_tests_;
};

}  // namespace

void emit_control(Frame& frame, Memory& memory) { Control(frame, memory).run(); }

}  // namespace cubist::spirv
