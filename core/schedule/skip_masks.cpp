#include "ir/copier.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"
#include "schedule/writer.hpp"

#include <algorithm>

namespace cubist::schedule {
namespace {

using namespace ir;

/// It bounds the work on conditions that share their parts.
constexpr u32 most_steps = 256;

/// Builds a test of whether a condition has one outcome in a whole block.
class Prover {
 public:
  Prover(Writer& out, const Program& program) : out_(out), program_(program) {}

  /// Nothing if that cannot be told.
  std::optional<Value> is_always(const Op& map, Value condition, bool outcome) {
    const auto [owner, op] = origin(map, condition);
    if (const std::optional<Line> same = line(map, condition))
      return outcome ? same->base : out_.negated(same->base);
    if (op == nullptr || steps_ > most_steps) return std::nullopt;
    if (op->code == Opcode::not_) return is_always(*owner, op->operands[0], !outcome);
    if (op->code == Opcode::and_ || op->code == Opcode::or_) {
      const auto a = is_always(*owner, op->operands[0], outcome),
                 b = is_always(*owner, op->operands[1], outcome);
      const bool needs_both = (op->code == Opcode::and_) == outcome;
      if (a && b) return out_.apply(needs_both ? Opcode::and_ : Opcode::or_, {*a, *b});
      return needs_both ? std::nullopt : a ? a : b;
    }
    if (op->code != Opcode::lt && op->code != Opcode::le) return std::nullopt;
    const auto low = line(*owner, op->operands[outcome ? 0 : 1]),
               high = line(*owner, op->operands[outcome ? 1 : 0]);
    if (!low || !high) return std::nullopt;
    const Opcode code = (op->code == Opcode::lt) == outcome ? Opcode::lt : Opcode::le;
    const auto [low_least, low_most] = ends(*low, size_of_map(*owner));
    const auto [high_least, high_most] = ends(*high, size_of_map(*owner));
    // A value whose ends are in order has not wrapped round between them.
    return out_.both(out_.apply(code, {low_most, high_least}),
                     out_.both(out_.apply(Opcode::le, {low_least, low_most}),
                               out_.apply(Opcode::le, {high_least, high_most})));
  }

 private:
  /// `base + slopes[0] * row + slopes[1] * column`
  struct Line {
    Value base;
    std::array<i64, 2> slopes{};

    bool is_flat() const { return slopes == std::array<i64, 2>{}; }
  };
  /// So that a block's span fits 31 bits.
  static constexpr i64 steepest = 1 << 14;

  /// The op that makes a map's value, in the map that has it. That looks through aligned reads.
  std::pair<const Op*, const Op*> origin(const Op& map, Value value) const {
    const Op* op = program_.maker(value);
    if (op == nullptr || op->code != CoreOp::block_at || !is_inside(map, *op)) return {&map, op};
    const Op* source = program_.maker(op->operands[0]);
    if (source == nullptr || !is_map(*source) || !program_.is_aligned(*op, map))
      return {&map, nullptr};
    return origin(*source, source->regions[0].yields[0]);
  }

  static bool is_inside(const Op& map, const Op& op) {
    const std::vector<Op>& ops = map.regions[0].ops;
    return std::less_equal()(ops.data(), &op) && std::less()(&op, ops.data() + ops.size());
  }

  std::optional<Line> line(const Op& map, Value value) {
    if (++steps_ > most_steps) return std::nullopt;
    const Values& position = map.regions[0].parameters;
    const Type size = size_of_map(map);
    if (value == position[0]) return Line{out_.number(0), {size.rows > 1 ? 1 : 0, 0}};
    if (value == position[1]) return Line{out_.number(0), {0, size.columns > 1 ? 1 : 0}};
    const Op* op = program_.maker(value);
    if (op == nullptr || !is_inside(map, *op)) return Line{value};
    if (op->code == CoreOp::block_at) {
      const Op* source = program_.maker(op->operands[0]);
      if (source == nullptr || !is_map(*source) || !program_.is_aligned(*op, map))
        return std::nullopt;
      return line(*source, source->regions[0].yields[0]);
    }
    if (op->effect() != CUBIST_EFFECT_PURE) return std::nullopt;
    std::vector<Line> parts;
    Values bases;
    for (const Value operand : op->operands) {
      const std::optional<Line> part = line(map, operand);
      if (!part) return std::nullopt;
      bases.push_back(parts.emplace_back(*part).base);
    }
    const std::optional<std::array<i64, 2>> slopes = slopes_of(*op, parts);
    if (!slopes || std::max(std::abs((*slopes)[0]), std::abs((*slopes)[1])) > steepest)
      return std::nullopt;
    out_.precision = op->precision;
    const Value base = out_.emit(op->code, program_.type(value), bases, op->attributes);
    out_.precision = Precision::standard;
    return Line{base, *slopes};
  }

  std::optional<std::array<i64, 2>> slopes_of(const Op& op, const std::vector<Line>& parts) const {
    if (std::ranges::all_of(parts, &Line::is_flat)) return std::array<i64, 2>{};
    const Type type = program_.type(op.result());
    if (!type.is_integer() || type.bits() != 32) return std::nullopt;
    const std::array<i64, 2> a = parts[0].slopes, b = parts.back().slopes;
    const std::optional<u64> factor = program_.constant(op.operands.back());
    switch (op.code) {
      case Opcode::convert: return a;
      case Opcode::add: return std::array{a[0] + b[0], a[1] + b[1]};
      case Opcode::sub: return std::array{a[0] - b[0], a[1] - b[1]};
      case Opcode::mul:
        if (factor)
          return std::array{a[0] * static_cast<i32>(*factor), a[1] * static_cast<i32>(*factor)};
        [[fallthrough]];
      default: return std::nullopt;
    }
  }

