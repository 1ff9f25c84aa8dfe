#include "lower/matrix/products.hpp"

#include "lower/expand.hpp"

#include <algorithm>
#include <span>

namespace cubist::lower::matrix {

using namespace ir;

namespace {

using Scalars = std::array<Scalar, 3>;
using Shape = cubist_matrix_shape;

constexpr u32 role_a = CUBIST_ROLE_A, role_b = CUBIST_ROLE_B, role_c = CUBIST_ROLE_C;

Scalar scalar_in(const Shape& shape, u32 role) { return static_cast<Scalar>(shape.scalars[role]); }

bool divides(const Shape& shape, u32 plane_dim, Position size, u32 depth) {
  const Position own = size_of(shape, role_c, plane_dim);
  return size.row % own.row == 0 && size.column % own.column == 0 && depth % shape.depth == 0;
}

/// One side of a matrix unit's op: a fragment in the unit's type and layout.
class Side {
 public:
  Side(Context& context, const Shape& shape, u32 role, const Held& fragment)
      : context_(context),
        type_(scalar_in(shape, role)),
        order_(native_order(shape, role, context.out.kernel.plane_dim)),
        held_(rearranged(
            context.out, converted(context.out, fragment, type_.scalar),
            layout_of(shape, role, context.out.kernel.plane_dim, fragment.layout.size))) {}

  /// Adds the piece that starts there.
  void add_operands(Op& op, Position first) {
    for (u32 i = 0; i < order_.size(); i += per_value()) {
      Values elements;
      for (u32 j = 0; j < per_value(); ++j) elements.push_back(held_.at(first + order_[i + j]));
      op.operands.push_back(is_packed() ? context_.words.pack(context_.out, elements)
                                        : elements[0]);
    }
  }

  /// Appends an op that has these pieces as its results.
  void take_results(Op op, std::span<const Position> pieces) {
    Builder& out = context_.out;
    op.location = out.location;
    while (op.results.size() * per_value() < pieces.size() * order_.size()) {
      op.results.push_back(out.kernel.add_value(is_packed() ? Scalar::u32 : type_.scalar));
    }
    out.append(op);
    std::size_t done = 0;
    for (const Value result : op.results) {
      for (const Value element :
           is_packed() ? context_.words.unpack(out, result, type_.scalar) : Values{result}) {
        held_.at(pieces[done / order_.size()] + order_[done % order_.size()]) = element;
        ++done;
      }
    }
  }

  /// In the type and the layout of another.
  Held like(const Held& other) const {
    Builder& out = context_.out;
    return rearranged(out, converted(out, held_, out.type(other.values[0]).scalar), other.layout);
  }

 private:
  bool is_packed() const { return !type_.is_base(); }
  u32 per_value() const { return std::max(32 / type_.bits(), 1U); }

