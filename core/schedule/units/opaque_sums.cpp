#include "schedule/units/opaque_sums.hpp"

#include <algorithm>

namespace cubist::schedule::units {

using namespace ir;

OpaqueSums::OpaqueSums(Writer& out, const Plan& plan, const Op& dot)
    : out_(out),
      plan_(plan),
      shape_(*plan.plane_shape(dot)),
      type_(plan.program.type(dot.result()).scalar),
      share_(plan.share(plan.program.type(dot.result()))) {
  while (variables_.size() < share_.size())
    variables_.push_back(out.variable(out.constant(type_, 0)));
}

Values OpaqueSums::words() const {
  Values all;
  for (const u32 variable : variables_) all.push_back(out_.get(variable));
  return all;
}

u64 OpaqueSums::shape_number() const {
  return static_cast<u64>(&shape_ - plan_.target.matrix_shapes.data());
}

void OpaqueSums::add_product(const Tile& a, const Tile& b) const {
  const u32 rows = share_.piece(0), columns = share_.piece(1), depth = a.type.columns;
  const Value zero = out_.number(0);
  const TileOperands left = at_column_zero(
                         out_, a.part(out_, {{share_.plane_start(out_, 0), zero}}, {rows, depth}),
                         {rows, depth}),
                     right = at_column_zero(
                         out_,
                         b.part(out_, {{zero, share_.plane_start(out_, 1)}}, {depth, columns}),
                         {depth, columns});
  Values operands = words();
  operands.insert(operands.begin(),
                  {right.start, right.first_column, left.start, left.first_column});
  const Values sums =
      out_.emit_many(Opcode::matrix_tile_mma, variables_.size(), type_, operands,
                     {right.root, to_attribute(right.form), left.root, to_attribute(left.form),
                      shape_number(), rows, columns, depth});
  for (std::size_t i = 0; i < sums.size(); ++i) out_.set(variables_[i], sums[i]);
}

Tile OpaqueSums::scratch(const cubist_matrix_shape& shape, u32 planes) {
  const Scalar type{shape.scalars[CUBIST_ROLE_C]};
  return Tile::for_block(Type::block(type, u64{planes} * shape.rows, shape.columns), false,
                         Spacing::padded);
}

Values OpaqueSums::added_to(Values share, const Tile& placed_scratch) const {
  const std::array<u32, 2> size{shape_.rows, shape_.columns};
  const Value top = out_.times(out_.input(Opcode::plane_id), size[0]);
  const TileOperands own = placed_scratch.part(out_, {{top, out_.number(0)}}, size);
  const auto in_plane = [&](u32 axis) {
    return out_.apply(Opcode::sub, {share_.start(out_, axis), share_.plane_start(out_, axis)});
  };
  const std::array start{out_.add(top, in_plane(0)), in_plane(1)};
  const u32 length = share_.run_length(1, placed_scratch.longest_run());
  const u32 across = share_.piece(1) / size[1], each = size[0] * size[1] / plan_.plane_dim();
  const Values all = words();
  for (u32 number = 0; number < all.size() / each; ++number) {
    Values operands{own.start, own.first_column};
    std::ranges::copy(std::span(all).subspan(std::size_t{number} * each, each),
                      std::back_inserter(operands));
    out_.emit_effect(Opcode::sync_plane);
    out_.emit_effect(Opcode::matrix_tile_store, operands,
                     {own.root, to_attribute(own.form), shape_number()});
    out_.emit_effect(Opcode::sync_plane);
    for (std::size_t i = 0; i < share.size(); i += length) {
      const u32 row = share_.own[0][i / share_.own[1].size()],
                column = share_.own[1][i % share_.own[1].size()];
      if (row / size[0] * across + column / size[1] != number) continue;
      const Values run =
          placed_scratch.read(out_, {start, {row % size[0], column % size[1]}}, length);
      for (u32 j = 0; j < length; ++j) share[i + j] = out_.add(share[i + j], run[j]);
    }
  }
  return share;
}

}  // namespace cubist::schedule::units
