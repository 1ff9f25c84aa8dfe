#include "schedule/memory/schedule.hpp"

#include "schedule/memory/edges.hpp"
#include "schedule/memory/products.hpp"
#include "schedule/translator.hpp"

#include <algorithm>

namespace cubist::schedule::memory {
namespace {

using namespace ir;

/// Whether a load finds its places by dividing, as an im2col view does.
bool divides(const Op& map) { return contains(map, Opcode::mul_hi) || contains(map, Opcode::div); }

class Loops final : public Translator {
 public:
  Loops(Writer& writer, const Program& translated, const lower::Target& target)
      : Translator(writer, translated),
        target_(target),
        lanes_(target.takes_traced_ir ? 1 : target.capabilities.plane_dim),
        homes_(writer.kernel, target.takes_traced_ir ? Space::local : Space::shared),
        needs_(translated) {}

  u32 lanes() const { return lanes_; }

 private:
  void write_block_op(const Op& op) override {
    if (op.code == CoreOp::block_at) {
      scalars[op.result()] =
          element(op.operands[0], scalars[op.operands[1]], scalars[op.operands[2]]);
    } else if (is_map(op)) {
      write_map(op);
    } else if (is_dot(op)) {
      write_dot(op);
    } else {
      write_reduction(op);
    }
    sync();
  }

  void sync() override {
    if (lanes_ > 1) out.emit_effect(Opcode::sync_plane);
  }

  std::optional<Value> is_first_unit() override {
    return lanes_ > 1 ? std::optional(out.is_zero(out.input(Opcode::lane_id))) : std::nullopt;
  }

  Value from_first_unit(Value value) override {
    return out.apply(Opcode::shuffle_unchecked, {value, out.number(0)});
  }

  Value element(Value block, Value row, Value column) {
    const Home& home = placed_.at(block);
    return home.read(out, home.index(out, row, column));
  }

  /// The oracle leaves nothing out.
  Count needed(const Op& op, u32 axis) {
    if (target_.takes_traced_ir) return std::nullopt;
    const Type size = is_map(op) ? size_of_map(op) : program.type(op.result());
    const std::optional<Edge> edge =
        is_map(op) ? needs_.of(op, axis) : needs_.of(op.result(), axis);
    return edge ? Count(edge->most(out, scalars, axis == 0 ? size.rows : size.columns))
                : std::nullopt;
  }

  Method method_of(const Op& dot) const {
    return method_for(target_, lanes_, program.type(dot.operands[0]), program.type(dot.operands[1]),
                      dot.precision);
  }

  /// If the block is nothing but that factor of products which all have one method.
  std::optional<Method> only_method(Value block, Use::Kind factor) const {
    std::optional<Method> method;
    for (const Use& use : program.uses(block)) {
      if (use.kind != factor || (method && method != method_of(*use.statement))) return {};
      method = method_of(*use.statement);
    }
    return target_.takes_traced_ir ? std::nullopt : method;
  }

  /// Whether the statement is free to overwrite the block, as it reads it for the last time.
  bool ends_in(Value block, const Op& statement) const {
    return !target_.takes_traced_ir && program.last_user(block) == &statement &&
           homes_.has_one_holder(placed_.at(block));
  }

  bool is_used_only_as(Value block, const Op& statement, Use::Kind kind) const {
    return std::ranges::all_of(program.uses(block), [&](const Use& use) {
      return use.statement != &statement || use.kind == kind;
    });
  }

  Home shared(Value block) {
    homes_.hold(placed_.at(block));
    return placed_.at(block);
  }

  Home new_home(Type type) { return homes_.take(type.scalar, type.rows, type.columns); }

  Home home_for(const Op& map) {
    const Type type = program.type(map.result());
    for (const Value block : program.ending_at(&map)) {
      if (block != map.result() && program.type(block) == type && ends_in(block, map) &&
          is_used_only_as(block, map, Use::Kind::aligned)) {
        return shared(block);
      }
    }
    return new_home(type);
  }

  /// The runs are single elements, or go down the columns, as the inner loop then does.
  void for_runs(u32 rows, u32 columns, RunForm form, Count needed_rows,
                const std::function<void(const Run&)>& visit) {
    if (columns == 1) {
      for_lanes(out, lanes_, rows, [&](Value row) { visit({row, out.number(0)}); }, 1);
    } else if (form.is_down) {
      for_lanes(out, lanes_, columns, [&](Value column) {
        out.count_to(rows / form.length, 0,
                     [&](Value number) { visit({out.times(number, form.length), column, form}); });
      });
    } else {
      for_rows(out, rows, needed_rows, [&](Value row) {
        for_lanes(out, lanes_, columns, [&](Value column) { visit({row, column}); });
      });
    }
  }