  Context& context_;
  Type type_;
  std::vector<Position> order_;
  Held held_;
};

Held multiply_natively(Context& context, const Shape& shape, const Held& c, const Held& a,
                       const Held& b) {
  Side left(context, shape, role_a, a), right(context, shape, role_b, b),
      sum(context, shape, role_c, c);
  const auto number = static_cast<u64>(&shape - context.target.matrix_shapes.data());
  for (u32 k = 0; k < a.layout.size.column; k += shape.depth) {
    for (u32 row = 0; row < c.layout.size.row; row += shape.rows) {
      for (u32 column = 0; column < c.layout.size.column; column += shape.columns) {
        const std::array piece{Position{row, column}};
        Op op{.code = Opcode::matrix_mma, .attributes = {number}};
        sum.add_operands(op, piece[0]);
        left.add_operands(op, {row, k});
        right.add_operands(op, {k, column});
        sum.take_results(std::move(op), piece);
      }
    }
  }
  return sum.like(c);
}

/// What the products are added in.
Scalar working_type(Scalars scalars) {
  const auto bits = [](Scalar scalar) { return Type(scalar).bits(); };
  const u32 widest = std::max({bits(scalars[0]), bits(scalars[1]), bits(scalars[2]), 32U});
  if (Type(scalars[role_c]).is_float()) return widest == 64 ? Scalar::f64 : Scalar::f32;
  return integer(widest, true);
}

Value multiply_add(Builder& out, Value sum, Value a, Value b) {
  return out.apply(Opcode::add, {out.apply(Opcode::mul, {a, b}), sum});
}

/// The unit's elements in blocks of a few whole columns, which fit its registers.
std::vector<std::vector<Position>> register_blocks(const Layout& layout) {
  std::vector<Position> elements = layout.elements();
  std::ranges::sort(elements, {}, [](Position at) { return std::pair(at.column, at.row); });
  const auto rows = static_cast<std::size_t>(std::ranges::count(elements, 0U, &Position::column));
  const std::size_t size =
      rows > 12 ? rows : rows * std::max<std::size_t>(rows > 8 ? 2 : 3, 12 / rows);
  std::vector<std::vector<Position>> blocks;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (i % size == 0) blocks.emplace_back();
    blocks.back().push_back(elements[i]);
  }
  return blocks;
}

/// One step of the depth for a block. `a` and `b` are asked once for each row and column.
void add_outer_product(Builder& out, Held& sum, const std::vector<Position>& block,
                       const std::function<Value(u32 row)>& a,
                       const std::function<Value(u32 column)>& b) {
  std::map<u32, Value> rights;
  std::map<u32, std::vector<u32>> rows;
  for (const Position element : block) {
    if (!rights.contains(element.column)) rights[element.column] = b(element.column);
    rows[element.row].push_back(element.column);
  }
  for (const auto& [row, columns] : rows) {
    const Value left = a(row);
    for (const u32 column : columns) {
      sum.at({row, column}) = multiply_add(out, sum.at({row, column}), left, rights[column]);
    }
  }
}

Held multiply_registers(Builder& out, Scalars scalars, const Held& c, const Held& a,
                        const Held& b) {
  const Scalar type = working_type(scalars);
  const Held left = converted(out, a, type), right = converted(out, b, type);
  Held sum = converted(out, c, type);
  for (const auto& block : register_blocks(c.layout)) {
    for (u32 k = 0; k < a.layout.size.column; ++k) {
      const auto of_row = [&](u32 row) {
        return gather(out, left,
                      [&](u32 lane) { return Position{row + c.layout.of_lane(lane).row, k}; });
      };
      const auto of_column = [&](u32 column) {
        return gather(out, right, [&](u32 lane) {
          return Position{k, column + c.layout.of_lane(lane).column};
        });
      };
      add_outer_product(out, sum, block, of_row, of_column);
    }
  }
  return converted(out, sum, scalars[role_c]);
}

/// A loop over the depth for each block, which reads the tiles as it goes.
Held multiply_tiles(Builder& out, const GroupProduct& product, const TileOperands& a_tile,
                    u32 max_registers) {
  // A driver that unrolls the loop keeps each turn's swizzled addresses in registers.
  const u64 unroll = max_registers != 0 && max_registers < 128 ? 1 : 0;
  const Scalar type = working_type(product.scalars);
  Held sum = converted(out, product.c, type);
  const Value own_row = by_lane(out, [&](u32 lane) { return sum.layout.of_lane(lane).row; });
  const Value own_column = by_lane(out, [&](u32 lane) { return sum.layout.of_lane(lane).column; });
  const auto read = [&](const TileOperands& tile, Value row, Value column) {
    if (tile.form.is_transposed != 0) std::swap(row, column);
    const Type stored = element_of(tile.form);
    const Value offset = tile_offset(out, tile, row, column);
    return out.convert(out.emit(Opcode::load, stored, {offset}, tile.access(stored.bytes())), type);
  };
  for (const auto& block : register_blocks(sum.layout)) {
    std::vector<u32> variables;
    for (const Position element : block) {
      out.set(variables.emplace_back(out.kernel.add_variable(type)), sum.at(element));
    }
    const auto fetch = [&] {
      for (std::size_t i = 0; i < block.size(); ++i) sum.at(block[i]) = out.get(variables[i]);
    };
    repeat(
        out, product.a.layout.size.column,
        [&](Value k) {
          fetch();
          add_outer_product(
              out, sum, block,
              [&](u32 row) { return read(a_tile, out.with(Opcode::add, own_row, row), k); },
              [&](u32 column) {
                return read(product.b_tile, k, out.with(Opcode::add, own_column, column));
              });
          for (std::size_t i = 0; i < block.size(); ++i) out.set(variables[i], sum.at(block[i]));
        },
        unroll);
    fetch();
  }
  return converted(out, sum, product.scalars[role_c]);
}

}  // namespace

