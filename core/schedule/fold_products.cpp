#include "ir/rewriter.hpp"
#include "lower/matrix/products.hpp"
#include "opt/passes.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule {
namespace {

using namespace ir;

/// Puts other ops in the place of those that make some values.
class Replacer : public Rewriter {
 public:
  Replacer(Kernel& rewritten, std::map<Value, Op> ops, std::map<Value, Value> values)
      : Rewriter(rewritten), ops_(std::move(ops)), values_(std::move(values)) {}

 private:
  void visit(Op op) override {
    if (op.results.size() != 1) return keep(std::move(op));
    if (const auto same = values_.find(op.result()); same != values_.end())
      return replace(op.result(), same->second);
    const auto other = ops_.find(op.result());
    keep(std::move(other != ops_.end() ? other->second : op));
  }

  std::map<Value, Op> ops_;
  std::map<Value, Value> values_;
};

void drop_copies(Kernel& kernel) {
  const Program program(kernel);
  std::map<Value, Value> originals;
  for (const Op* op : program.block_ops()) {
    if (const auto original = copied_by(program, op, false)) originals[op->result()] = *original;
  }
  Replacer(kernel, {}, std::move(originals)).run();
}

void take_transposes(Kernel& kernel) {
  const Program program(kernel);
  std::map<Value, Op> products;
  for (const Op* op : program.block_ops()) {
    if (!is_dot(*op)) continue;
    Op& dot = products[op->result()] = *op;
    for (u32 side = 0; side < 2; ++side) {
      while (const auto source = copied_by(program, program.maker(dot.operands[side]), true)) {
        dot.operands[side] = *source;
        dot.attribute("transposed") ^= 1U << side;
      }
    }
  }
  Replacer(kernel, std::move(products), {}).run();
}

/// Converts narrow factors to the types in which they are multiplied, so that each element is
/// converted once, and not by every unit that reads it.
class Widener : public Rewriter {
 public:
  Widener(Kernel& rewritten, const lower::Target& target) : Rewriter(rewritten), target_(target) {}

 private:
  void visit(Op op) override {
    if (!is_dot(op)) return keep(std::move(op));
    const std::array scalars{type(op.operands[0]).scalar, type(op.operands[1]).scalar,
                             type(op.result()).scalar};
    const auto has_types = [&](const cubist_matrix_shape& shape) {
      return std::ranges::equal(shape.scalars, scalars, {}, [](u16 own) { return Scalar{own}; });
    };
    if (std::ranges::any_of(target_.matrix_shapes, has_types)) return append(std::move(op));
    constexpr u32 any_size = 64;
    const cubist_matrix_shape* shape =
        lower::matrix::plane_shape(target_, scalars, {any_size, any_size}, any_size);
    location = op.location;
    for (u32 side = 0; side < 2; ++side) {
      const Scalar to = shape != nullptr ? Scalar{shape->scalars[side]} : scalars[2];
      if (Type(scalars.at(side)).is_narrow() && scalars.at(side) != to)
        op.operands[side] = widened(op.operands[side], to);
    }
    append(std::move(op));
  }

  Value widened(Value block, Scalar to) {
    const Type own = type(block);
    return block_of(*this, own, [&](const Values& at) {
      return convert(emit(opcode(CoreOp::block_at), own.element(), {block, at[0], at[1]}), to);
    });
  }

  const lower::Target& target_;
};

/// The product that stands for a map which only adds a product to another block.
std::optional<Op> as_product(const Program& program, const Op& map, const lower::Target& target) {
  if (!is_map(map) || map.results.empty() || map.regions[0].ops.size() != 3) return std::nullopt;
  const Op* add = program.made_by(map.regions[0].yields[0], Opcode::add);
  if (add == nullptr || add->precision == Precision::strict) return std::nullopt;
  // A matrix unit adds 8-bit floats with 13 bits, so their sums are kept outside it.
  const auto is_rough = [&](Value factor) {
    const Type type = program.type(factor);
    return type.is_float() && type.bits() <= 8 && !target.matrix_shapes.empty();
  };
  for (const u32 side : {1U, 0U}) {
    const auto term = source_of(program, map, add->operands[side], false);
    const auto sum = source_of(program, map, add->operands[1 - side], false);
    if (!term || !sum) break;
    const Op* dot = program.made_by(*term, opcode(CoreOp::block_dot));
    if (dot == nullptr || dot->operands.size() != 2 || program.uses(*term).size() != 1 ||
        &program.region_of(*dot) != &program.region_of(map) ||
        (is_rough(dot->operands[0]) && is_rough(dot->operands[1]))) {
      continue;
    }
    Op adding = *dot;
    adding.operands.push_back(*sum);
    adding.results = map.results;
    return adding;
  }
  return std::nullopt;
}

void add_to_sums(Kernel& kernel, const lower::Target& target) {
  const Program program(kernel);
  std::map<Value, Op> products;
  for (const Op* op : program.block_ops()) {
    if (auto product = as_product(program, *op, target)) products[op->result()] = *product;
  }
  Replacer(kernel, std::move(products), {}).run();
}

}  // namespace

void fold_products(Kernel& kernel, const lower::Target& target, bool has_tiles) {
  drop_copies(kernel);
  if (has_tiles) take_transposes(kernel);
  if (has_tiles) Widener(kernel, target).run();
  add_to_sums(kernel, target);
  opt::remove_dead_code(kernel);
}

}  // namespace cubist::schedule
