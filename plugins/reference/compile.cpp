#include "compile.hpp"

#include <cubist/sdk/forms.hpp>
#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/reader.hpp>

#include <algorithm>
#include <map>

namespace cubist::reference {
namespace {

using sdk::AttributeName;
using sdk::Family;
using sdk::Op;
using sdk::Region;
using sdk::Value;
using Registers = std::vector<Register>;

Step step_of(Opcode code) {
  if (family(code) == Family::input) return Step::input;
  switch (code) {
    case Opcode::note_bounds: return Step::note_bounds;
    case Opcode::fence: return Step::fence;
    case Opcode::sync_plane: return Step::sync_plane;
    case Opcode::sync_cube: return Step::sync_cube;
    case Opcode::terminate_if: return Step::terminate_if;
    case Opcode::ptx: throw sdk::Failure(CUBIST_UNSUPPORTED, "the interpreter cannot run PTX");
    default:
      if (sdk::is_access(code)) return Step::access;
      return sdk::info(code).effect == CUBIST_EFFECT_PLANE ? Step::plane : Step::compute;
  }
}

/// Whether planes may wait for each other, and so must take turns.
bool may_spin(const Region& body) {
  bool found = false;
  sdk::walk(body, [&](const Op& op) {
    found |= sdk::is_tile_op(sdk::code(op));
    found |= sdk::code(op) == Opcode::loop &&
             sdk::contains(op, [](const Op& inner) { return sdk::is_atomic(sdk::code(inner)); });
  });
  return found;
}

/// Lets values that are never live together share a register, so that a batch stays in the cache.
void share_registers(Program& program, u32 count) {
  std::vector<Instruction>& code = program.instructions;
  const auto for_each_register = [&](std::size_t at, const auto& visit) {
    visit(code[at].result);
    for (Register& operand : code[at].operands) visit(operand);
    if (code[at].step != Step::tile) return;
    const TileOp& op = program.tile_ops[code[at].link()];
    for (u32 i = 0; i < op.operand_count + op.result_count; ++i)
      visit(program.listed[op.first + i].name);
  };
  std::vector<std::size_t> first(count, code.size()), last(count);
  for (std::size_t at = 0; at < code.size(); ++at) {
    for_each_register(at, [&](Register used) {
      first[used] = std::min(first[used], at);
      last[used] = at;
    });
    if (code[at].step != Step::repeat) continue;
    const std::size_t start = code[at].link();
    for (std::size_t inside = start; inside < at; ++inside) {
      for_each_register(inside, [&](Register used) {
        if (first[used] < start) last[used] = at;
      });
    }
  }

  // Register 0 stands for none.
  std::vector<Registers> ending(code.size());
  for (Register used = 1; used < count; ++used) {
    if (first[used] < code.size()) ending[last[used]].push_back(used);
  }
  Registers shared(count), spare;
  u32& total = program.layout.register_count = 1;
  for (std::size_t at = 0; at < code.size(); ++at) {
    for_each_register(at, [&](Register& used) {
      if (used != 0 && shared[used] == 0) {
        if (spare.empty()) spare.push_back(total++);
        shared[used] = spare.back();
        spare.pop_back();
      }
      used = shared[used];
    });
    for (const Register used : ending[at]) spare.push_back(shared[used]);
  }
}

class Compiler {
 public:
  explicit Compiler(const cubist_kernel& kernel) : kernel_(kernel), values_(kernel.value_count) {}

  Program run() && {
    program_.name = kernel_->name;
    lay_out();
    clear_variables();
    sdk::walk(kernel_.body(),
              [&](const Op& op) { has_groups_ |= sdk::code(op) == Opcode::group_mma; });
    region(kernel_.body());
    share_registers(program_, register_count_);
    return std::move(program_);
  }

 private:
  /// The jumps whose target is not yet known.
  using Label = std::vector<std::size_t>;

  struct Loop {
    Registers results;
    Label next, end;
  };

  void lay_out() {
    Layout& layout = program_.layout;
    std::ranges::copy(kernel_->cube_dim, layout.cube_dim.begin());
    layout.plane_dim = kernel_->plane_dim;
    layout.batch_dim = may_spin(kernel_.body())
                           ? layout.plane_dim
                           : std::min(max_batch, layout.plane_dim * kernel_->plane_count);
    layout.is_traced = kernel_->flags & CUBIST_KERNEL_TRACED;
    for (const cubist_root& root : kernel_.roots()) {
      program_.roots.push_back({.space = static_cast<cubist_space>(root.space),
                                .offset = offset_of(root),
                                .size = root.size});
    }
  }