const Shape* plane_shape(const Target& target, Scalars scalars, Position size, u32 depth) {
  for (const bool is_exact : {true, false}) {
    for (const Shape& shape : target.matrix_shapes) {
      const auto serves = [&](u32 role) {
        const Scalar own = scalar_in(shape, role);
        return is_exact ? own == scalars.at(role) : holds(own, scalars.at(role));
      };
      if (shape.is_group == 0 && divides(shape, target.capabilities.plane_dim, size, depth) &&
          serves(role_a) && serves(role_b) && serves(role_c)) {
        return &shape;
      }
    }
  }
  return nullptr;
}

Held multiply(Context& context, const Held& c, const Held& a, const Held& b) {
  const auto scalar = [&](const Held& side) { return context.out.type(side.values[0]).scalar; };
  const Scalars scalars{scalar(a), scalar(b), scalar(c)};
  const Shape* shape = plane_shape(context.target, scalars, c.layout.size, a.layout.size.column);
  return shape != nullptr ? multiply_natively(context, *shape, c, a, b)
                          : multiply_registers(context.out, scalars, c, a, b);
}

std::optional<Held> multiply_from_tiles(Context& context, const Held& c, const Held& a,
                                        std::optional<TileOperands> a_tile, TileOperands b_tile) {
  Builder& out = context.out;
  const Scalars scalars{out.type(a.values[0]).scalar, element_of(b_tile.form).scalar,
                        out.type(c.values[0]).scalar};
  const Position size = c.layout.size;
  const u32 depth = a.layout.size.column;
  const Shape* shape = plane_shape(context.target, scalars, size, depth);
  if (shape == nullptr || scalar_in(*shape, role_a) != scalars[role_a] ||
      scalar_in(*shape, role_b) != scalars[role_b])
    return std::nullopt;
  if (a_tile && a_tile->form.swizzle != 0) a_tile.reset();
  const TileOperands right = at_column_zero(out, b_tile, {depth, size.column});
  const TileOperands left = a_tile ? at_column_zero(out, *a_tile, {size.row, depth}) : right;
  Op op{.code = Opcode::matrix_tile_mma,
        .operands = {right.start, right.first_column, left.start, left.first_column},
        .attributes = {right.root, to_attribute(right.form), left.root,
                       a_tile ? to_attribute(left.form) : 0,
                       static_cast<u64>(shape - context.target.matrix_shapes.data()), size.row,
                       size.column, depth}};
  if (!context.target.takes(out.kernel, op)) return std::nullopt;

  Side sum(context, *shape, role_c, c);
  std::vector<Position> pieces;
  for (u32 row = 0; row < size.row; row += shape->rows) {
    for (u32 column = 0; column < size.column; column += shape->columns)
      sum.add_operands(op, pieces.emplace_back(Position{row, column}));
  }
  if (!a_tile) {
    Side held(context, *shape, role_a, a);
    for (u32 row = 0; row < size.row; row += shape->rows) {
      for (u32 k = 0; k < depth; k += shape->depth) held.add_operands(op, {row, k});
    }
  }
  sum.take_results(std::move(op), pieces);
  return sum.like(c);
}

GroupProduct::GroupProduct(const Kernel& kernel, const Target& target, const Op& op)
    : a_tile(tile_of(op, "a_root", "a_tile", 2)),
      b_tile(tile_of(op, "b_root", "b_tile", 0)),
      c{layout_of(form_in<cubist_fragment_form>(op.attribute("c")), target), {}},
      a{layout_of(form_in<cubist_fragment_form>(op.attribute("a")), target), {}} {
  const auto first = op.operands.begin() + 4, second = first + std::ssize(op.results);
  c.values.assign(first, second);
  a.values.assign(second, op.operands.end());
  scalars = {a.values.empty() ? element_of(a_tile.form).scalar : kernel.types[a.values[0]].scalar,
             element_of(b_tile.form).scalar, kernel.types[c.values[0]].scalar};
}