  std::pair<Value, Value> ends(const Line& own, Type size) {
    const i64 down = own.slopes[0] * (size.rows - 1), across = own.slopes[1] * (size.columns - 1);
    return {
        out_.plus(own.base, static_cast<u64>(std::min<i64>(down, 0) + std::min<i64>(across, 0))),
        out_.plus(own.base, static_cast<u64>(std::max<i64>(down, 0) + std::max<i64>(across, 0)))};
  }

  Writer& out_;
  const Program& program_;
  u32 steps_ = 0;
};

class Skipper : Writer {
 public:
  explicit Skipper(Kernel& changed) : Writer(changed), program_(changed) {}

  void run() { kernel.body = copied(kernel.body, false); }

 private:
  Region copied(const Region& old, bool is_in_loop) {
    open();
    for (const Op* op = old.ops.data(); op != old.ops.data() + old.ops.size(); ++op) {
      location = op->location;
      if (const Op* last = is_map(*op) && is_in_loop ? skip_mask(*op) : nullptr) {
        op = last;
      } else if (is_map(*op)) {
        append(*op);
      } else {
        Op copy{op->code, op->operands, op->results,   op->attributes,
                {},       op->location, op->precision, op->text};
        for (const Region& inner : op->regions)
          copy.regions.push_back(copied(inner, is_in_loop || is_ordered_loop(*op)));
        append(std::move(copy));
      }
    }
    Region fresh = close(old.yields);
    fresh.parameters = old.parameters;
    return fresh;
  }

  /// Whether it is a block of the kernel's own making. One that is only loaded is best masked as it
  /// loads.
  bool comes_of_held_block(Value value, u32 depth = 8) const {
    const Op* op = program_.maker(value);
    if (program_.type(value).is_block() && (op == nullptr || !is_map(*op))) return true;
    if (op == nullptr || depth == 0) return false;
    const Values& parts = is_map(*op) ? op->regions[0].yields : op->operands;
    return std::ranges::any_of(parts, [&](Value part) {
      return (op->code == CoreOp::block_at ? part == parts[0] : true) &&
             comes_of_held_block(part, depth - (is_map(*op) ? 0 : 1));
    });
  }

  /// The last op that the branch takes in. If that is one that computes a new block from the masked
  /// one, then neither side has to move its elements into the other's registers.
  const Op* end_of_branch(const Op& mask) const {
    const Op* last = program_.last_user(mask.result());
    const auto is_step = [&](const Op* op) {
      return op != nullptr && is_map(*op) && !op->results.empty() &&
             op->regions[0].ops.back().code != Opcode::convert &&
             size_of_map(*op).element_count() == size_of_map(mask).element_count();
    };
    if (!is_step(last)) return &mask;
    while (program_.uses(last->result()).size() == 1 && is_step(program_.last_user(last->result())))
      last = program_.last_user(last->result());
    const bool is_pure = std::all_of(&mask, last + 1, [](const Op& op) {
      bool reads_only = is_map(op) || op.regions.empty();
      walk_op(op, [&](const Op& inner) {
        reads_only &= !is_dot(inner) && (is_map(inner) || inner.effect() <= CUBIST_EFFECT_READ);
      });
      return reads_only && !op.results.empty();
    });
    return is_pure ? last : &mask;
  }

  /// Gives the last op that it has written, or null if the map is no mask that can be skipped.
  const Op* skip_mask(const Op& map) {
    if (map.results.empty()) return nullptr;
    const Op* choice = program_.made_by(map.regions[0].yields[0], Opcode::select);
    if (choice == nullptr || !std::ranges::all_of(map.regions[0].ops, [](const Op& op) {
          return op.effect() <= CUBIST_EFFECT_READ;
        })) {
      return nullptr;
    }
    const bool usually_holds = comes_of_held_block(choice->operands[1]);
    if (usually_holds == comes_of_held_block(choice->operands[2])) return nullptr;
    const std::optional<Value> is_plain =
        Prover(*this, program_).is_always(map, choice->operands[0], usually_holds);
    if (!is_plain) return nullptr;

    const Op* last = end_of_branch(map);
    std::vector<Op> taken{map};
    Values results = map.results;
    for (const Op& op : std::span(&map + 1, last + 1)) {
      const auto is_taken = [&](Value value) { return std::ranges::count(results, value) != 0; };
      if (std::ranges::none_of(inputs_of(op), is_taken)) {
        append(op);
        continue;
      }
      taken.push_back(op);
      results.insert(results.end(), op.results.begin(), op.results.end());
    }
    Op branch{.code = Opcode::if_,
              .operands = {negated(*is_plain)},
              .results = results,
              .location = location};
    for (const bool is_masked : {true, false}) {
      if (!is_masked) taken[0].regions[0].yields = {choice->operands[usually_holds ? 1 : 2]};
      Copier copier(kernel);
      Region& side = branch.regions.emplace_back();
      for (const Op& op : taken) side.ops.push_back(copier.copy(op));
      side.yields = copier.of(results);
    }
    append(std::move(branch));
    return last;
  }

  const Program program_;
};

}  // namespace

void skip_masks(Kernel& kernel) { Skipper(kernel).run(); }

}  // namespace cubist::schedule