  u64 offset_of(const cubist_root& root) {
    if (root.space == CUBIST_SPACE_GLOBAL) return root.offset;
    const auto aligned = [&](u64 end) { return (end + root.align - 1) / root.align * root.align; };
    if (root.space == CUBIST_SPACE_CONSTANT) {
      program_.constants.resize(aligned(program_.constants.size()));
      program_.constants.append(static_cast<const char*>(root.data), root.size);
      return program_.constants.size() - root.size;
    }
    Layout& layout = program_.layout;
    u32& end = root.space == CUBIST_SPACE_SHARED ? layout.shared_bytes : layout.local_bytes;
    const u64 offset = layout.is_traced != 0 ? aligned(end) : root.offset;
    end = std::max(end, static_cast<u32>(offset + root.size));
    return offset;
  }

  void clear_variables() {
    sdk::walk(kernel_.body(), [&](const Op& op) {
      if (family(sdk::code(op)) != Family::variable) return;
      Registers& variable = variables_[sdk::attribute(op, "variable")];
      if (!variable.empty()) return;
      variable = fresh(kernel_.type(op.result_count > 0 ? op.results[0] : op.operands[0]).lanes);
      for (const Register lane : variable) {
        emit({.step = Step::input, .code = Opcode::constant, .result = lane});
      }
    });
  }

  Registers fresh(std::size_t count) {
    Registers registers(count);
    for (Register& lane : registers) lane = register_count_++;
    return registers;
  }

  /// The lanes of all the values.
  Registers read(std::span<const Value> values) const {
    Registers all;
    for (const Value value : values) {
      all.insert(all.end(), values_[value].begin(), values_[value].end());
    }
    return all;
  }

  Registers define(std::span<const Value> values) {
    for (const Value value : values) values_[value] = fresh(kernel_.type(value).lanes);
    return read(values);
  }

  void emit(const Instruction& instruction) { program_.instructions.push_back(instruction); }

  void copy(const Registers& to, const Registers& from) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      emit({.code = Opcode::bitcast, .result = to[i], .operands = {from[i]}});
    }
  }

  void jump(Step step, Label& to, Register condition = 0) {
    to.push_back(program_.instructions.size());
    emit({.step = step, .operands = {condition}});
  }

  void arrive(const Label& label) {
    for (const std::size_t from : label) {
      program_.instructions[from].attributes = {program_.instructions.size()};
    }
  }

  u32 place_of(const Op& op) {
    const auto [entry, is_new] = places_.try_emplace({op.file, op.line}, program_.places.size());
    if (is_new) {
      program_.places.push_back(op.line == 0 ? "an unknown line"
                                             : op.file + (":" + std::to_string(op.line)));
    }
    return entry->second;
  }

  void region(const Region& region) {
    for (const Op& inner : sdk::ops(region)) op(inner);
  }

  void op(const Op& op) {
    switch (sdk::code(op)) {
      case Opcode::if_: return branch(op);
      case Opcode::loop: return loop(op);
      case Opcode::break_if: return break_if(op);
      case Opcode::continue_if: return jump(Step::jump_if, loops_.back().next, condition(op));
      case Opcode::get:
        return copy(define(sdk::results(op)), variables_[sdk::attribute(op, "variable")]);
      case Opcode::set:
        return copy(variables_[sdk::attribute(op, "variable")], read(sdk::operands(op)));
      case Opcode::construct:
        if (has_groups_) settle_operands(op);
        values_[op.results[0]] = read(sdk::operands(op));
        return;
      case Opcode::extract:
        values_[op.results[0]] = {values_[op.operands[0]][sdk::attribute(op, "lane")]};
        return;
      default:
        if (has_groups_) settle_operands(op);
        return sdk::is_tile_op(sdk::code(op)) ? tile_op(op) : lane_by_lane(op);
    }
  }

  void settle_operands(const Op& op) {
    for (u32 i = 0; i < op.operand_count; ++i) {
      const Op* maker = kernel_.maker(op.operands[i]);
      const bool is_sum = sdk::code(op) == Opcode::group_mma && i >= 4 && i < 4 + op.result_count;
      if (is_sum || maker == nullptr || kernel_.type(op.operands[i]).bits() > 32 ||
          (sdk::code(*maker) != Opcode::get && sdk::code(*maker) != Opcode::group_mma)) {
        continue;
      }
      emit({.step = Step::settle, .place = place_of(op), .operands = {values_[op.operands[i]][0]}});
    }
  }