std::optional<Op> native_op(const Kernel& kernel, const Target& target,
                            const GroupProduct& product) {
  const u32 depth = product.a.layout.size.column;
  for (u64 number = 0; number < target.matrix_shapes.size(); ++number) {
    const Shape& shape = target.matrix_shapes[number];
    const Scalars own{scalar_in(shape, role_a), scalar_in(shape, role_b), scalar_in(shape, role_c)};
    if (shape.is_group == 0 || own != product.scalars ||
        !divides(shape, kernel.plane_dim, product.c.layout.size, depth)) {
      continue;
    }
    Op op{.code = Opcode::matrix_group_mma,
          .attributes = {product.b_tile.root, to_attribute(product.b_tile.form),
                         product.a_tile.root, to_attribute(product.a_tile.form), number,
                         product.c.layout.size.column, depth}};
    if (target.takes(kernel, op)) return op;
  }
  return std::nullopt;
}

Held multiply_in_group(Context& context, const GroupProduct& product, Op native) {
  const Shape& shape = context.target.matrix_shapes[native.attribute("shape")];
  native.operands = {product.b_tile.start, product.b_tile.first_column, product.a_tile.start,
                     product.a_tile.first_column};
  Side sum(context, shape, role_c, product.c);
  std::vector<Position> pieces;
  for (u32 column = 0; column < product.c.layout.size.column; column += shape.columns) {
    sum.add_operands(native, pieces.emplace_back(Position{0, column}));
  }
  if (!product.a.values.empty()) {
    Side left(context, shape, role_a, product.a);
    for (u32 k = 0; k < product.a.layout.size.column; k += shape.depth)
      left.add_operands(native, {0, k});
  }
  sum.take_results(std::move(native), pieces);
  return sum.like(product.c);
}

Held multiply_by_planes(Context& context, const GroupProduct& product) {
  Builder& out = context.out;
  const Position size = product.c.layout.size;
  const u32 depth = product.a.layout.size.column, planes = sdk::group_dim / out.kernel.plane_dim;
  const Value plane = out.with(Opcode::rem, out.emit(Opcode::plane_id, Scalar::u32), planes);
  const Value share = out.with(Opcode::div, plane, std::max(planes / sdk::group_rows, 1U));
  const bool has_a_tile = product.a.values.empty();
  const TileOperands a_tile =
      has_a_tile ? advanced(out, product.a_tile, {size.row, 0}, share) : product.a_tile;
  const Shape* shape = plane_shape(context.target, product.scalars, size, depth);
  if (shape == nullptr && has_a_tile)
    return multiply_tiles(out, product, a_tile, context.target.capabilities.max_registers);

  const u32 step = shape != nullptr ? shape->depth : 8;
  const auto layout = [&](u32 role, u32 rows, u32 columns) {
    return layout_of({static_cast<u16>(rows), static_cast<u16>(columns),
                      static_cast<u16>(product.scalars.at(role)), static_cast<u16>(role)},
                     context.target);
  };
  // The sum is rounded to a narrow type only once.
  Held sum = converted(
      out, product.c, shape != nullptr ? scalar_in(*shape, role_c) : working_type(product.scalars));
  for (u32 k = 0; k < depth; k += step) {
    const Value count = out.constant(Scalar::u32, k / step);
    const Layout a_layout = layout(role_a, size.row, step);
    const Held a = has_a_tile ? load(context, advanced(out, a_tile, {0, step}, count), a_layout)
                              : rearranged(out, product.a, a_layout,
                                           [&](Position at) { return at + Position{0, k}; });
    const Held b = load(context, advanced(out, product.b_tile, {step, 0}, count),
                        layout(role_b, step, size.column));
    sum = multiply(context, sum, a, b);
  }
  return converted(out, sum, product.scalars[role_c]);
}

}  // namespace cubist::lower::matrix