  void write_map(const Op& map) {
    const ElementReader read = [&](const Op& at, Value row, Value column, u32 /*index*/) {
      return element(at.operands[0], row, column);
    };
    const auto compute = [&](const Run& run) {
      return Elements(out, program, scalars, map, run, read);
    };
    const Type size = size_of_map(map);
    if (map.results.empty()) return for_runs(size.rows, size.columns, {}, needed(map, 0), compute);

    const Value block = map.result();
    const Source source = [&](const Run& run) { return compute(run).results(); };
    RunForm form = lanes_ > 1 ? best_run(out, program, map, longest_run) : RunForm{};
    if (!form.is_down || size.columns == 1) form = {};
    const auto left = only_method(block, Use::Kind::left_factor),
               right = only_method(block, Use::Kind::right_factor);
    const std::optional<Value> turned = copied_by(program, &map, true);
    if (right) {
      packed_[block] = pack_panels(out, homes_, *right, size, source, form, needed(map, 1));
    } else if (left && turned && program.type(block).scalar == left->sum) {
      packed_[block] = {.home = shared(*turned), .is_transposed = true};
    } else if (left && !form.is_down && is_read_in_place(map, *left)) {
      return;
    } else if (left && !form.is_down) {
      packed_[block] = pack_rows(out, homes_, *left, size, source, needed(map, 0), divides(map));
    } else {
      return fill(placed_[block] = home_for(map), source, form, needed(map, 0));
    }
    placed_[block] = packed_[block].home;
  }

  void fill(const Home& home, const Source& source, RunForm form = {}, Count rows = {}) {
    for_runs(home.rows, home.columns, form, rows, [&](const Run& run) {
      const Values values = source(run);
      const Value first = home.index(out, run.row, run.column);
      for (u32 i = 0; i < form.length; ++i) home.write(out, first, values[i], u64{i} * home.pitch);
    });
  }

  Source source_in(const Home& home) {
    return [this, home](const Run& run) {
      const Value first = home.index(out, run.row, run.column);
      Values values;
      for (u32 i = 0; i < run.form.length; ++i)
        values.push_back(home.read(out, first, u64{i} * (run.form.is_down ? home.pitch : 1)));
      return values;
    };
  }

  Home copied(const Home& from, Home to) {
    fill(to, source_in(from));
    sync();
    return to;
  }

  /// The caller releases its home.
  Factor factor_of(const Op& dot, u32 side, const Method& method) {
    const Value block = dot.operands[side];
    const Home& given = placed_.at(block);
    if (packed_.contains(block)) {
      homes_.hold(given);
      return packed_[block];
    }
    if (side == 1)
      return pack_panels(out, homes_, method, program.type(block), source_in(given), {},
                         needed(dot, 1));
    if (given.scalar == method.sum) return {shared(block)};
    return pack_rows(out, homes_, method, program.type(block), source_in(given), needed(dot, 0));
  }

  /// Whether a left factor is a plain load that its products can make as they go, which overlaps
  /// the wait for memory with their arithmetic.
  bool is_read_in_place(const Op& map, const Method& method) {
    const Op* load = load_of(program, map);
    // Only in a small buffer does each distance fit a signed word.
    const Rows most_irregular = program.kernel.interface->is_large ? Rows::plain : Rows::alike;
    const auto follows = [&](const Use& use) {
      return &program.region_of(*use.statement) == &program.region_of(map) &&
             program.can_read_at(map, *use.statement);
    };
    return load != nullptr && load->result() == map.regions[0].yields[0] &&
           program.type(load->result()) == method.sum && Guard(program, map, *load).is_box &&
           rows_of(map, *load) <= most_irregular &&
           std::ranges::all_of(program.uses(map.result()), follows);
  }

  /// The steps of the depth after which both factors are zeros.
  Count steps_of(const Op& dot) {
    Values counts;
    for (u32 side = 0; side < 2 && !target_.takes_traced_ir; ++side) {
      const Op* map = program.made_by(dot.operands[side], opcode(CoreOp::block_map));
      const std::optional<Value> turned = copied_by(program, map, true);
      if (turned) map = program.made_by(*turned, opcode(CoreOp::block_map));
      const Op* load = map != nullptr ? load_of(program, *map) : nullptr;
      const std::optional<Edge> edge =
          load != nullptr ? Guard(program, *map, *load).edges.at(turned ? side : 1 - side)
                          : std::nullopt;
      if (edge) counts.push_back(edge->most(out, scalars, program.type(dot.operands[0]).columns));
    }
    return counts.size() == 2 ? Count(out.apply(Opcode::max, counts)) : std::nullopt;
  }