  void tile_op(const Op& op) {
    if (!is_interpreted(sdk::code(op))) {
      throw sdk::Failure(CUBIST_UNSUPPORTED, "the interpreter cannot run " +
                                                 std::string(sdk::info(sdk::code(op)).name));
    }
    TileOp tile{.first = program_.listed.size(),
                .operand_count = op.operand_count,
                .result_count = op.result_count};
    std::copy_n(op.attributes, op.attribute_count, tile.attributes.begin());
    define(sdk::results(op));
    for (const auto values : {sdk::operands(op), sdk::results(op)}) {
      for (const Value value : values) {
        program_.listed.push_back(
            {values_[value][0], static_cast<u32>(kernel_.type(value).scalar)});
      }
    }
    const auto refine = [&](AttributeName name, Type moved) {
      u32& grain = program_.roots[sdk::attribute(op, name)].grain;
      grain = std::min(grain, moved.bytes());
    };
    const auto in_tile = [&](AttributeName name) {
      return sdk::element_of(sdk::form_in<cubist_tile_form>(sdk::attribute(op, name)));
    };
    const Opcode code = sdk::code(op);
    if (code == Opcode::copy_async) {
      const auto scalar = static_cast<Scalar>(sdk::attribute(op, "scalar"));
      refine("to_root", scalar);
      refine("from_root", scalar);
    } else if (sdk::is_tensor_copy(code)) {
      refine("tile_root", in_tile("tile"));
      refine("tensor_root", in_tile("tile"));
    } else if (code == Opcode::fragment_store || code == Opcode::fragment_load) {
      refine("tile_root", in_tile("tile"));
    } else if (code == Opcode::group_mma) {
      refine("b_root", in_tile("b_tile"));
      if (sdk::attribute(op, "a_tile") != 0) refine("a_root", in_tile("a_tile"));
    }
    emit({.step = Step::tile,
          .code = code,
          .place = place_of(op),
          .attributes = {program_.tile_ops.size()}});
    program_.tile_ops.push_back(tile);
  }

  Register condition(const Op& op) const { return values_[op.operands[0]][0]; }

  void branch(const Op& op) {
    const Registers results = define(sdk::results(op));
    const auto arm = [&](const Region& inner) {
      region(inner);
      copy(results, read(sdk::yields(inner)));
    };
    Label otherwise, end;
    jump(Step::jump_unless, otherwise, condition(op));
    arm(op.regions[0]);
    jump(Step::jump, end);
    arrive(otherwise);
    arm(op.regions[1]);
    arrive(end);
  }

  void loop(const Op& op) {
    const Region& body = op.regions[0];
    const Registers parameters = define(sdk::parameters(body)), held = fresh(parameters.size());
    copy(parameters, read(sdk::operands(op)));
    loops_.push_back({.results = define(sdk::results(op))});
    const std::size_t start = program_.instructions.size();
    region(body);
    copy(held, read(sdk::yields(body)));
    copy(parameters, held);
    arrive(loops_.back().next);
    emit({.step = Step::repeat, .attributes = {start}});
    arrive(loops_.back().end);
    loops_.pop_back();
  }

  void break_if(const Op& op) {
    Loop& loop = loops_.back();
    if (loop.results.empty()) return jump(Step::jump_if, loop.end, condition(op));
    Label stay;
    jump(Step::jump_unless, stay, condition(op));
    copy(loop.results, read(sdk::operands(op).subspan(1)));
    jump(Step::jump, loop.end);
    arrive(stay);
  }

  void lane_by_lane(const Op& op) {
    Instruction next{.step = step_of(sdk::code(op)), .code = sdk::code(op), .place = place_of(op)};
    std::copy_n(op.attributes, op.attribute_count, next.attributes.begin());
    const Registers results = define(sdk::results(op));
    if (op.result_count > 0) next.result_type = kernel_.type(op.results[0]).scalar;
    if (op.operand_count > 0) next.operand_type = kernel_.type(op.operands[0]).scalar;
    std::size_t lanes = std::max<std::size_t>(results.size(), 1);

    const bool is_access = next.step == Step::access;
    if (is_access) {
      const Type moved = kernel_.type(op.result_count > 0 ? op.results[0] : op.operands[1]);
      next.operand_type = moved.scalar;
      lanes = moved.lanes;
      u32& grain = program_.roots[sdk::attribute(next, "root")].grain;
      grain =
          std::min({grain, moved.element().bytes(), static_cast<u32>(sdk::attribute(op, "align"))});
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      next.result = results.empty() ? 0 : results[lane];
      for (u32 i = 0; i < op.operand_count; ++i) {
        const Registers& operand = values_[op.operands[i]];
        next.operands[i] = operand[operand.size() > 1 ? lane : 0];
      }
      emit(next);
      if (is_access) {
        sdk::attribute(next, "offset") += Type(next.operand_type).bytes();
        sdk::attribute(next, "align") = 1;
      }
    }
  }

  sdk::Reader kernel_;
  Program program_;
  std::vector<Registers> values_;
  std::map<u64, Registers> variables_;
  std::map<std::pair<std::string_view, u32>, u32> places_;
  std::vector<Loop> loops_;
  u32 register_count_ = 1;
  bool has_groups_ = false;
};

}  // namespace

bool is_interpreted(Opcode code) {
  return sdk::is_known(code) && sdk::info(code).set != CUBIST_SET_FEATURE &&
         family(code) != Family::retired && family(code) != Family::matrix_unit;
}

Program compile(const cubist_kernel& kernel) { return Compiler(kernel).run(); }

}  // namespace cubist::reference