  void multiply_in_place(const Product& product, const Op& map) {
    const Op& load = *load_of(program, map);
    const Type size = program.type(map.result());
    const auto at = [&](const Run& run) { return Elements(out, program, scalars, map, run); };
    const Value zero = out.number(0);
    const std::array counts{product.rows.value_or(out.number(size.rows)),
                            product.steps.value_or(out.number(size.columns))};
    Value is_inside = at({zero, zero}).of(load.operands[1])[0];
    const Guard guard(program, map, load);
    for (u32 axis = 0; axis < 2; ++axis) {
      const std::optional<Edge> edge = guard.edges.at(axis);
      if (!edge) continue;
      const Value inside = edge->least(out, scalars, axis == 0 ? size.rows : size.columns);
      is_inside = out.both(is_inside, out.apply(Opcode::le, {counts.at(axis), inside}));
    }
    const Value last = out.with(Opcode::sub, out.with(Opcode::max, counts[0], 1), 1);
    const auto index = [&](Value row, Value column) {
      return at({row, column}).of(load.operands[0])[0];
    };
    std::optional<Home> distances;
    if (rows_of(map, load) == Rows::alike) {
      fill(distances.emplace(homes_.take(program.type(load.operands[0]).scalar, 1, size.columns)),
           [&](const Run& run) {
             return Values{out.apply(Opcode::sub, {index(zero, run.column), index(zero, zero)})};
           });
      sync();
    }
    const RowReader rows = [&](Value top, u32 row) {
      return
          [&, first = index(out.apply(Opcode::min, {out.plus(top, row), last}), zero)](Value step) {
            // In 64 bits, a compiler can keep a pointer for each row.
            const Value distance = distances ? distances->read(out, step) : step;
            const Value signed_distance =
                out.bitcast(distance, integer(out.type(distance).bits(), distances.has_value()));
            const Value place =
                out.add(out.convert(first, Scalar::u64), out.convert(signed_distance, Scalar::u64));
            return out.emit(Opcode::load, size.element(), {place}, load.attributes);
          };
    };
    // At an edge, a copy of the few rows that are being multiplied checks whole vectors at once.
    const Home band =
        homes_.take(size.scalar, std::min<u32>(register_rows, size.rows), size.columns);
    const auto copy_band = [&](Value top, u32 count) {
      out.count_to(count, 1, [&](Value row) {
        const auto copy = [&](Value column) {
          band.write(out, band.index(out, row, column),
                     at({out.add(top, row), column}).results()[0]);
        };
        for_lanes(out, lanes_, size.columns, copy, 1);
      });
      sync();
    };
    const RowReader copied_rows = [&](Value /*top*/, u32 row) {
      return [&, row](Value step) { return band.read(out, step, u64{row} * band.pitch); };
    };
    Region checking = out.region([&] { multiply(out, product, copied_rows, copy_band); });
    out.emit_if(is_inside, out.region([&] { multiply(out, product, rows); }), std::move(checking));
    if (distances) homes_.release(*distances);
    homes_.release(band);
  }

  void write_dot(const Op& dot) {
    const Method method = method_of(dot);
    std::optional<Factor> left;
    if (placed_.contains(dot.operands[0])) left = factor_of(dot, 0, method);
    const Factor right = factor_of(dot, 1, method);
    sync();
    std::optional<Home> start;
    if (dot.operands.size() == 3) start = placed_.at(dot.operands[2]);
    const bool is_in_place = start && ends_in(dot.operands[2], dot);
    const Home result =
        is_in_place ? shared(dot.operands[2]) : new_home(program.type(dot.result()));
    if (start && !is_in_place && method.is_whole) copied(*start, result);
    const Product product{
        method,         right,          start,        result, program.type(dot.operands[0]).columns,
        needed(dot, 0), needed(dot, 1), steps_of(dot)};
    left ? multiply(out, product, *left)
         : multiply_in_place(product, *program.maker(dot.operands[0]));
    placed_[dot.result()] = result;
    if (left) homes_.release(left->home);
    homes_.release(right.home);
  }

  void write_reduction(const Op& op) {
    const auto code = static_cast<Opcode>(op.attribute("op"));
    const Value block = op.operands[0];
    const Type whole = program.type(block), type = program.type(op.result());
    const Home result = placed_[op.result()] = new_home(type);
    if (type.columns == whole.columns) {
      return fill(result, [&](const Run& run) {
        const Value column = run.column;
        const u32 total = out.variable(element(block, out.number(0), column));
        out.count_to(whole.rows - 1U, 0, [&](Value row) {
          out.set(total,
                  out.apply(code, {out.get(total), element(block, out.plus(row, 1), column)}));
        });
        return Values{out.get(total)};
      });
    }
    for_rows(out, whole.rows, needed(op, 0), [&](Value row) {
      const Value nothing =
          type.is_float() ? out.real(type.element(), -0.0) : out.constant(type.element(), 0);
      const u32 total =
          out.variable(code == Opcode::add ? nothing : element(block, row, out.number(0)));
      for_lanes(out, lanes_, whole.columns, [&](Value column) {
        out.set(total, out.apply(code, {out.get(total), element(block, row, column)}));
      });
      const Opcode over_plane = code == Opcode::add   ? Opcode::plane_sum
                                : code == Opcode::min ? Opcode::plane_min
                                                      : Opcode::plane_max;
      const Value all = lanes_ > 1 ? out.apply(over_plane, {out.get(total)}) : out.get(total);
      result.write(out, out.times(row, result.pitch), all, 0, is_first_unit());
    });
  }

  /// Gives a result or a parameter its home, for as long as its `if` or its loop is being written.
  void settle(Value block, const Home& held) {
    homes_.reserve(placed_[block] = held);
    homes_.release(held);
  }

  void end_reservations(const Values& values) {
    for (const Value value : values) {
      if (program.type(value).is_block()) homes_.end_reservation(placed_.at(value));
    }
  }

  /// How often the statement, and those inside it, use the block.
  u64 uses_in(Value block, const Op& statement) const {
    return static_cast<u64>(std::ranges::count_if(program.uses(block), [&](const Use& use) {
      return program.standing_in(program.region_of(statement), *use.statement) == &statement;
    }));
  }

  void write_if(const Op& branch) override {
    std::set<Value> taken;
    for (std::size_t i = 0; i < branch.results.size(); ++i) {
      const Value result = branch.results[i];
      if (!program.type(result).is_block()) continue;
      // A block that one side leaves as it is can stay where it is.
      const auto kept = std::ranges::find_if(branch.regions, [&](const Region& side) {
        return placed_.contains(side.yields[i]) && ends_in(side.yields[i], branch) &&
               taken.insert(side.yields[i]).second;
      });
      settle(result, kept != branch.regions.end() ? shared(kept->yields[i])
                                                  : new_home(program.type(result)));
    }
    Translator::write_if(branch);
    end_reservations(branch.results);
  }

  void write_loop(const Op& loop) override {
    const Values& parameters = loop.regions[0].parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Value first = loop.operands[i];
      if (!program.type(first).is_block()) continue;
      const bool takes_over = ends_in(first, loop) && uses_in(first, loop) == 1;
      settle(parameters[i], takes_over ? shared(first) : new_home(program.type(first)));
      if (takes_over) retire(first);
    }
    for (const Value result : loop.results) {
      if (program.type(result).is_block() && only_exit(loop) == nullptr)
        settle(result, new_home(program.type(result)));
    }
    Translator::write_loop(loop);
    end_reservations(parameters);
    end_reservations(loop.results);
  }

  // The results of a loop with one exit stay where they are there.
  void write_break(const Op& exit) override {
    const Op& loop = *program.parent(exit);
    if (only_exit(loop) == nullptr) {
      const Value leaves = scalars[exit.operands[0]];
      out.when(leaves,
               [&] { pass(loop.results, {exit.operands.begin() + 1, exit.operands.end()}); });
      return out.emit_effect(Opcode::break_if, {leaves});
    }
    for (std::size_t i = 0; i < loop.results.size(); ++i) {
      if (program.type(loop.results[i]).is_block())
        settle(loop.results[i], shared(exit.operands[i + 1]));
    }
    Translator::write_break(exit);
  }

  void pass_blocks(const Values& to, const Values& from) override {
    std::vector<std::pair<Home, Home>> copies;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const Home source = placed_.at(from[i]), target = placed_.at(to[i]);
      if (source.root == target.root) continue;
      const bool is_overwritten = std::ranges::any_of(
          to, [&](Value other) { return placed_.at(other).root == source.root; });
      copies.emplace_back(
          is_overwritten ? copied(source, new_home(program.type(from[i]))) : shared(from[i]),
          target);
    }
    for (const auto& [source, target] : copies) {
      copied(source, target);
      homes_.release(source);
    }
  }

  void receive_block(Value block) override { homes_.hold(placed_.at(block)); }

  void retire(Value block) override {
    if (placed_.contains(block) && retired_.insert(block).second) homes_.release(placed_.at(block));
  }

  const lower::Target& target_;
  u32 lanes_;
  Homes homes_;
  Needs needs_;
  std::map<Value, Home> placed_;
  /// The blocks that are there only as a packed factor.
  std::map<Value, Factor> packed_;
  std::set<Value> retired_;
};

}  // namespace

void schedule(Kernel& kernel, const lower::Target& target) {
  const Program program(kernel);
  Writer out(kernel);
  Loops loops(out, program, target);
  Region body = out.region([&] { loops.write_region(kernel.body); });
  kernel.body = std::move(body);
  kernel.cube_dim = {loops.lanes()};
}

}  // namespace cubist::schedule::memory
